# MambaMap as published: nuScenes, 60 x 30 m.
model:
  map_range: [60, 30]
  images: {size: [480, 800]}
  backbone: {name: deformable-resnet50}
  bev: {grid: [50, 100], channels: 256}
  decoder: {width: 512, queries: 100, points: 20, layers: 6}
  fusion: {bev: mamba, instance: mamba, memory_size: 4, layer: dss, alpha: 0.5, beta: 4}

data: {root: data/nuscenes, split: train}
validation: {root: data/nuscenes, split: val}
out: runs/paper
phases:
  - {epochs: 30, batch_size: 8, learning_rate: 2.5e-4, backbone_learning_rate: 2.5e-5}
