# Can `small` learn ten real frames by heart? A check of the training path, not a measure of accuracy.
extends: small
data: {root: data/nuscenes, scenes: [scene-0523], first_frames: 10}
validation: {root: data/nuscenes, scenes: [scene-0523], first_frames: 10}
out: runs/overfit
augmentation: {colour_jitter: false, mirror: false, other_cameras: 0, lost_camera: 0, pose_noise: [0, 0]}
phases:
  - {trains: bev, epochs: 25, batch_size: 2, single_frame_share: 0, dense_weight: 100, learning_rate: 2.0e-3, backbone_learning_rate: 1.0e-3, warmup_steps: 10}
  - {trains: decoder, epochs: 700, batch_size: 5, single_frame_share: 0, learning_rate: 1.0e-3, warmup_steps: 50}
