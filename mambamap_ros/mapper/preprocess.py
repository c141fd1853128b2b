"""From a frame's images and calibration to the network's input. Training and inference both come through here."""

from collections.abc import Callable, Iterable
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
from mambamap_ros.mapper.frame import CameraImage, Frame
from mambamap_ros.model.config import ModelConfig

# Of the input's height: room for roads that climb and for a vehicle that pitches.
_SHARE_ABOVE_HORIZON = 1 / 7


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


def fit_views(frame: Frame, config: ModelConfig, each: Callable[..., Iterable[Any]] = map) -> Views:
    """`each` is `map`, or a thread pool's."""
    if not frame.images:
        raise InputError("the frame has no images")
    fit = _stretch if config.images.fit == "stretch" else _crop_at_horizon
    fitted = list(each(lambda image: fit(image, *config.images.size), frame.images))
    height, width = padded_size(config)
    projections = []
    for image, (_, intrinsics) in zip(frame.images, fitted, strict=True):
        at_pose = image if config.images.own_poses else CameraImage(image.camera, image.data)
        projections.append(np.diag([1 / width, 1 / height, 1]) @ intrinsics @ frame.camera_from_vehicle(at_pose)[:3])
    if not np.isfinite(projections).all():
        raise InputError("an image's ego pose is not finite")
    rgb = config.images.channel_order == "rgb"
    pixels = np.stack([cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB) if rgb else bgr for bgr, _ in fitted])
    return Views(
        torch.from_numpy(pixels), np.stack(projections), np.array([image.camera.heading for image in frame.images])
    )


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


def _stretch(image: CameraImage, height: int, width: int) -> tuple[NDArray[Any], Array]:
    """As StreamMapNet does: no rounding, no antialiasing, and no half-pixel shift in the intrinsics."""
    camera = image.camera
    pixels = cv2.resize(decode(image).astype(np.float32), (width, height), interpolation=cv2.INTER_LINEAR)
    intrinsics = np.diag([width / camera.width, height / camera.height, 1]) @ camera.intrinsics
    return _undistort(pixels, camera, intrinsics), intrinsics


def _crop_at_horizon(image: CameraImage, height: int, width: int) -> tuple[NDArray[Any], Array]:
    """Decode at reduced size, scale to `width`, and keep `height` rows from just above the horizon."""
    camera = image.camera
    reduction = reduction_for(camera.width, width)
    pixels: NDArray[Any] = decode(image, reduction)
    rows, columns = pixels.shape[:2]
    scaled_rows = max(1, round(rows * width / columns))
    if columns != width:
        pixels = cv2.resize(pixels, (width, scaled_rows), interpolation=cv2.INTER_AREA)
    scale = np.diag([width / (columns * reduction), scaled_rows / (rows * reduction), 1])
    intrinsics = scale @ _shift(0.5, 0.5) @ camera.intrinsics  # now measured from the image's corner
    pixels = _undistort(pixels, camera, _shift(-0.5, -0.5) @ intrinsics)

    level = camera.vehicle_from_camera[:3, :3].T @ [np.cos(camera.heading), np.sin(camera.heading), 0]
    horizon = (intrinsics @ level)[1] / max(level[2], 1e-6)
    top = round(float(np.clip(horizon - height * _SHARE_ABOVE_HORIZON, 0, max(0, scaled_rows - height))))
    window = np.zeros((height, width, 3), np.uint8)
    window[: scaled_rows - top] = pixels[top : top + height]
    return window, _shift(0, -top) @ intrinsics


def _shift(x: float, y: float) -> Array:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], dtype=np.float64)


def _undistort(pixels: NDArray[Any], camera: Camera, intrinsics: Array) -> NDArray[Any]:
    if not camera.is_distorted:
        return pixels
    maps = _undistortion_maps(tuple(intrinsics.flat), camera.distortion, camera.lens, pixels.shape[1::-1])
    return cv2.remap(pixels, *maps, cv2.INTER_LINEAR)


@lru_cache(maxsize=32)
def _undistortion_maps(
    intrinsics: tuple[float, ...], distortion: tuple[float, ...], lens: str, size: tuple[int, int]
) -> tuple[NDArray[Any], NDArray[Any]]:
    matrix = np.reshape(intrinsics, (3, 3))
    build = cv2.fisheye.initUndistortRectifyMap if lens == "fisheye" else cv2.initUndistortRectifyMap
    return build(matrix, np.array(distortion), np.eye(3), matrix, size, cv2.CV_32FC1)
