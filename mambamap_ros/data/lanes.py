"""Lanes and stop lines. A distance along a lane counts from its point nearest to the vehicle, negative before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from mambamap_ros.geometry.polylines import arc_lengths, distance_along, interpolated
from mambamap_ros.geometry.poses import Array


class SideKind(str, Enum):
    """Only `DASHED` says that a side may be crossed."""

    UNKNOWN = "unknown"
    """A divider whose marking is not known."""
    SOLID = "solid"
    DASHED = "dashed"
    KERB = "kerb"
    VIRTUAL = "virtual"
    """No line was found there."""


class Direction(str, Enum):
    UNKNOWN = "unknown"
    FORWARD = "forward"
    """Traffic goes the way that the centre line does."""


@dataclass(frozen=True)
class Side:
    """A stretch of a lane's left or right side."""

    start: float
    end: float
    kind: SideKind
    element: int | None = None
    """The id of the `MapElement` that it lies on, unless that scores too low to be in the map."""
    neighbour: int | None = None
    """The id of the lane beyond it."""


@dataclass(frozen=True)
class Crossed:
    """A stop line or a crossing on a lane: its id, and where the centre line enters and leaves it."""

    id: int
    start: float
    end: float


@dataclass(frozen=True, eq=False)
class StopLine:
    id: int
    score: float
    points: Array
    """[2, 2] metres: its ends."""


@dataclass(frozen=True, eq=False)
class Lane:
    id: int
    ego: bool
    centre: Array
    """[n, 2] metres, in the direction of travel where that is known."""
    widths: Array
    """[n] metres."""
    confidence: float
    direction: Direction = Direction.UNKNOWN
    left: Sequence[Side] = ()
    """From the lane's start to its end, without gaps."""
    right: Sequence[Side] = ()
    successors: Sequence[int] = ()
    """The lanes that branch off this one, and the one that it runs into at its end."""
    stop_lines: Sequence[Crossed] = ()
    crossings: Sequence[Crossed] = ()

    def sides_at(self, distance: float = 0.0) -> tuple[Side, Side]:
        """Left and right. Beyond an end of the lane, they are those of that end."""
        left, right = (next((s for s in sides if distance < s.end), sides[-1]) for sides in (self.left, self.right))
        return left, right

    def ahead(self, spacing: float = 0.5) -> Array:
        """The centre line from beside the vehicle onwards, with a point every `spacing` metres."""
        centre = _rounded(_rounded(self.centre))
        along = arc_lengths(centre)
        wanted = np.arange(distance_along(centre, np.zeros(2)), along[-1] + 1e-6, spacing)
        return interpolated(wanted, along, centre)


def _rounded(line: Array) -> Array:
    """With each corner cut off, so that a controller meets no kink."""
    quarters = np.stack([0.75 * line[:-1] + 0.25 * line[1:], 0.25 * line[:-1] + 0.75 * line[1:]], axis=1)
    return np.concatenate([line[:1], quarters.reshape(-1, 2), line[-1:]])
