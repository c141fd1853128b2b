"""Dividers and boundaries as one table of segments. Points are complex: x + iy."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from mambamap_ros.data.lanes import SideKind
from mambamap_ros.data.local_map import Label, MapElement, Marking
from mambamap_ros.geometry.polylines import Points, as_complex, as_pairs
from mambamap_ros.geometry.poses import Array

KINDS = (SideKind.DASHED, SideKind.UNKNOWN, SideKind.SOLID, SideKind.KERB, SideKind.VIRTUAL)
DASHED, UNKNOWN, SOLID, KERB, VIRTUAL = range(5)
"""Indices into `KINDS`. Of two real lines, the greater forbids more."""

_OF_MARKING = {Marking.DASHED: DASHED, Marking.UNKNOWN: UNKNOWN, Marking.SOLID: SOLID}
_FEW_SEGMENTS = 1000


class Lines:
    def __init__(self, elements: Sequence[MapElement], heights: Sequence[Array] | None = None) -> None:
        """`heights` has one for each point of each element."""
        rows = [row for row, element in enumerate(elements) if element.label is not Label.CROSSING]
        self.elements = [elements[row] for row in rows]
        points = as_complex(np.concatenate([np.empty((0, 2)), *(line.points for line in self.elements)]))
        owners = np.arange(len(rows)).repeat([len(line.points) for line in self.elements])
        kinds = np.array([kind for line in self.elements for kind in kinds_of(line)], np.intp)
        first = ((owners[1:] == owners[:-1]) & (points[1:] != points[:-1])).nonzero()[0]
        self.starts, self.steps = points[first], points[first + 1] - points[first]
        self.owners, self.kinds = owners[first], np.maximum(kinds[first], kinds[first + 1])
        self.scores = np.array([line.score for line in self.elements])[self.owners]
        self.heights = None if heights is None else np.concatenate([[], *(heights[row] for row in rows)])[first]

    def near(self, points: Points, radius: float) -> NDArray[np.intp]:
        """At least the segments within `radius` of any of the points."""
        if len(self.starts) <= _FEW_SEGMENTS:
            return np.arange(len(self.starts))
        tree, longest = self._index
        middle = points.mean()
        reach = abs(points - middle).max() + radius + longest
        return np.array(tree.query_ball_point([middle.real, middle.imag], reach, return_sorted=True), np.intp)

    @cached_property
    def _index(self) -> tuple[cKDTree, float]:
        return cKDTree(as_pairs(self.starts)), float(abs(self.steps).max())


def kinds_of(line: MapElement) -> list[int]:
    """For each point."""
    if line.label is Label.BOUNDARY:
        return [KERB] * len(line.points)
    return [_OF_MARKING[marking] for marking in line.markings] or [_OF_MARKING[line.marking]] * len(line.points)


def meetings(path: Points, starts: Points, steps: Points) -> tuple[Array, NDArray[np.intp]]:
    """Where a path crosses segments, in its order: how far along it, counted in points, and which segments."""
    sides = ((path[:, None] - starts) * steps.conj()).imag
    rows, segments = ((sides[:-1] < 0) != (sides[1:] < 0)).nonzero()
    before = sides[rows, segments]
    shares = before / (before - sides[rows + 1, segments])
    on_segment = ((path[rows] + shares * (path[rows + 1] - path[rows]) - starts[segments]) / steps[segments]).real
    met = (abs(on_segment - 0.5) <= 0.5).nonzero()[0]
    places = (rows + shares)[met]
    order = places.argsort()
    return places[order], segments[met[order]]
