"""A camera's image as the measure needs it: small, grey and without distortion, with corners to find again."""

from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mambamap_ros.data.frame import CameraImage, Frame, Pixels
from mambamap_ros.geometry.camera import Camera
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.images.resize_plan import Lens, source_pixels

_LEAST_FOCAL = 0.35  # In lengths of the longer side: a view of 110°.
_MOST_CORNERS = 120
_REACH = 4
_PATCH = np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1].reshape(2, -1)
_LEAST_LIKENESS = 0.7
_RIVAL_RATIO = 0.75


class Glance:
    """The work is done only when it is asked for."""

    def __init__(self, frame: Frame, image: CameraImage, sample: Pixels) -> None:
        """The frame must have a pose."""
        self.camera, self._sample = image.camera, sample
        self.stamp_ns = frame.stamp_ns if image.stamp_ns is None else image.stamp_ns
        self.pose = np.array(frame.ego_pose if image.ego_pose is None else image.ego_pose, float)

    @cached_property
    def grey(self) -> NDArray[Any]:
        grey = self._sample
        camera, size = self.camera, (grey.shape[1], grey.shape[0])
        if not camera.is_distorted:
            return grey
        matrices = (_scaled(camera, size), np.eye(3), pinhole_of(camera, size))
        before, unturned, after = (tuple(matrix.flat) for matrix in matrices)
        lens = Lens(before, unturned, after, camera.distortion, camera.lens == "fisheye", size)
        return cv2.remap(grey, *source_pixels(lens), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def pixel_from_camera(self, camera: Camera | None = None) -> Array:
        """[3, 3], if the image is `camera`'s."""
        return pinhole_of(camera or self.camera, (self.grey.shape[1], self.grey.shape[0]))

    @cached_property
    def corners(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """[n, 2] pixels, and the patch around each, as a unit vector with a mean of zero."""
        half = cv2.pyrDown(self.grey)
        inner = half[_REACH:-_REACH, _REACH:-_REACH]
        found = cv2.goodFeaturesToTrack(inner, _MOST_CORNERS, 0.002, 4) if inner.size else None
        places = np.empty((0, 2), np.float32) if found is None else found.reshape(-1, 2) + _REACH
        strides = np.array([half.shape[1], 1])
        patches = half.take((places[:, ::-1].astype(int) @ strides)[:, None] + strides @ _PATCH).astype(np.float32)
        patches -= patches.mean(axis=1, keepdims=True)
        patches /= np.sqrt(np.einsum("ij,ij->i", patches, patches))[:, None] + 1e-3
        return 2 * places, patches


def matches(before: Glance, after: Glance) -> tuple[Array, Array]:
    """The [n, 2] pixels of corners that both show. Neither calibration nor poses have a say, so this can test both."""
    (places, patches), (later_places, later_patches) = before.corners, after.corners
    if min(len(places), len(later_places)) < 2:
        return np.empty((0, 2)), np.empty((0, 2))
    likeness, rows = patches @ later_patches.T, np.arange(len(places))
    partners = likeness.argmax(axis=1)
    best, mutual = likeness[rows, partners], likeness.argmax(axis=0)[partners] == rows
    likeness[rows, partners] = -1
    kept = mutual & (best > _LEAST_LIKENESS) & (1 - best < _RIVAL_RATIO * (1 - likeness.max(axis=1)))
    return places[kept].astype(float), later_places[partners[kept]].astype(float)


def pinhole_of(camera: Camera, size: tuple[int, int]) -> Array:
    intrinsics = _scaled(camera, size)
    if camera.lens == "fisheye":
        intrinsics[[0, 1], [0, 1]] = max(intrinsics[0, 0], _LEAST_FOCAL * max(size))
    return intrinsics


def _scaled(camera: Camera, size: tuple[int, int]) -> Array:
    across, down = size[0] / camera.width, size[1] / camera.height
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]]) @ camera.intrinsics
