# MambaMap as published: nuScenes, 100 x 50 m.
extends: paper
model: {map_range: [100, 50]}
out: runs/paper-100x50
