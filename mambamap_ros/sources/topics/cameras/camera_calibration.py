"""A camera as it was for one image: intrinsics from CameraInfo or the rig, and the mounting from TF or the rig."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, cast

import numpy as np

from mambamap_ros.errors import InputError
from mambamap_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from mambamap_ros.geometry.poses import Array, invert, make_pose, turn_deg
from mambamap_ros.sources.topics.cameras.camera_info import Intrinsics
from mambamap_ros.sources.topics.cameras.camera_topics import CameraTopics
from mambamap_ros.sources.topics.cameras.rectification import Rectification
from mambamap_ros.sources.topics.cameras.rig import Rig
from mambamap_ros.sources.topics.images.picture import Content, Picture
from mambamap_ros.sources.topics.names import words
from mambamap_ros.sources.topics.poses.transform_roles import frame_at, frame_named_like, optical_child
from mambamap_ros.sources.topics.poses.transforms import NotYet, Transforms
from mambamap_ros.sources.topics.poses.vehicle import Vehicle
from mambamap_ros.sources.topics.stamps import frame_id_of


class Calibration:
    """Of all of a vehicle's cameras. `warn` hears of what had to be corrected."""

    def __init__(self, rig: Rig | None, images_are: str, transforms: Transforms, warn: Callable[[str], None]) -> None:
        self.infos: dict[str, Any] = {}
        """The newest CameraInfo, by topic."""
        self._rig, self._images_are, self._transforms, self._warn = rig, images_are, transforms, warn
        self.rectification = Rectification(images_are, warn)

    def frame_of(self, topics: CameraTopics, picture: Picture) -> str:
        """The camera's frame in TF, or empty."""
        stated = [frame_id_of(self.infos[topics.info])] if topics.info in self.infos else []
        stated.append(picture.frame_id)
        known = [frame for frame in stated if frame in self._transforms.frames]
        return next(filter(None, known + stated), "") or frame_named_like(self._transforms, topics.name)

    def look(self, contents: dict[CameraTopics, Content], stamp_ns: int) -> None:
        """Takes each round's images before `camera` is asked about them."""
        stated = {topics: self._intrinsics(topics, stamp_ns) for topics in contents}
        by_ros = {topics: (each, contents[topics]) for topics, each in stated.items() if isinstance(each, Intrinsics)}
        self.rectification.look(by_ros, stamp_ns)

    def camera(
        self, topics: CameraTopics, picture: Picture, size: tuple[int, int], vehicle: Vehicle, others: Collection[str]
    ) -> Camera:
        """For an image of `size`. `others` are the other cameras' frames. Raises `NotYet` while more may come."""
        intrinsics = self._intrinsics(topics, picture.stamp_ns)
        if isinstance(intrinsics, InputError):
            raise intrinsics
        rectified = False
        if isinstance(intrinsics, Camera):
            camera = self._checked_rig_camera(topics, intrinsics)
        else:
            rectified = self.rectification.is_rectified(topics, intrinsics)
            camera = intrinsics.camera(topics.name, rectified, size)
        mounting = self._rig_mounting(topics, picture, vehicle)
        if mounting is None:
            frame = self.frame_of(topics, picture)
            mounting = self._tf_mounting(topics, frame, picture.stamp_ns, vehicle)
            if rectified and isinstance(intrinsics, Intrinsics) and intrinsics.has_projection:
                mounting = mounting @ invert(self._rectified_from_frame(intrinsics, topics, frame, others))
        if mounting[2, 3] <= 0:
            raise InputError(
                f"camera {topics.name} is not above the vehicle frame's origin; check its mounting, or set "
                "vehicle_frame to one on the ground"
            )
        return self._at_size(replace(camera, name=topics.name, vehicle_from_camera=mounting), size)

    def _intrinsics(self, topics: CameraTopics, stamp_ns: int) -> Intrinsics | Camera | InputError:
        if topics.info in self.infos:
            return Intrinsics.of(self.infos[topics.info], topics.info)
        if topics.info or not (self._rig and topics.rig_name):
            return NotYet(f"no calibration has arrived on {topics.info}; publish CameraInfo there, or set rig")
        try:
            return self._rig.camera(topics.rig_name, stamp_ns)
        except InputError as error:
            return error

    def _checked_rig_camera(self, topics: CameraTopics, camera: Camera) -> Camera:
        rectified = topics.rectified if self._images_are == "auto" else self._images_are == "rectified"
        if rectified and camera.is_distorted:
            raise InputError(
                f"{topics.image} is rectified, but the rig gives {topics.rig_name} a distortion; give the rectified "
                "intrinsics alone, or if the images are raw, set images_are to raw"
            )
        return camera

    def _at_size(self, camera: Camera, size: tuple[int, int]) -> Camera:
        resized = camera.resized(*size)
        if resized is not camera:
            self._warn(
                f"camera {camera.name}: scaling the calibration for {camera.width}x{camera.height} to images of "
                f"{size[0]}x{size[1]}; if they are cropped and not scaled, calibrate at their resolution"
            )
        return resized

    def _rig_mounting(self, topics: CameraTopics, picture: Picture, vehicle: Vehicle) -> Array | None:
        rig, name = self._rig, topics.rig_name
        if rig is None or name is None or name not in rig.mounted:
            return None
        if not rig.overrides_tf and self.frame_of(topics, picture) in self._transforms.frames:
            return None
        if _looks_up(mounting := cast(Camera, rig.camera(name, picture.stamp_ns)).vehicle_from_camera):
            raise InputError(
                f"the rig's camera {name} looks at the sky; vehicle_from_camera must be the pose of the optical frame "
                "(z forward, y down)"
            )
        return mounting if rig.height is None else invert(vehicle.frame_from_road) @ mounting

    def _tf_mounting(self, topics: CameraTopics, frame: str, stamp_ns: int, vehicle: Vehicle) -> Array:
        if not frame:
            raise NotYet(
                f"{topics.image} has no frame_id, and TF has no frame named like the camera; set frame_id to its "
                "optical frame, or give its mounting in a rig file"
            )
        mounting = vehicle.mounting(self._transforms, frame, stamp_ns)
        if not _looks_up(mounting):
            return mounting
        optical = optical_child(self._transforms, frame)
        self._warn(
            f"camera {topics.name}: {frame} has z up, so it is taken for the body frame and "
            f"{f'{optical} is used' if optical else 'turned as REP 103 says'}; set frame_id to the optical frame"
        )
        return vehicle.mounting(self._transforms, optical, stamp_ns) if optical else mounting @ BODY_FROM_OPTICAL

    def _rectified_from_frame(
        self, intrinsics: Intrinsics, topics: CameraTopics, frame: str, others: Collection[str]
    ) -> Array:
        """ROS gives both cameras of a pair the first one's frame, and P places the second.

        Some drivers, such as the ZED's, give the second a frame of its own and fill P all the same.
        """
        rotation, baseline = intrinsics.rotation, intrinsics.baseline
        if not baseline.any() or frame in others:
            return make_pose(baseline, rotation)
        first = frame_at(self._transforms, frame, tuple(baseline.tolist()))
        if first is not None:  # Frames that are exactly parallel are the rectified ones already.
            return make_pose((0, 0, 0), np.eye(3) if turn_deg(np.eye(4), first) < 0.01 else rotation)
        is_own = _side(frame) == _side(topics.name) == "right"
        return make_pose((0, 0, 0) if is_own else baseline, rotation)


def _side(name: str) -> str:
    return next((word for word in reversed(words(name)) if word in ("left", "right")), "")


def _looks_up(vehicle_from_camera: Array) -> bool:
    return bool(vehicle_from_camera[2, 2] > 0.7)
