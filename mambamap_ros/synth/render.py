"""One camera's view of the ground and the boxes on it."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from mambamap_ros.geometry.camera import Camera
from mambamap_ros.geometry.poses import Array, invert, transform_points
from mambamap_ros.mapper.frame import Pixels
from mambamap_ros.synth.ground import Ground
from mambamap_ros.synth.obstacles import Boxes

# Small images are drawn larger and averaged down, most of all vertically, where far ground is squeezed.
_LEAST_COLUMNS, _LEAST_ROWS = 800, 450
_NEAR_M = 0.3
_FRACTION_BITS = 3
_FACES = np.array([(0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7), (4, 5, 6, 7)])
_FACE_LIGHT = np.array([0.9, 0.7, 0.6, 0.8, 1.1])


@dataclass(frozen=True)
class World:
    ground: Ground
    boxes: Boxes
    sky: Array


def render(world: World, camera: Camera, ego_pose: Array, seconds: float) -> Pixels:
    across, down = -(-_LEAST_COLUMNS // camera.width), -(-_LEAST_ROWS // camera.height)
    intrinsics = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]]) @ camera.intrinsics
    world_from_camera = ego_pose @ camera.vehicle_from_camera
    canvas = np.empty((camera.height * down, camera.width * across, 3), np.uint8)
    _draw_ground_and_sky(canvas, world, intrinsics, world_from_camera)
    _draw_boxes(canvas, world.boxes, seconds, intrinsics, world_from_camera)
    return cast(Pixels, cv2.resize(canvas, (camera.width, camera.height), interpolation=cv2.INTER_AREA))


def _draw_ground_and_sky(canvas: Pixels, world: World, intrinsics: Array, world_from_camera: Array) -> None:
    rows, columns = canvas.shape[:2]
    # A pixel's ray climbs by a column + b row + c, which is zero on the horizon.
    a, b, c = world_from_camera[2, :3] @ np.linalg.inv(intrinsics)
    left, right = -c / b, -(c + a * columns) / b
    top = int(np.clip(min(left, right), 0, rows - 1))
    image_from_texture = intrinsics @ invert(world_from_camera)[:3] @ world.ground.world_from_pixel
    canvas[top:] = cv2.warpPerspective(
        world.ground.pixels,
        np.array([[1, 0, 0], [0, 1, -top], [0, 0, 1]]) @ image_from_texture,
        (columns, rows - top),
        borderValue=world.ground.verge,
    )
    sky = np.array([(0, 0), (columns, 0), (columns, right + 1), (0, left + 1)])
    cv2.fillConvexPoly(canvas, np.rint(sky).astype(np.int32), world.sky.tolist())


def _draw_boxes(canvas: Pixels, boxes: Boxes, seconds: float, intrinsics: Array, world_from_camera: Array) -> None:
    """Far to near, only the faces that turn towards the camera."""
    corners = transform_points(invert(world_from_camera), boxes.at(seconds))
    centres, faces = corners.mean(axis=1), corners[:, _FACES]  # faces [n, 5, 4, 3]
    middles = faces.mean(axis=2)
    x, y, depth = np.moveaxis(faces @ intrinsics.T, -1, 0)
    outside = (depth < _NEAR_M).all(-1) | (x < 0).all(-1) | (x > canvas.shape[1] * depth).all(-1)
    shown = (((middles - centres[:, None]) * middles).sum(-1) < 0) & ~outside
    order = np.argsort(-np.linalg.norm(centres, axis=1))
    projected = np.stack([x, y, depth], axis=-1)
    for rank, face in np.argwhere(shown[order]):
        outline = _in_front(projected[order[rank], face])
        points = np.rint(outline[:, :2] / outline[:, 2:] * 2**_FRACTION_BITS).astype(np.int32)
        colour = (boxes.colours[order[rank]] * _FACE_LIGHT[face]).tolist()
        cv2.fillConvexPoly(canvas, points, colour, cv2.LINE_8, _FRACTION_BITS)


def _in_front(outline: Array) -> Array:
    """The part of a convex polygon beyond the near plane."""
    if outline[:, 2].min() >= _NEAR_M:
        return outline
    kept = []
    for start, end in zip(outline, np.roll(outline, -1, axis=0), strict=True):
        if start[2] >= _NEAR_M:
            kept.append(start)
        if (start[2] >= _NEAR_M) != (end[2] >= _NEAR_M):
            kept.append(start + (end - start) * (_NEAR_M - start[2]) / (end[2] - start[2]))
    return np.array(kept)
