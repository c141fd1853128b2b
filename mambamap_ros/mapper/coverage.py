"""Where the cameras look, and where they have looked on this drive. A network invents lines for the rest.

A camera looks at the wedge of ground between its image's sides. That includes what is too near for it to see and
what obstacles hide, where the network infers the road from what is around.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import shapely

from mambamap_ros.data.local_map import MapElement
from mambamap_ros.geometry.area import NOWHERE, Area
from mambamap_ros.geometry.camera import Camera
from mambamap_ros.geometry.polylines import MapRange
from mambamap_ros.geometry.poses import Array, invert, relative, yaw_of
from mambamap_ros.mapper.images.preprocess import Resized

_BRIDGED_M = 4.0  # Narrower gaps between neighbouring views count as looked at.
_MARGIN_M = 1.0  # Lines reach a little past the range.
_SIMPLIFY_M = 0.1
_FAR_M = 1000.0
_Line = tuple[float, float, float]
"""a, b and c of the half-plane a x + b y + c > 0."""


class Coverage:
    def __init__(self, map_range: MapRange) -> None:
        self._range = map_range
        self.everywhere = Area(_box(map_range, _MARGIN_M))
        self._looked_at: shapely.Geometry | None = None
        self._pose = np.eye(4)

    def reset(self) -> None:
        self._looked_at = None

    def update(self, images: Sequence[Resized], pose: Array) -> tuple[Area, Area]:
        """In the vehicle frame: where no camera looks now, and where none has looked since the last reset."""
        out_of_view = unseen = _out_of_view(tuple(map(_edges, images)), self._range)
        if out_of_view and self._looked_at is not None:
            moved = relative(pose, self._pose)
            cos, sin = np.cos(yaw_of(moved)), np.sin(yaw_of(moved))
            before = shapely.transform(self._looked_at, lambda xy: xy @ [[cos, sin], [-sin, cos]] + moved[:2, 3])
            unseen = Area(out_of_view.shape.difference(before).simplify(_SIMPLIFY_M))
        self._looked_at, self._pose = self.everywhere.shape.difference(unseen.shape), pose
        return out_of_view, unseen


def without(area: Area, elements: list[MapElement], id_step: int) -> list[MapElement]:
    """Where a line falls into pieces, their ids are `id_step` apart."""
    if not area:
        return elements
    pieces = (enumerate(element.outside(area)) for element in elements)
    return [replace(piece, id=piece.id + number * id_step) for each in pieces for number, piece in each]


def _edges(image: Resized) -> tuple[_Line, ...]:
    """Of a camera's wedge. They are rounded, so that the last digits of a mounting do not defeat the cache."""
    camera = image.image.camera
    across, _, depth = image.pixel_from_camera
    planes = np.array([across, image.pixels.shape[1] * depth - across, *_upper_edge(camera)])
    lines = (planes @ invert(camera.vehicle_from_camera)[:3])[:, [0, 1, 3]]
    lines /= np.linalg.norm(lines[:, :2], axis=1, keepdims=True).clip(1e-6)
    return tuple(map(tuple, lines.round(2).tolist()))


def _upper_edge(camera: Camera) -> list[Array]:
    """Only for a camera that looks so far down that it misses the horizon."""
    across, down, depth = camera.intrinsics
    planes = [across, down, camera.width * depth - across, camera.height * depth - down]
    upper = min(planes, key=lambda plane: plane @ camera.vehicle_from_camera[2, :3] / np.linalg.norm(plane))
    misses_horizon = (camera.vehicle_from_camera[:2, :3] @ upper) @ camera.vehicle_from_camera[:2, 2] < 0
    return [upper] if misses_horizon and not camera.is_distorted else []


@lru_cache(maxsize=16)
def _out_of_view(wedges: tuple[tuple[_Line, ...], ...], map_range: MapRange) -> Area:
    in_view = shapely.union_all([shapely.intersection_all(list(map(_half_plane, edges))) for edges in wedges])
    bridged = in_view.buffer(_BRIDGED_M / 2, quad_segs=2).buffer(-_BRIDGED_M / 2, quad_segs=2)
    return Area(_box(map_range, _MARGIN_M).difference(bridged).simplify(_SIMPLIFY_M)) or NOWHERE


def _half_plane(line: _Line) -> shapely.Polygon:
    a, b, c = line
    inwards, along = np.array([a, b]), np.array([-b, a])
    corners = [-along, along, along + inwards, inwards - along]
    return shapely.Polygon(_FAR_M * np.array(corners) - c * inwards)


def _box(map_range: MapRange, margin: float) -> shapely.Polygon:
    x, y = np.divide(map_range, 2) + margin
    return shapely.box(-x, -y, x, y)
