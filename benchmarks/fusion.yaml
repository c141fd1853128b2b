# The paper's table of fusions at a small size. models/README.md has the commands and the result.
extends: fusion-start.yaml
start_from: runs/fusion-start/model.safetensors
out: runs/fusion
augmentation: {other_cameras: 0}
phases:
  - {trains: bev, epochs: 1, batch_size: 2, single_frame_share: 0, dense_weight: 100, learning_rate: 1.5e-3,
     backbone_learning_rate: 0, warmup_steps: 30, frozen: ["image_encoder.*"]}
  - {trains: decoder, mirror: false, epochs: 4, batch_size: 10, single_frame_share: 0.25, learning_rate: 6.0e-4,
     warmup_steps: 50}
  - {trains: decoder, epochs: 8, batch_size: 10, single_frame_share: 0, chamfer_weight: 3, learning_rate: 6.0e-4,
     warmup_steps: 50}
