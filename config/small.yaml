# MambaMap sized for 10 Hz on two cores, with a schedule for a small budget.
model:
  images:
    size: [112, 400]
    fit: horizon
    channel_order: rgb
    mean: [123.675, 116.28, 103.53]
    std: [58.395, 57.12, 57.375]
  backbone: {name: mobilenetv4_conv_small.e2400_r224_in1k, strides: [8, 16], standardise: true}
  bev: {grid: [25, 50], channels: 64, heads: 4, pillar_heights: [0.0], samples_per_height: 2}
  decoder: {width: 128, queries: 40, layers: 4, heads: 8, refinements: 1, uncertainty: true}
  fusion: {standstill_m: 0.5, states: 32, beta: 2}
  close_rings: true
  dropout: 0

data: {root: out/drives/train}
validation: {root: out/drives/validation}
out: runs/small
sampling_spread: 0.15
freeze_backbone_norm: false
augmentation: {grid_mask: 0, mirror: true, other_cameras: 0.2, lost_camera: 0.15, pose_noise: [0.25, 0.6]}
workers: 0
phases:
  - trains: bev
    epochs: 1.3
    batch_size: 2
    single_frame_share: 0.3
    dense_weight: 100
    road_weight: 10
    learning_rate: 1.5e-3
    backbone_learning_rate: 1.0e-3
    warmup_steps: 100
    # Their gradients are slow on a CPU.
    frozen: &slow ["*.conv_stem.*", "*.model.bn1.*", "*.blocks.0.*", "*.dw_*.conv.*"]
  - trains: decoder
    mirror: false
    epochs: 5.5
    batch_size: 12
    single_frame_share: 0.7
    learning_rate: 1.0e-3
    warmup_steps: 100
  - trains: all
    epochs: 1
    batch_size: 4
    single_frame_share: 0.3
    dense_weight: 100
    road_weight: 10
    learning_rate: 7.0e-4
    backbone_learning_rate: 7.0e-4
    warmup_steps: 100
    frozen: *slow
  - trains: decoder
    epochs: 6.5
    batch_size: 12
    single_frame_share: 0.4
    chamfer_weight: 3
    learning_rate: 7.0e-4
    warmup_steps: 100
