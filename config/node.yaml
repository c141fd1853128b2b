# The node's parameters, at their defaults. docs/node.md describes them.
/**:
  ros__parameters:
    model: ""
    device: auto
    precision: auto
    min_score: 0.3
    calibration: true

    # Cameras are found by themselves. To choose them:
    # image_topics: [/CAM_FRONT/image_rect_compressed, /CAM_BACK/image_rect_compressed]
    # camera_info_topics: [/CAM_FRONT/camera_info, /CAM_BACK/camera_info]
    rig: ""
    images_are: auto
    vehicle_frame: ""
    fixed_frame: ""
    pose_topic: ""
    # clock_offset: -37.0  # For cameras that stamp in TAI
    sync_window: 0.0
    tf_timeout: 1.0

    queue_size: 1
    marker_lifetime: 2.0

    global_map_radius: 150.0
    origin: ""  # Such as "48.137,11.575"
    save_folder: "~/mambamap_maps"
    autosave_period: 30.0
    autosave_limit_mb: 500.0  # 0 switches autosave off
