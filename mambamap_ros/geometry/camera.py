"""A calibrated camera on the vehicle."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mambamap_ros.errors import InputError
from mambamap_ros.geometry.poses import Array, yaw_of

_COEFFICIENT_COUNTS = {"radial_tangential": (0, 4, 5, 8, 12, 14), "fisheye": (4,)}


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
            raise InputError(f"camera {self.name} is not calibrated: its image size or focal length is zero")
        if len(self.distortion) not in _COEFFICIENT_COUNTS[self.lens] or not np.isfinite(self.distortion).all():
            raise InputError(f"camera {self.name}: {self.distortion} are not {self.lens} distortion coefficients")

    @property
    def is_distorted(self) -> bool:
        return self.lens == "fisheye" or any(self.distortion)

    @property
    def heading(self) -> float:
        """Where the optical axis points, in radians to the left of straight ahead."""
        return yaw_of(self.vehicle_from_camera[:, 2:])
