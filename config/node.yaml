# The node's parameters, at their defaults. docs/node.md describes them.
/**:
  ros__parameters:
    model: ""
    device: auto
    min_score: 0.3

    # Cameras are found by themselves. To choose them:
    # image_topics: [/CAM_FRONT/image_rect_compressed, /CAM_BACK/image_rect_compressed]
    # camera_info_topics: [/CAM_FRONT/camera_info, /CAM_BACK/camera_info]
    vehicle_frame: base_link
    fixed_frame: ""
    sync_window: 0.05
    tf_timeout: 1.0

    queue_size: 2
    marker_lifetime: 2.0
