"""Cuts across the road, at right angles to a guide, and where the lines meet each."""

from typing import NamedTuple

import numpy as np

from mambamap_ros.geometry.polylines import Points
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.lanes.lines import KERB, Lines

_REACH_M = 15.0
OTHER_LEVEL_M = 4.0
NO_SEGMENT = -1
_STEEPEST = 0.8
_ONE_LINE_M = 0.6
_AT_ONCE = 64


class Guide(NamedTuple):
    points: Points
    """Evenly spaced. Each is a station."""
    tangents: Points
    step: float
    heights: Array | None = None

    def place(self, stations: slice, offsets: Array) -> Points:
        return np.asarray(self.points[stations] + 1j * offsets * self.tangents[stations])


Hit = tuple[float, float, int, int, float]
"""Metres to the left of the guide, the slope against it, the line's kind, its segment and its score."""


def reach_of(guide: Guide) -> Array:
    """[2, stations]: how far each cut goes to the right and to the left. Cuts would cross at the centre of a bend."""
    bends = np.zeros(len(guide.points) + 3)
    bends[2:-2] = np.angle(guide.tangents[1:] / guide.tangents[:-1]) / (abs(np.diff(guide.points)) + 1e-6)
    inwards = bends * [[-1], [1]]
    inwards = np.maximum(inwards[:, 1:], inwards[:, :-1])
    return np.asarray(0.8 / np.maximum(inwards[:, 2:], inwards[:, :-2]).clip(min=0.8 / _REACH_M))


def cut(lines: Lines, guide: Guide, reach: Array) -> list[list[Hit]]:
    """At each station, from right to left. In plain numbers, since following a lane takes too small steps for NumPy."""
    cuts: list[list[Hit]] = []
    for first in range(0, len(guide.points), _AT_ONCE):
        some = slice(first, first + _AT_ONCE)
        cuts += _cut_some(lines, guide, some, reach[:, some])
    return cuts


def _cut_some(lines: Lines, guide: Guide, some: slice, reach: Array) -> list[list[Hit]]:
    points, turns = guide.points[some], guide.tangents[some].conj()
    near = lines.near(points, _REACH_M)
    starts, steps = (lines.starts[near] - points[:, None]) * turns[:, None], lines.steps[near] * turns[:, None]
    stations, columns = ((starts.real <= 1e-6) != (starts.real + steps.real <= 1e-6)).nonzero()
    starts, steps, segments = starts[stations, columns], steps[stations, columns], near[columns]
    slopes = steps.imag / steps.real
    offsets = starts.imag - starts.real * slopes
    usable = (abs(slopes) < _STEEPEST) & (-offsets < reach[0, stations]) & (offsets < reach[1, stations])
    if guide.heights is not None and lines.heights is not None:
        usable &= abs(lines.heights[segments] - guide.heights[some][stations]) < OTHER_LEVEL_M
    order = np.lexsort((offsets, stations))
    order = order[usable[order]]
    segments = segments[order]
    fields = (offsets[order], slopes[order], lines.kinds[segments], segments, lines.scores[segments])

    cuts: list[list[Hit]] = [[] for _ in range(len(points))]
    for station, hit in zip(
        stations[order].tolist(), zip(*(each.tolist() for each in fields), strict=True), strict=True
    ):
        hits = cuts[station]
        if hits and hit[0] - hits[-1][0] < _ONE_LINE_M and (hit[2] == KERB) == (hits[-1][2] == KERB):
            # A double line, or two readings of one: the surer gives the place, and the stricter the kind.
            offset, slope, _, segment, score = hit if hit[4] > hits[-1][4] else hits[-1]
            hits[-1] = offset, slope, max(hit[2], hits[-1][2]), segment, score
        else:
            hits.append(hit)
    return cuts
