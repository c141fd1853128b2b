# The common start of the four runs of fusion.yaml: an image encoder that has never had a memory behind it.
extends: small
start_from: small-generated
data: {root: out/drives/few}
validation: null
out: runs/fusion-start
model: {decoder: {refinements: 0}, fusion: {bev: "off", instance: "off"}}
phases:
  - {trains: bev, epochs: 0.8, batch_size: 2, single_frame_share: 1, dense_weight: 100, road_weight: 10,
     learning_rate: 1.5e-3, backbone_learning_rate: 1.0e-3, warmup_steps: 30,
     frozen: ["*.conv_stem.*", "*.model.bn1.*", "*.blocks.0.*", "*.dw_*.conv.*"]}
