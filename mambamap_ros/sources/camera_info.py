"""sensor_msgs/CameraInfo to `Camera`."""

from typing import Any, Literal

import numpy as np

from mambamap_ros.errors import InputError
from mambamap_ros.geometry.camera import Camera
from mambamap_ros.geometry.poses import Array, invert, make_pose
from mambamap_ros.sources.camera_topics import CameraTopics

_LENSES: dict[str, Literal["radial_tangential", "fisheye"]] = {
    "plumb_bob": "radial_tangential",
    "rational_polynomial": "radial_tangential",
    "equidistant": "fisheye",
    "fisheye": "fisheye",
}


def camera_from_info(topics: CameraTopics, info: Any, vehicle_from_camera: Array) -> Camera:
    """A rectified topic is described by P and R, any other by K and D."""
    _check_mounting(topics.name, vehicle_from_camera)
    name, width, height = topics.name, int(info.width), int(info.height)
    intrinsics, distortion = _field(info, "k").reshape(3, 3), _field(info, "d")
    projection = _field(info, "p").reshape(3, 4)

    if topics.rectified and projection[0, 0] > 0 and projection[1, 1] > 0:
        rectified_from_camera = _rectified_from_camera(_field(info, "r").reshape(3, 3), projection)
        return Camera(name, width, height, projection[:, :3], vehicle_from_camera @ invert(rectified_from_camera))
    if not distortion.any() and (topics.rectified or _LENSES.get(info.distortion_model) != "fisheye"):
        return Camera(name, width, height, intrinsics, vehicle_from_camera)
    if topics.rectified:
        raise InputError(
            f"{topics.image} is rectified, but P is empty on {topics.info}; fill it, or use the raw images"
        )
    if info.distortion_model not in _LENSES:
        raise InputError(
            f"{topics.info}: the distortion model '{info.distortion_model}' is not one of {', '.join(_LENSES)}; "
            "use rectified images"
        )
    return Camera(
        name, width, height, intrinsics, vehicle_from_camera, tuple(distortion), _LENSES[info.distortion_model]
    )


def _field(info: Any, name: str) -> Array:
    """ROS 1 spells the matrices in capitals."""
    return np.array(getattr(info, name if hasattr(info, name) else name.upper()), dtype=np.float64)


def _rectified_from_camera(rotation: Array, projection: Array) -> Array:
    # Converters of single cameras leave R zero or singular.
    is_rotation = np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3)
    baseline = (projection[0, 3] / projection[0, 0], projection[1, 3] / projection[1, 1], 0.0)
    return make_pose(baseline, rotation if is_rotation else np.eye(3))


def _check_mounting(name: str, vehicle_from_camera: Array) -> None:
    if vehicle_from_camera[2, 2] > 0.7:
        raise InputError(
            f"camera {name} looks at the sky according to TF; its frame_id must be the optical frame (z forward, "
            "y down), not the body frame"
        )
    if vehicle_from_camera[2, 3] <= 0:
        raise InputError(
            f"camera {name} is not above the vehicle frame's origin; set vehicle_frame to one on the ground"
        )
