"""What was driven, as guides that run the way in which the vehicle faced."""

from collections.abc import Iterator

import numpy as np

from mambamap_ros.geometry.polylines import arc_lengths, as_complex
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.lanes.cuts import Guide
from mambamap_ros.mapper.lanes.side_roads import guide_along

STEP_M = 1.0
_LEAD_M = 2.0
_LONGEST_MANOEUVRE_M = 10.0


def driven_guides(path: Array) -> Iterator[Guide]:
    """`path` is [n, 4]: x, y, z and yaw. Each guide is a little longer than its stretch, at both ends."""
    points, headings = as_complex(path[:, :2]), np.exp(1j * path[:, 3])
    for rows in (*_reversed(path), _forwards(points.tolist(), headings.tolist())):
        first, last = rows[0], rows[-1]
        leads = points[first] - _LEAD_M * headings[first], points[last] + _LEAD_M * headings[last]
        yield guide_along(np.concatenate([leads[:1], points[rows], leads[1:]]), STEP_M, path[[first, *rows, last], 2])


def _forwards(points: list[complex], headings: list[complex]) -> list[int]:
    """Reversing takes back what was driven, so that a manoeuvre leaves no lane."""
    kept: list[int] = []
    for row, (point, heading) in enumerate(zip(points, headings, strict=True)):
        while kept and ((point - points[kept[-1]]) / heading).real <= 0 and (headings[kept[-1]] / heading).real >= 0:
            kept.pop()
        kept.append(row)
    return kept


def _reversed(path: Array) -> Iterator[list[int]]:
    """Each stretch in reverse that is too long for a manoeuvre, from its end to its start."""
    backwards = (np.diff(as_complex(path[:, :2])) * np.exp(-1j * path[1:, 3])).real < 0
    for first, last in np.flatnonzero(np.diff(np.pad(backwards, 1))).reshape(-1, 2).tolist():
        if arc_lengths(path[first : last + 1, :2])[-1] > _LONGEST_MANOEUVRE_M:
            yield list(range(last, first - 1, -1))
