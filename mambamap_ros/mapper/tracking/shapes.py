"""Makes lines fit for a planner: none crosses itself or has a double, and a crossing is a polygon."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from mambamap_ros.data.local_map import Label, MapElement
from mambamap_ros.geometry.polylines import arc_lengths, distances_to_lines, resample_all
from mambamap_ros.geometry.poses import Array

_SHORTEST_M = 0.1
_SMALLEST_M2 = 0.5
_CLEARANCE_M = 0.002  # Files keep millimetres, and rounding must not make a line touch itself.
_DOUBLE_M, _DOUBLE_SHARE = 0.5, 0.6
_SAMPLES = 10


def valid_shapes(lines: Sequence[MapElement]) -> list[MapElement]:
    """Takes and gives lines best first, all with one number of points."""
    mended = (_mended(line) for line in lines)
    return _without_doubles([line for line in mended if line is not None])


def _mended(line: MapElement) -> MapElement | None:
    """None for a speck."""
    is_crossing = line.label is Label.CROSSING
    rows = np.hstack([line.points, line.sigma.reshape(len(line.points), -1)])
    if is_crossing and not line.closed:
        # Closing takes one more point, so the one that matters least makes room.
        before, after = np.roll(line.points, 1, axis=0) - line.points, np.roll(line.points, -1, axis=0) - line.points
        rows = np.delete(rows, abs(before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0]).argmin(), axis=0)
        rows = np.vstack([rows, rows[:1]])
    rows = _untangled(rows)
    if is_crossing and (len(rows) < 4 or shapely.Polygon(rows[:, :2]).area < _SMALLEST_M2):
        return None
    if arc_lengths(rows[:, :2])[-1] < _SHORTEST_M:
        return None
    while len(rows) < len(line.points):
        longest = np.diff(arc_lengths(rows[:, :2])).argmax()
        rows = np.insert(rows, longest + 1, rows[longest : longest + 2].mean(axis=0), axis=0)
    return replace(line, points=rows[:, :2], sigma=rows[:, 2:].reshape(-1, 2))


def _untangled(rows: Array) -> Array:
    """[n, 2 or more]. The stretch between two segments that cross is turned round, which keeps every point in place.

    That shortens the line, so it comes to an end. Where segments only touch, a point is dropped.
    """
    while len(rows) > 2 and (pair := _meeting_segments(rows[:, :2])):
        first, second = pair
        turned = np.vstack([rows[: first + 1], rows[second:first:-1], rows[second + 1 :]])
        shorter = arc_lengths(turned[:, :2])[-1] < arc_lengths(rows[:, :2])[-1] - _CLEARANCE_M
        rows = turned if shorter else np.delete(rows, second, axis=0)
    return rows


def _meeting_segments(points: Array) -> tuple[int, int] | None:
    whole = shapely.LineString(points)
    if whole.is_simple and whole.minimum_clearance > _CLEARANCE_M:
        return None
    segments = shapely.linestrings(np.stack([points[:-1], points[1:]], axis=1))
    near = np.triu(shapely.dwithin(segments[:, None], segments, _CLEARANCE_M), 2)
    near[0, -1] &= not whole.is_closed
    if near.any():
        return divmod(int(near.argmax()), len(near))
    # What is left is a spike at an end, where a segment runs back along its neighbour.
    at_start = min(shapely.distance(shapely.points(points[[0, 2]]), segments[[1, 0]])) <= _CLEARANCE_M
    return (0, 1) if at_start else (len(near) - 2, len(near) - 1)


def _without_doubles(lines: list[MapElement]) -> list[MapElement]:
    """A double lies mostly beside a better line of its class."""
    if len(lines) < 2:
        return lines
    points, labels = np.array([line.points for line in lines]), np.array([line.label.value for line in lines])
    boxes_meet = (points.min(axis=1)[:, None] < points.max(axis=1) + _DOUBLE_M).all(axis=2)
    worse, better = np.tril(boxes_meet & boxes_meet.T & (labels[:, None] == labels), -1).nonzero()
    samples = resample_all(points, 2 * _SAMPLES + 1)[worse, 1::2]
    beside = (distances_to_lines(samples, points[better]) < _DOUBLE_M).mean(axis=1) >= _DOUBLE_SHARE
    dropped: set[int] = set()
    for one, other in zip(worse[beside].tolist(), better[beside].tolist(), strict=True):
        if other not in dropped:
            dropped.add(one)
    return [line for index, line in enumerate(lines) if index not in dropped]
