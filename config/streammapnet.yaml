# The paper's baseline: the same backbone, encoder and decoder, with StreamMapNet's streaming.
extends: paper
model:
  images: {own_poses: false}
  fusion: {bev: recurrent, instance: propagate, memory_size: 1}
out: runs/streammapnet
phases:
  - {epochs: 30, batch_size: 32, learning_rate: 5.0e-4, backbone_learning_rate: 5.0e-5}
