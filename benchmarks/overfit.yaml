# Can `small` learn ten real frames by heart? A check of the training path, not a measure of accuracy.
extends: small
start_from: small-generated
data: {root: data/nuscenes, scenes: [scene-0916], first_frames: 10}
validation: {root: data/nuscenes, scenes: [scene-0916], first_frames: 10}
out: runs/overfit
augmentation:
  {colour_jitter: false, mirror: false, lost_camera: 0, pose_noise: [0, 0], calibration_noise: [0, 0], degrade: 0}
phases:
  - {epochs: 60, batch_size: 2, single_frame_share: 0, dense_weight: 100, learning_rate: 3.0e-3, warmup_steps: 10,
     frozen: ["image_encoder.*"]}
