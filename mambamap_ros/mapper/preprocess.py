"""From a frame's images and calibration to the network's input. Training and inference both come through here."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from mambamap_ros.errors import InputError
from mambamap_ros.geometry.camera import Camera
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.decoding import decode, reduction_for
from mambamap_ros.mapper.frame import CameraImage, Frame, Pixels
from mambamap_ros.model.config import ModelConfig

# Of the input's height: room for roads that climb and for a vehicle that pitches.
_SHARE_ABOVE_HORIZON = 1 / 7
# Four such views overlap all round. A wider pinhole view spends its pixels on its edges.
_WIDEST_VIEW_DEG = 110
_SAMPLE_COLUMNS = 100


class Fitted(NamedTuple):
    """One image at the network's size."""

    image: CameraImage
    bgr: NDArray[Any]
    pixel_from_camera: Array
    """[3, 3]"""
    sample: Pixels
    """A thin grid of the decoded pixels, by which to tell a blank or a frozen camera."""


class Views(NamedTuple):
    """A frame's N images at the network's size."""

    pixels: Tensor
    """[N, height, width, 3], from 0 to 255, in the model's channel order."""
    projections: Array
    """[N, 3, 4]: from the vehicle frame to fractions of the padded input's width and height."""
    headings: Array


def padded_size(config: ModelConfig) -> tuple[int, int]:
    stride = config.backbone.strides[-1]
    height, width = config.images.size
    return height + -height % stride, width + -width % stride


def fit_views(frame: Frame, config: ModelConfig) -> Views:
    if not frame.images:
        raise InputError("the frame has no images")
    return join_views(frame, [fit_image(image, config) for image in frame.images], config)


def fit_image(image: CameraImage, config: ModelConfig) -> Fitted:
    try:
        if image.camera.lens == "fisheye":
            return _level_fisheye(image, config)
        return (_stretch if config.images.fit == "stretch" else _crop_at_horizon)(image, *config.images.size)
    except cv2.error as error:
        raise InputError(
            f"camera {image.camera.name}: OpenCV refuses it ({error.err}); check its calibration"
        ) from None


def join_views(frame: Frame, fitted: Sequence[Fitted], config: ModelConfig) -> Views:
    """`fitted` holds some or all of the frame's images."""
    height, width = padded_size(config)
    projections = []
    for image, _, pixel_from_camera, _ in fitted:
        at_pose = image if config.images.own_poses else CameraImage(image.camera, image.data)
        to_fractions = np.diag([1 / width, 1 / height, 1]) @ pixel_from_camera
        projections.append(to_fractions @ frame.camera_from_vehicle(at_pose)[:3])
    if not np.isfinite(projections).all():
        raise InputError("an image's ego pose is not finite")
    rgb = config.images.channel_order == "rgb"
    pixels = np.stack([cv2.cvtColor(each.bgr, cv2.COLOR_BGR2RGB) if rgb else each.bgr for each in fitted])
    headings = np.array([each.image.camera.heading for each in fitted])
    return Views(torch.from_numpy(pixels), np.stack(projections), headings)


def normalise_pixels(pixels: Tensor, config: ModelConfig) -> Tensor:
    """[..., height, width, 3] -> [..., 3, padded height, padded width], channels last in memory."""
    images = config.images
    # Whole rows of constants, because a loop over three channels does not vectorise.
    mean, std = (torch.tensor(v, device=pixels.device).repeat(pixels.shape[-2], 1) for v in (images.mean, images.std))
    height, width = padded_size(config)
    normalised = pixels.to(torch.float32, copy=True).sub_(mean).div_(std)
    if (height, width) != images.size:
        normalised = F.pad(normalised, (0, 0, 0, width - images.size[1], 0, height - images.size[0]))
    return normalised.movedim(-1, -3)


def _stretch(image: CameraImage, height: int, width: int) -> Fitted:
    """As StreamMapNet does: no rounding, no antialiasing, and no half-pixel shift in the intrinsics."""
    camera, decoded = image.camera, decode(image)
    pixels = cv2.resize(decoded.astype(np.float32), (width, height), interpolation=cv2.INTER_LINEAR)
    intrinsics = np.diag([width / camera.width, height / camera.height, 1]) @ camera.intrinsics
    return Fitted(image, _undistort(pixels, camera, intrinsics), intrinsics, _sample(decoded))


