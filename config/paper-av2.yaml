# MambaMap as published: Argoverse 2, 60 x 30 m.
extends: paper
model:
  origin_height: 0.32  # As in the imported StreamMapNet models, so that one of them can be the start.
  images: {size: [608, 608], headings_deg: [0, -45, 45, -153, 153, -99, 99]}
data: {root: data/av2/sensor}
validation: {root: data/av2/sensor}
out: runs/paper-av2
