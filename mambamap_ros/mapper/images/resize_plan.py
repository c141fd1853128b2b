"""How a camera's image becomes the network's input, from its calibration alone. OpenCV or a GPU then carries it out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from math import ceil
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mambamap_ros.data.decoding import reduction_for
from mambamap_ros.errors import InputError
from mambamap_ros.geometry.camera import WIDEST_VIEW_DEG, Camera
from mambamap_ros.geometry.poses import Array, planar_pose
from mambamap_ros.model.config import ImageConfig

# Of the input's height: room for roads that climb and for a vehicle that pitches.
SHARE_ABOVE_HORIZON = 1 / 7
_MOST_ROLL = np.radians(10)  # Of a camera that counts as upright.
# With `level`, ground that is d metres away lies this many input heights / d below the horizon, as it does for a car.
_GROUND_SCALE_M = 4.25
_STRETCH_LIMITS = (0.5, 2.2)


class Lens(NamedTuple):
    """A resampling that removes distortion. Matrices are flat tuples, so that it can key a cache."""

    intrinsics: tuple[float, ...]
    rotation: tuple[float, ...]
    new_intrinsics: tuple[float, ...]
    distortion: tuple[float, ...]
    fisheye: bool
    size: tuple[int, int]


class ResizePlan(NamedTuple):
    """The steps, in order."""

    reduction: int
    size: tuple[int, int]
    """Width and height to resize to."""
    by_area: bool
    """Otherwise bilinearly, and with no rounding."""
    lens: Lens | None
    top: int
    """The first row that is kept. Rows past the image are black."""
    pixel_from_camera: Array
    """[3, 3], of the result."""


def plan_resize(camera: Camera, config: ImageConfig) -> ResizePlan:
    if camera.lens == "fisheye" or config.fit == "level":
        plan = _level(camera, config)
    else:
        plan = (_turned_upright if abs(camera.roll) > _MOST_ROLL else _as_it_hangs)(camera, config)
    if plan.lens:
        with blaming(camera):  # Now, so that a GPU never gets a lens that has no maps.
            source_pixels(plan.lens)
    return plan


@contextmanager
def blaming(camera: Camera) -> Iterator[None]:
    """What OpenCV refuses is that camera's fault, and not the frame's."""
    try:
        yield
    except cv2.error as error:
        raise InputError(f"camera {camera.name}: OpenCV refuses it ({error.err}); check its calibration") from None


@lru_cache(maxsize=32)
def source_pixels(lens: Lens) -> tuple[NDArray[Any], NDArray[Any]]:
    """The column and the row that each pixel of the result comes from."""
    before, turn, after = np.reshape(lens[:3], (3, 3, 3))
    build = cv2.fisheye.initUndistortRectifyMap if lens.fisheye else cv2.initUndistortRectifyMap
    return build(before, np.array(lens.distortion), turn, after, lens.size, cv2.CV_32FC1)


def _as_it_hangs(camera: Camera, config: ImageConfig) -> ResizePlan:
    return (_stretch if config.fit == "stretch" else _crop_at_horizon)(camera, *config.size)


def _turned_upright(camera: Camera, config: ImageConfig) -> ResizePlan:
    """As for the same camera mounted upright. Quarter turns move whole pixels, so they lose nothing."""
    quarters = round(camera.roll / (np.pi / 2))
    rest = camera.roll - quarters * np.pi / 2
    turn = planar_pose(0, 0, quarters * np.pi / 2).round()
    upright_from_camera = planar_pose(0, 0, round(rest, 4) * (abs(rest) > _MOST_ROLL)) @ turn
    quarter = turn[:3, :3]

    def turned(intrinsics: Array, size: tuple[int, int], by: Array) -> tuple[Array, tuple[int, int]]:
        new_size = size[::-1] if quarters % 2 else size
        to_middle, from_middle = _shift(*(1 - np.array(size)) / 2), _shift(*(np.array(new_size) - 1) / 2)
        return from_middle @ by @ to_middle @ intrinsics @ by.T, new_size

    intrinsics, (width, height) = turned(camera.intrinsics, (camera.width, camera.height), quarter)
    mounting = camera.vehicle_from_camera @ upright_from_camera.T
    upright = replace(camera, width=width, height=height, intrinsics=intrinsics, vehicle_from_camera=mounting)
    plan = _as_it_hangs(upright, config)
    after = _shift(-0.5 * plan.by_area, plan.top - 0.5 * plan.by_area) @ plan.pixel_from_camera
    before, size = turned(after, plan.size, quarter.T)
    matrices = (tuple(each.flat) for each in (before, upright_from_camera[:3, :3], after))
    lens = Lens(next(matrices), next(matrices), next(matrices), camera.distortion, False, plan.size)
    return plan._replace(size=size, lens=lens, pixel_from_camera=plan.pixel_from_camera @ upright_from_camera[:3, :3])


def _stretch(camera: Camera, height: int, width: int) -> ResizePlan:
    """As StreamMapNet does: no rounding, no antialiasing, and no half-pixel shift in the intrinsics."""
    intrinsics = np.diag([width / camera.width, height / camera.height, 1]) @ camera.intrinsics
    return ResizePlan(1, (width, height), False, _undistortion(camera, intrinsics, (width, height)), 0, intrinsics)


def _crop_at_horizon(camera: Camera, height: int, width: int) -> ResizePlan:
    """Scale to `width`, and keep `height` rows from just above the horizon."""
    reduction, size, intrinsics = _at_width(camera, width)
    level = camera.vehicle_from_camera[:3, :3].T @ [np.cos(camera.heading), np.sin(camera.heading), 0]
    horizon = (intrinsics @ level)[1] / max(level[2], 1e-6)
    top = round(float(np.clip(horizon - height * SHARE_ABOVE_HORIZON, 0, max(0, size[1] - height))))
    lens = _undistortion(camera, _shift(-0.5, -0.5) @ intrinsics, size)
    return ResizePlan(reduction, size, True, lens, top, _shift(0, -top) @ intrinsics)


def _level(camera: Camera, config: ImageConfig) -> ResizePlan:
    """What a level pinhole camera would see from the same place, however the real one is tilted or turned."""
    height, width = config.size
    native = camera.intrinsics[0, 0] / camera.width  # Focal lengths here are in image widths.
    across = camera.width if abs(camera.vehicle_from_camera[2, 0]) < np.sqrt(0.5) else camera.height
    focal = max(native * camera.width / across, 0.5 / np.tan(np.radians(WIDEST_VIEW_DEG / 2)))
    reduction, size, intrinsics = _at_width(camera, min(camera.width, round(width * focal / native)))
    horizon, stretch = height * (0.5 if config.fit == "stretch" else SHARE_ABOVE_HORIZON), 1.0
    if config.fit == "level":
        above_road = max(0.1, round(camera.vehicle_from_camera[2, 3], 2))
        stretch = np.clip(_GROUND_SCALE_M * height / (focal * width * above_road), *_STRETCH_LIMITS)
    pinhole = np.array([[focal * width, 0, width / 2], [0, focal * width * stretch, horizon], [0, 0, 1]])
    cos, sin = np.cos(camera.heading), np.sin(camera.heading)
    # Rounded, so that the last digits of a mounting from TF do not defeat the cache.
    level_from_camera = ([[sin, -cos, 0], [0, 0, -1], [cos, sin, 0]] @ camera.vehicle_from_camera[:3, :3]).round(5)
    if config.fit == "level":  # The image's middle stays in the middle, wherever its principal point is.
        middle = pinhole @ level_from_camera @ np.linalg.solve(intrinsics, (size[0] / 2, size[1] / 2, 1))
        pinhole[0, 2] += np.clip(width / 2 - middle[0] / max(middle[2], 0.1), -width / 4, width / 4)
    before, after = (tuple((_shift(-0.5, -0.5) @ each).flat) for each in (intrinsics, pinhole))
    lens = Lens(
        before, tuple(level_from_camera.flat), after, camera.distortion, camera.lens == "fisheye", (width, height)
    )
    return ResizePlan(reduction, size, True, lens, 0, pinhole @ level_from_camera)


def _at_width(camera: Camera, width: int) -> tuple[int, tuple[int, int], Array]:
    """The reduction, the size after resizing, and the intrinsics then, measured from the image's corner."""
    reduction = reduction_for(camera.width, width)
    rows, columns = ceil(camera.height / reduction), ceil(camera.width / reduction)
    scaled_rows = max(1, round(rows * width / columns))
    scale = np.diag([width / (columns * reduction), scaled_rows / (rows * reduction), 1])
    return reduction, (width, scaled_rows), scale @ _shift(0.5, 0.5) @ camera.intrinsics


def _undistortion(camera: Camera, intrinsics: Array, size: tuple[int, int]) -> Lens | None:
    matrix, unturned = tuple(intrinsics.flat), tuple(np.eye(3).flat)
    return Lens(matrix, unturned, matrix, camera.distortion, False, size) if camera.is_distorted else None


def _shift(x: float, y: float) -> Array:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], dtype=np.float64)