def _crop_at_horizon(image: CameraImage, height: int, width: int) -> Fitted:
    """Scale to `width`, and keep `height` rows from just above the horizon."""
    camera = image.camera
    scaled, intrinsics = _decode_at_width(image, width)
    pixels, scaled_rows = _undistort(scaled, camera, _shift(-0.5, -0.5) @ intrinsics), len(scaled)

    level = camera.vehicle_from_camera[:3, :3].T @ [np.cos(camera.heading), np.sin(camera.heading), 0]
    horizon = (intrinsics @ level)[1] / max(level[2], 1e-6)
    top = round(float(np.clip(horizon - height * _SHARE_ABOVE_HORIZON, 0, max(0, scaled_rows - height))))
    window = np.zeros((height, width, 3), np.uint8)
    window[: scaled_rows - top] = pixels[top : top + height]
    return Fitted(image, window, _shift(0, -top) @ intrinsics, _sample(scaled))


def _level_fisheye(image: CameraImage, config: ModelConfig) -> Fitted:
    """What a level pinhole camera would see from the same place, since that is all that the models know."""
    camera, (height, width) = image.camera, config.images.size
    native = camera.intrinsics[0, 0] / camera.width  # Focal lengths here are in image widths.
    focal = max(native, 0.5 / np.tan(np.radians(_WIDEST_VIEW_DEG / 2)))
    scaled, intrinsics = _decode_at_width(image, min(camera.width, round(width * focal / native)))

    stretched = config.images.fit == "stretch"
    horizon = height * (0.5 if stretched else _SHARE_ABOVE_HORIZON)
    pinhole = np.array([[focal * width, 0, width / 2], [0, focal * width, horizon], [0, 0, 1]])
    cos, sin = np.cos(camera.heading), np.sin(camera.heading)
    # Rounded, so that the last digits of a mounting from TF do not defeat the cache.
    level_from_camera = ([[sin, -cos, 0], [0, 0, -1], [cos, sin, 0]] @ camera.vehicle_from_camera[:3, :3]).round(5)
    matrices = (_shift(-0.5, -0.5) @ intrinsics, level_from_camera, _shift(-0.5, -0.5) @ pinhole)
    maps = _undistortion_maps(*(tuple(each.flat) for each in matrices), camera.distortion, "fisheye", (width, height))
    pixels = cv2.remap(scaled, *maps, cv2.INTER_LINEAR)
    return Fitted(image, pixels, pinhole @ level_from_camera, _sample(scaled))


def _decode_at_width(image: CameraImage, width: int) -> tuple[NDArray[Any], Array]:
    """The pixels, and their intrinsics measured from the image's corner."""
    reduction = reduction_for(image.camera.width, width)
    pixels: NDArray[Any] = decode(image, reduction)
    rows, columns = pixels.shape[:2]
    scaled_rows = max(1, round(rows * width / columns))
    if columns != width:
        pixels = cv2.resize(pixels, (width, scaled_rows), interpolation=cv2.INTER_AREA)
    scale = np.diag([width / (columns * reduction), scaled_rows / (rows * reduction), 1])
    return pixels, scale @ _shift(0.5, 0.5) @ image.camera.intrinsics


def _sample(pixels: Pixels) -> Pixels:
    step = max(1, pixels.shape[1] // _SAMPLE_COLUMNS)
    return pixels[::step, ::step].copy()


def _shift(x: float, y: float) -> Array:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], dtype=np.float64)


def _undistort(pixels: NDArray[Any], camera: Camera, intrinsics: Array) -> NDArray[Any]:
    if not camera.is_distorted:
        return pixels
    matrix, unturned = tuple(intrinsics.flat), tuple(np.eye(3).flat)
    maps = _undistortion_maps(matrix, unturned, matrix, camera.distortion, camera.lens, pixels.shape[1::-1])
    return cv2.remap(pixels, *maps, cv2.INTER_LINEAR)


@lru_cache(maxsize=32)
def _undistortion_maps(
    intrinsics: tuple[float, ...],
    rotation: tuple[float, ...],
    new_intrinsics: tuple[float, ...],
    distortion: tuple[float, ...],
    lens: str,
    size: tuple[int, int],
) -> tuple[NDArray[Any], NDArray[Any]]:
    before, turn, after = np.reshape([intrinsics, rotation, new_intrinsics], (3, 3, 3))
    build = cv2.fisheye.initUndistortRectifyMap if lens == "fisheye" else cv2.initUndistortRectifyMap
    return build(before, np.array(distortion), turn, after, size, cv2.CV_32FC1)
