"""Lanes of roads that no guide ran along. Their dividers serve as guides."""

from collections.abc import Iterator, Sequence

import numpy as np

from mambamap_ros.geometry.polylines import Points
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.lanes.cuts import Guide
from mambamap_ros.mapper.lanes.lines import KERB, Lines
from mambamap_ros.mapper.lanes.strips import SHORTEST_M, Road, smoothed

_STEEPEST = 0.4


def side_roads(lines: Lines, roads: Sequence[Road], step: float, overlap_m: float = 0.0) -> Iterator[Road]:
    """For each stretch of divider that `roads` have left, longest first.

    With `overlap_m`, that is each divider that bounds no lane, and its guide reaches that far into the known lanes for
    the caller to join them. Without, a divider that a cut has met is left alone.
    """

    def strike_off(road: Road) -> None:
        hits = (bound for strip in road.strips for bound in (strip.left, strip.right)) if overlap_m else road.cuts
        is_new[[hit[3] for each in hits for hit in each if abs(hit[1]) < _STEEPEST]] = False

    is_new = np.append(lines.kinds < KERB, False)  # The last is for `NO_SEGMENT`.
    for road in roads:
        strike_off(road)
    lengths, rows = abs(lines.steps), is_new.nonzero()[0]
    if lengths[rows].sum() < SHORTEST_M:
        return
    ends = lengths.cumsum()
    firsts = np.append(0, ((np.diff(rows) > 1) | (np.diff(lines.owners[rows]) != 0)).nonzero()[0] + 1)
    metres, lasts = np.add.reduceat(lengths[rows], firsts), np.append(firsts[1:], len(rows))
    for index in np.argsort(-metres)[: (metres >= SHORTEST_M).sum()]:
        run = rows[firsts[index] : lasts[index]]
        if lengths[run] @ is_new[run] < max(SHORTEST_M, metres[index] / 2):
            continue
        if overlap_m:
            first, last = ends.searchsorted([ends[run[0]] - lengths[run[0]] - overlap_m, ends[run[-1]] + overlap_m])
            wider = np.arange(first, min(last + 1, len(ends)))
            run = wider[lines.owners[wider] == lines.owners[run[0]]]
        corners = np.append(lines.starts[run], lines.starts[run[-1]] + lines.steps[run[-1]])
        heights = None if lines.heights is None else lines.heights[np.append(run, run[-1])]
        road = Road(lines, guide_along(corners, step, heights))
        road.add_others(is_new.__getitem__)
        strike_off(road)
        yield road


def guide_along(corners: Points, step: float, heights: Array | None = None) -> Guide:
    """A smooth one, with stations about `step` metres apart."""
    along = np.append(0, abs(corners[1:] - corners[:-1]).cumsum())
    count = max(2, round(along[-1] / step) + 1)
    wanted = 0.05 + np.arange(count) * ((along[-1] - 0.1) / (count - 1))  # A cut at a line's very end might miss it.
    points = smoothed(np.interp(wanted, along, corners), np.full(count, 4.0), step)
    steps = np.append(points[1:], points[-1]) - np.append(points[0], points[:-1])
    tangents = np.exp(1j * np.angle(steps))
    return Guide(points, tangents, step, None if heights is None else np.interp(wanted, along, heights))
