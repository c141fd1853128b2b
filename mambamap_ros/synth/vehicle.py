"""The rendered vehicle: its cameras, and how it moves along a route."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from mambamap_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from mambamap_ros.geometry.polylines import arc_lengths
from mambamap_ros.geometry.poses import Array, make_pose

_Three = tuple[float, float, float]
# Like the nuScenes rig: x, y, heading in degrees, focal length in image widths, and when it fires in the round (ms).
_MOUNTS = {
    "CAM_FRONT_LEFT": (1.55, 0.5, 55, 0.79, -42.6),
    "CAM_FRONT": (1.7, 0.0, 0, 0.79, -35.0),
    "CAM_FRONT_RIGHT": (1.55, -0.5, -56, 0.79, -27.1),
    "CAM_BACK_RIGHT": (1.05, -0.5, -111, 0.79, -19.6),
    "CAM_BACK": (0.05, 0.0, 180, 0.5, -9.9),
    "CAM_BACK_LEFT": (1.05, 0.5, 109, 0.79, 0.0),
}
_SWAY_DEG = 0.3


def usual_rig(rng: np.random.Generator, width: int) -> dict[Camera, int]:
    """Each camera, and when it fires in nanoseconds."""
    return {
        _camera(rng, name, width, (x, y, 1.53), (heading, 0, 0), focal): round(fires_ms * 1e6)
        for name, (x, y, heading, focal, fires_ms) in _MOUNTS.items()
    }


def random_rig(rng: np.random.Generator, width: int) -> dict[Camera, int]:
    """Four to seven cameras that see all round, at the height of anything from a small car to a van."""
    count, height, rig = rng.choice([4, 5, 6, 7], p=[0.15, 0.2, 0.55, 0.1]), rng.uniform(1.2, 2.2), {}
    for index in range(count):
        heading = 360 * index / count + rng.normal(0, 4)
        view_deg = min(115, 360 / count + rng.uniform(0, 35)) * (rng.uniform(0.7, 1) if index == 0 else 1)
        place = (1.1 + 0.7 * np.cos(np.radians(heading)), 0.5 * np.sin(np.radians(heading)), height)
        angles, focal = (heading, rng.uniform(-2, 9), rng.normal(0, 1)), 0.5 / np.tan(np.radians(view_deg) / 2)
        rig[_camera(rng, f"CAM_{index}", width, place, angles, focal)] = 0
    return rig


def _camera(rng: np.random.Generator, name: str, width: int, place: _Three, degrees: _Three, focal: float) -> Camera:
    turn = Rotation.from_euler("ZYX", rng.normal(degrees, (1.2, 0.8, 0.5)), degrees=True)
    mount = make_pose(rng.normal(place, 0.04), turn.as_matrix()) @ BODY_FROM_OPTICAL
    f, cx, cy = width * rng.normal((focal, 0.51, 0.297), (0.012, 0.008, 0.008))
    return Camera(name, width, round(width * 9 / 16), np.array([[f, 0, cx], [0, f, cy], [0, 0, 1]]), mount)


def random_progress(rng: np.random.Generator, times: Array) -> Array:
    """Metres driven at each of `times`, at town speeds that sometimes fall to a stop."""
    speed = rng.uniform(3, 13) + rng.uniform(0, 5) * np.sin(times * rng.uniform(0.2, 0.6) + rng.uniform(0, 2 * np.pi))
    return np.concatenate([[0.0], np.cumsum(speed.clip(0)[1:] * np.diff(times))])


class Motion:
    """The vehicle's pose at any time."""

    def __init__(self, rng: np.random.Generator, route: Array, times: Array, progress: Array) -> None:
        self._route = CubicSpline(arc_lengths(route), route)
        self._times, self._progress = times, progress
        self._sway_phase, self._drift = rng.uniform(0, 2 * np.pi, 3), rng.uniform(0, 0.5)
        self._lean_deg = rng.normal(0, (0.2, 0.4))  # Real roads have a crown and a changing slope.

    def pose(self, seconds: float) -> Array:
        along = np.interp(seconds, self._times, self._progress)
        dx, dy = self._route(along, 1)
        yaw = np.arctan2(dy, dx)
        drift, pitch, roll = np.sin(along * np.array([0.08, 0.9, 0.6]) + self._sway_phase)
        x, y = self._route(along) + self._drift * drift * np.array([-np.sin(yaw), np.cos(yaw)])
        turn = Rotation.from_euler("ZYX", (yaw, *np.radians(self._lean_deg + _SWAY_DEG * np.array([pitch, roll]))))
        return make_pose((x, y, 0), turn.as_matrix())
