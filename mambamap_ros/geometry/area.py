"""Parts of the ground, and what is left of a line outside them."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from mambamap_ros.geometry.polylines import arc_lengths, interpolated
from mambamap_ros.geometry.poses import Array

_STEP_M = 0.1
_SHORTEST_M = 1.0
_SMALLEST_M2 = 0.5


class Area:
    """Any number of polygons, which may have holes. False if there are none."""

    def __init__(self, shape: shapely.Geometry | None = None) -> None:
        parts = [part for part in shapely.get_parts(shape) if part.area >= _SMALLEST_M2]
        self.shape = shapely.MultiPolygon(parts)
        shapely.prepare(self.shape)

    @classmethod
    def from_rings(cls, rings: Iterable[ArrayLike]) -> "Area":
        """A ring inside another is a hole."""
        polygons = (shapely.Polygon(ring).buffer(0) for ring in rings)
        return cls(reduce(shapely.symmetric_difference, polygons, shapely.Polygon()))

    def rings(self) -> list[Array]:
        return [shapely.get_coordinates(ring) for ring in shapely.get_rings(self.shape.geoms)]

    def __bool__(self) -> bool:
        return not self.shape.is_empty

    def holds(self, points: Array) -> NDArray[np.bool_]:
        """For each of [..., 2] points."""
        return np.asarray(shapely.intersects_xy(self.shape, points[..., 0], points[..., 1]))

    def grown(self, metres: float) -> "Area":
        return Area(self.shape.buffer(metres, join_style="mitre")) if self else self

    def line_outside(self, rows: Array) -> list[Array]:
        """The stretches that lie outside, longest first, each with as many rows again. Rows begin with x and y."""
        known = arc_lengths(rows[:, :2])
        along = np.linspace(0, known[-1], 2 + int(known[-1] / _STEP_M))
        inside = self.holds(interpolated(along, known, rows[:, :2]))
        if not inside.any():
            return [rows]
        runs = np.flatnonzero(np.diff(np.concatenate([[True], inside, [True]]))).reshape(-1, 2)
        spans = sorted(along[runs - (0, 1)].tolist(), key=lambda span: span[0] - span[1])
        return [interpolated(np.linspace(a, b, len(rows)), known, rows) for a, b in spans if b - a >= _SHORTEST_M]

    def outline_outside(self, rows: Array) -> list[Array]:
        """The same for the outline of a convex surface, which stays closed. Only the largest part is kept."""
        surface = shapely.LineString(rows[:, :2]).convex_hull
        if not self.shape.intersects(surface):
            return [rows]
        left = Area(surface.difference(self.shape))
        if not left:
            return []
        ring = shapely.get_coordinates(max(left.shape.geoms, key=lambda part: part.area).exterior)
        known = arc_lengths(ring)
        points = interpolated(np.linspace(0, known[-1], len(rows)), known, ring)
        nearest = np.linalg.norm(points[:, None] - rows[:, :2], axis=2).argmin(axis=1)
        return [np.column_stack([points, rows[nearest, 2:]])]


NOWHERE = Area()
