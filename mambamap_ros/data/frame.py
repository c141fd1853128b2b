"""What the mapper takes: one round of camera images and where the vehicle was."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from mambamap_ros.geometry.camera import Camera, check_camera_count
from mambamap_ros.geometry.drive_breaks import StampedPose
from mambamap_ros.geometry.poses import Array, invert, relative

Pixels = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class RawImage:
    """Pixels in a camera's own encoding. They are converted only if the image is decoded."""

    to_bgr: Callable[[], Pixels]
    """Raises `InputError` where it cannot."""
    shrunk: Callable[[int], Pixels] | None = None
    """The same with each side divided by a factor of both, where that is quicker than shrinking it afterwards."""


@dataclass(frozen=True, eq=False)
class CameraImage:
    camera: Camera
    data: bytes | Pixels | RawImage
    """A JPEG or PNG file's bytes, or [height, width, 3] BGR pixels. JPEG is fastest: it is decoded at reduced size."""
    stamp_ns: int | None = None
    """When this camera fired, if not at the frame's stamp."""
    ego_pose: Array | None = None
    """Vehicle to world when this camera fired, if not the frame's pose."""


@dataclass(frozen=True, eq=False)
class Frame:
    stamp_ns: int
    images: Sequence[CameraImage]
    ego_pose: Array | None
    """Vehicle to world at `stamp_ns`, 4x4, or None if unknown. The vehicle frame has x forward, y left, and its origin
    near the ground."""
    frame_id: str = "base_link"
    fixed_frame: str = "map"
    missing: Mapping[str, str] = field(default_factory=dict)
    """The cameras that were left out of `images`, by name, each with the cause."""
    no_pose_cause: str = ""
    """Why `ego_pose` is None."""
    global_frame: str = ""
    """The frame of the global map, if not the fixed frame: `map`, say, where that is `odom`."""
    global_from_fixed: Array | None = None
    clock_offset_s: float = 0.0
    """The poses are those of this much after the stamps, since the images' clock was found to be off."""

    def __post_init__(self) -> None:
        check_camera_count(len(self.images))

    @property
    def stamped_pose(self) -> StampedPose | None:
        if self.ego_pose is None:
            return None
        return StampedPose(self.stamp_ns, self.ego_pose, (self.frame_id, self.fixed_frame))

    def camera_from_vehicle(self, image: CameraImage) -> Array:
        """From the vehicle at the frame's stamp to the camera at the moment when it fired."""
        mounted = invert(image.camera.vehicle_from_camera)
        if image.ego_pose is None or self.ego_pose is None:
            return mounted
        return mounted @ relative(image.ego_pose, self.ego_pose)


@runtime_checkable
class Retimable(Protocol):
    """A source of frames that can look their poses up at other times than their stamps."""

    def retime(self, clock_offset_s: float) -> None: ...


def retime(frames: Iterable[Frame], clock_offset_s: float) -> None:
    """Tells the source what the mapper has found. The mapper alone cannot know poses that are yet to come."""
    if isinstance(frames, Retimable):
        frames.retime(clock_offset_s)
