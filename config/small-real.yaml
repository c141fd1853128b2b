# The recipe of the shipped `small`. models/README.md has the commands that make its data.
extends: small
start_from: small-generated
data: {root: out/drives/maps, licence: CC-BY-NC-SA-4.0}  # They are rendered on real maps.
more_data:
  - {root: out/drives/generated}
  - {root: data/nuscenes, scenes: [scene-0916], moved_copies: 8}
photos:  # Those from nuScenes' cameras count for more.
  - out/photos/nuimages
  - out/photos/nuimages
  - out/photos/nuimages
  - out/photos/nuscenes_unlabelled
  - out/photos/nuscenes_unlabelled
  - out/photos/scene-0916
  - out/photos/camvid11
  - out/photos/camvid32
  - out/photos/bdd100k
  - out/photos/kitti_road
validation: null
augmentation: {photo_mix: 0.35}
phases:
  - trains: images
    epochs: 1
    batch_size: 2
    photos: 4.5
    single_frame_share: 1
    road_weight: 100
    learning_rate: 1.3e-3
    backbone_learning_rate: 3.5e-4
    warmup_steps: 50
    frozen: ["*.blocks.2.0.dw_*.conv.*", "*.blocks.3.*.dw_*.conv.*"]
  - trains: bev
    epochs: 2.4
    batch_size: 6
    single_frame_share: 0
    dense_weight: 100
    learning_rate: 1.6e-3
    warmup_steps: 50
    frozen: ["image_encoder.*"]
  - trains: all
    epochs: 1.3
    batch_size: 6
    single_frame_share: 0
    dense_weight: 100
    learning_rate: 1.2e-3
    warmup_steps: 50
    frozen: ["image_encoder.*"]
