"""A calibrated camera on the vehicle."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mambamap_ros.errors import InputError
from mambamap_ros.geometry.poses import Array, make_pose, yaw_of

BODY_FROM_OPTICAL = make_pose((0, 0, 0), [[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # REP 103
MAX_CAMERAS = 16
MAX_SIDE = 8192
MAX_PIXELS = 36_000_000
MAX_ASPECT = 8

WIDEST_VIEW_DEG = 110
"""Of a fisheye, that is used. Four such views overlap all round. A wider one spends its pixels on its edges."""

_COEFFICIENT_COUNTS = {"radial_tangential": (0, 4, 5, 8, 12, 14), "fisheye": (4,)}


def check_camera_count(count: int) -> None:
    if count > MAX_CAMERAS:
        raise InputError(f"{count} cameras are more than the limit of {MAX_CAMERAS}; choose some with image_topics")


def check_image_size(name: str, width: int, height: int) -> None:
    shorter, longer = sorted((width, height))
    if shorter <= 0 or longer > MAX_SIDE or width * height > MAX_PIXELS or longer > MAX_ASPECT * shorter:
        raise InputError(
            f"camera {name}: {width}x{height} pixels is past the limits of {MAX_SIDE} a side, "
            f"{MAX_PIXELS // 10**6} megapixels and sides of {MAX_ASPECT} to 1; scale or crop the images"
        )


@dataclass(frozen=True, eq=False)
class Camera:
    """Intrinsics for `width` x `height` pixels, and the pose of the optical frame (z forward, y down)."""

    name: str
    width: int
    height: int
    intrinsics: Array
    vehicle_from_camera: Array
    distortion: tuple[float, ...] = ()
    """OpenCV's coefficients for `lens`. Empty for a rectified image."""
    lens: Literal["radial_tangential", "fisheye"] = "radial_tangential"

    def __post_init__(self) -> None:
        for field, shape in (("intrinsics", (3, 3)), ("vehicle_from_camera", (4, 4))):
            matrix = np.asarray(getattr(self, field), dtype=np.float64)
            if matrix.shape != shape or not np.isfinite(matrix).all():
                raise InputError(f"camera {self.name}: {field} must be a finite {shape[0]}x{shape[1]} matrix")
            object.__setattr__(self, field, matrix)
        object.__setattr__(self, "distortion", tuple(map(float, self.distortion)))
        if min(self.width, self.height, self.intrinsics[0, 0], self.intrinsics[1, 1]) <= 0:
            raise InputError(
                f"camera {self.name} is not calibrated: its image size or focal length is zero; calibrate it"
            )
        check_image_size(self.name, self.width, self.height)
        if not np.allclose(self.intrinsics[2], (0, 0, 1)):
            raise InputError(f"camera {self.name}: the intrinsics must go row by row, and end in 0, 0, 1")
        if len(self.distortion) not in _COEFFICIENT_COUNTS[self.lens] or not np.isfinite(self.distortion).all():
            raise InputError(f"camera {self.name}: {self.distortion} are not {self.lens} distortion coefficients")

    @property
    def is_distorted(self) -> bool:
        return self.lens == "fisheye" or any(self.distortion)

    @property
    def heading(self) -> float:
        """Where the optical axis points, in radians to the left of straight ahead."""
        return yaw_of(self.vehicle_from_camera[:, 2:])

    @property
    def roll(self) -> float:
        """Radians clockwise about its optical axis, as seen from behind. Zero if that axis is vertical."""
        right, down = -self.vehicle_from_camera[2, :2]
        return float(np.arctan2(right, down)) if np.hypot(right, down) > 0.1 else 0.0

    @property
    def view_deg(self) -> float:
        """From side to side, once it is upright and without distortion."""
        axis = int(abs(np.sin(self.roll)) > np.sqrt(0.5))
        view = np.degrees(2 * np.arctan((self.width, self.height)[axis] / 2 / self.intrinsics[axis, axis]))
        return float(min(view, WIDEST_VIEW_DEG))

    def resized(self, width: int, height: int) -> "Camera":
        """The same view in more or fewer pixels. Another shape is refused, since it may be a crop or a stretch."""
        if (width, height) == (self.width, self.height):
            return self
        across, down = width / self.width, height / self.height
        if abs(across / down - 1) > 1 / min(width, height, self.width, self.height):  # More than rounding explains.
            raise InputError(
                f"camera {self.name}: the image is {width}x{height} but the calibration is for {self.width}x"
                f"{self.height}, another shape; supply the calibration for this resolution"
            )
        # Intrinsics count from the centre of the first pixel, and scaling keeps its corner in place.
        scale = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
        return replace(self, width=width, height=height, intrinsics=scale @ self.intrinsics)
