# MambaMap sized for two CPU cores. On generated drives alone, this is the recipe of `small-generated`.
model:
  images:
    size: [112, 400]
    fit: level
    channel_order: rgb
    mean: [123.675, 116.28, 103.53]
    std: [58.395, 57.12, 57.375]
  backbone: {name: mobilenetv4_conv_small.e2400_r224_in1k, strides: [4, 8, 16, 32], standardise: true}
  bev: {lift: surfaces, grid: [48, 96], channels: 32}
  decoder: {seeds: traced, width: 96, queries: 48, layers: 2, heads: 4, refinements: 1, uncertainty: true}
  fusion: {standstill_m: 0.5, states: 32, beta: 2, bev_kernel: 1, matching: chamfer}
  close_rings: true
  dropout: 0

data: {root: out/drives/train}
validation: {root: out/drives/validation}
out: runs/small
muon: true
weight_decay: 0.05
instance_step: 0.7
freeze_backbone_norm: false
augmentation:
  {grid_mask: 0, mirror: true, lost_camera: 0.1, pose_noise: [0.2, 0.5], calibration_noise: [0.06, 0.6], degrade: 0.6}
workers: 0
phases:
  - trains: images
    epochs: 1.3
    batch_size: 3
    single_frame_share: 1
    road_weight: 100
    learning_rate: 2.0e-3
    backbone_learning_rate: 2.5e-4  # At a higher rate it forgets what real images look like.
    warmup_steps: 100
    frozen: ["*.blocks.2.0.dw_*.conv.*", "*.blocks.3.*.dw_*.conv.*"]  # Their gradients are slow on a CPU.
  - trains: all
    epochs: 2.5
    batch_size: 6
    single_frame_share: 0.25
    dense_weight: 100
    learning_rate: 3.0e-3
    warmup_steps: 100
    frozen: ["image_encoder.*"]
