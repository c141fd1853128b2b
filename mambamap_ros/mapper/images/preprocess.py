"""From a frame's images and calibration to the network's input. Training and inference both come through here."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mambamap_ros.data.decoding import decode, decode_sample
from mambamap_ros.data.frame import CameraImage, Frame, Pixels
from mambamap_ros.errors import InputError
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.images.resize_plan import blaming, plan_resize, source_pixels
from mambamap_ros.model.config import ModelConfig
from mambamap_ros.model.sightlines import Sightlines, find_sightlines


class Resized(NamedTuple):
    """One image at the network's size."""

    image: CameraImage
    pixels: Tensor
    pixel_from_camera: Array
    """[3, 3]"""
    sample: Pixels
    """The whole image, small and grey, by which the camera and its calibration are checked."""


class Views(NamedTuple):
    """A frame's N images at the network's size."""

    pixels: Tensor
    """[N, height, width, 3], from 0 to 255, in the model's channel order."""
    projections: Array
    """[N, 3, 4]: from the vehicle frame to fractions of the padded input's width and height."""
    headings: Array


def views_of(frame: Frame, config: ModelConfig) -> Views:
    if not frame.images:
        raise InputError("the frame has no images")
    return join_views(frame, [resize_image(image, config) for image in frame.images], config)


def resize_image(image: CameraImage, config: ModelConfig) -> Resized:
    plan, height = plan_resize(image.camera, config.images), config.images.size[0]
    with blaming(image.camera):
        pixels: NDArray[Any] = decode(image, plan.reduction)
        sample = decode_sample(image, pixels)
        if not plan.by_area:
            pixels = cv2.resize(pixels.astype(np.float32), plan.size, interpolation=cv2.INTER_LINEAR)
        elif pixels.shape[1] != plan.size[0]:
            pixels = cv2.resize(pixels, plan.size, interpolation=cv2.INTER_AREA)
        if plan.lens:
            pixels = cv2.remap(pixels, *source_pixels(plan.lens), cv2.INTER_LINEAR)
    pixels = pixels[plan.top : plan.top + height]
    if len(pixels) < height:
        pixels = cv2.copyMakeBorder(pixels, 0, height - len(pixels), 0, 0, cv2.BORDER_CONSTANT)
    if config.images.channel_order == "rgb":
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
    return Resized(image, torch.from_numpy(pixels), plan.pixel_from_camera, sample)


def join_views(frame: Frame, resized: Sequence[Resized], config: ModelConfig) -> Views:
    """`resized` holds some or all of the frame's images."""
    height, width = config.padded_size
    projections = []
    for image, _, pixel_from_camera, _ in resized:
        at_pose = image if config.images.own_poses else CameraImage(image.camera, image.data)
        to_fractions = np.diag([1 / width, 1 / height, 1]) @ pixel_from_camera
        projections.append(to_fractions @ frame.camera_from_vehicle(at_pose)[:3])
    if not np.isfinite(projections).all():
        raise InputError("an image's ego pose is not finite")
    headings = np.array([each.image.camera.heading for each in resized])
    return Views(torch.stack([each.pixels for each in resized]), np.stack(projections), headings)


def checked_sightlines(views: Views, config: ModelConfig) -> Sightlines:
    sight = find_sightlines(views.projections, views.headings, config)
    if not sight.share.any():
        raise InputError("no camera sees the mapped ground; check the camera poses, which are of optical frames")
    return sight
