"""The cameras of the rendered vehicle."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from mambamap_ros.errors import InputError
from mambamap_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from mambamap_ros.geometry.poses import make_pose
from mambamap_ros.sources.topics.cameras.rig import open_rig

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
_LOWEST_M = 0.1
_ASPECTS = {16 / 9: 0.6, 16 / 10: 0.15, 4 / 3: 0.17, 2.4: 0.08}


def usual_rig(rng: np.random.Generator, width: int) -> dict[Camera, int]:
    """Each camera, and when it fires in nanoseconds."""
    return {
        _camera(rng, name, width, (x, y, 1.53), (heading, 0, 0), focal): round(fires_ms * 1e6)
        for name, (x, y, heading, focal, fires_ms) in _MOUNTS.items()
    }


def random_rig(rng: np.random.Generator, width: int) -> dict[Camera, int]:
    """One camera to seven. Most are on a car or a van, and the rest on anything from a robot to a lorry."""
    count = 1 + rng.choice(7, p=[0.14, 0.06, 0.1, 0.17, 0.13, 0.3, 0.1])
    height = rng.uniform(1.2, 2.1) if rng.random() < 0.6 else rng.uniform(0.4, 3)
    pitch = rng.uniform(-2, 7) if rng.random() < 0.65 else rng.uniform(5, min(30, 12 + 10 * height))
    aspect = rng.choice(list(_ASPECTS), p=list(_ASPECTS.values()))
    apart = rng.uniform(45, 75) if count == 3 or (count == 5 and rng.random() < 0.3) else 360 / count
    rig = {}
    for index in range(count):
        heading = apart * ((index + 1) // 2) * (-1) ** index + rng.normal(0, 4 if index else 1)
        view_deg = rng.uniform(50, 120) if count < 3 else min(120, apart + rng.uniform(0, 40))
        view_deg *= rng.uniform(0.7, 1) if index == 0 and count > 2 else 1
        place = (1.1 + 0.7 * np.cos(np.radians(heading)), 0.5 * np.sin(np.radians(heading)), height)
        angles = (heading, min(30, pitch + rng.normal(0, 1.5)), rng.normal(0, 1))
        rig[_camera(rng, f"CAM_{index}", width, place, angles, 0.5 / np.tan(np.radians(view_deg) / 2), aspect)] = 0
    return rig


def own_rig(source: str, width: int | None) -> list[Camera]:
    """The cameras of a rig file, without their distortion. They keep their size unless there is a `width`."""
    rig, cameras = open_rig(source), []
    if not rig.names:
        raise InputError(f"{source}: to be rendered, a rig needs its cameras, and this file has only a height")
    for name in rig.names:
        if name not in rig.mounted or name not in rig.calibrated:
            raise InputError(
                f"{source}: to be rendered, camera {name} needs both its intrinsics and vehicle_from_camera"
            )
        camera = rig.camera(name, 0)
        assert isinstance(camera, Camera)
        raised = make_pose((0, 0, rig.height or 0), np.eye(3)) @ camera.vehicle_from_camera
        camera = replace(camera, vehicle_from_camera=raised)
        if camera.vehicle_from_camera[2, 3] < _LOWEST_M:
            raise InputError(f"{source}: camera {name} is not above the road; the vehicle frame's origin must be on it")
        camera = replace(camera, distortion=(), lens="radial_tangential")
        cameras.append(camera.resized(width, round(camera.height * width / camera.width)) if width else camera)
    return cameras


def _camera(
    rng: np.random.Generator,
    name: str,
    width: int,
    place: _Three,
    degrees: _Three,
    focal: float,
    aspect: float = 16 / 9,
) -> Camera:
    turn = Rotation.from_euler("ZYX", rng.normal(degrees, (1.2, 0.8, 0.5)), degrees=True)
    mount = make_pose(rng.normal(place, 0.04), turn.as_matrix()) @ BODY_FROM_OPTICAL
    f, cx, cy = width * rng.normal((focal, 0.51, 0.528 / aspect), (0.012, 0.008, 0.008))
    return Camera(name, width, round(width / aspect), np.array([[f, 0, cx], [0, f, cy], [0, 0, 1]]), mount)
