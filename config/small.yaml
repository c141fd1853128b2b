# MambaMap sized for 10 Hz on two cores. This recipe made models/small.safetensors; see models/README.md.
model:
  images:
    size: [112, 400]
    fit: horizon
    channel_order: rgb
    mean: [123.675, 116.28, 103.53]
    std: [58.395, 57.12, 57.375]
  backbone: {name: mobilenetv4_conv_small.e2400_r224_in1k, strides: [8, 16], bfloat16: true}
  bev: {grid: [25, 50], channels: 64, heads: 4, pillar_heights: [0.0], samples_per_height: 2}
  decoder: {width: 128, queries: 40, layers: 4, heads: 8}
  fusion: {standstill_m: 0.5, states: 32, beta: 2}
  close_rings: true
  dropout: 0

data: {root: out/drives/train}
validation: {root: out/drives/validation}
out: runs/small
sampling_spread: 0.15
freeze_backbone_norm: false
augmentation: {grid_mask: 0, mirror: true}
# For two cores with AVX-512 BF16. Elsewhere, set precision to auto.
precision: bfloat16
workers: 0
phases:
  - trains: bev
    epochs: 1.25
    batch_size: 2
    single_frame_share: 0.35
    dense_weight: 100
    learning_rate: 2.0e-3
    backbone_learning_rate: 1.0e-3
    warmup_steps: 100
    frozen: ["*.conv_stem.*", "*.dw_*.conv.*"]  # Their gradients are slow on a CPU.
  - trains: decoder
    epochs: 7
    batch_size: 16
    single_frame_share: 0.7
    learning_rate: 1.5e-3
    warmup_steps: 200
