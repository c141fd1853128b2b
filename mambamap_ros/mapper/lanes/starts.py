"""Where on a cut a lane lies, when its lines alone do not say."""

from collections.abc import Iterator
from itertools import pairwise

from mambamap_ros.mapper.lanes.cuts import Hit
from mambamap_ros.mapper.lanes.following import (
    NARROWEST_M,
    PARALLEL,
    USUAL_WIDTH_M,
    WIDEST_AT_KERB_M,
    WIDEST_M,
    Start,
    around,
)
from mambamap_ros.mapper.lanes.lines import KERB

_DRIVER_SIGMA_M = 0.3
_WIDEST_ALONE_M = 7.5
_WIDEST_UNMARKED_M = 15.0
_LEAST_GAP_M = (3.0, 2.7, NARROWEST_M)
"""By how many of its sides are dividers. A narrower one along a kerb is for parking."""
_SIDE_SIGMA_M = 0.2
_HUGGING_COST, _FREE_COST = 1.5, 7.0


def own_start(hits: list[Hit], station: int) -> Start:
    """Of the lane that the vehicle is in.

    A gap too wide for one lane may be several unmarked ones, or a lane beside parked cars. The vehicle is
    likely near the centre of the right reading.
    """
    right, left = around(hits, 0.0)
    gap = left[0] - right[0]
    if gap < NARROWEST_M:  # On a line, beside a cycle lane or a false line.
        nearer = left if left[0] < -right[0] else right
        right, left = around([hit for hit in hits if hit is not nearer or hit[2] == KERB], 0.0)
        gap = left[0] - right[0]
    parallel = abs(left[1] - right[1]) < 2 * PARALLEL
    if gap < WIDEST_AT_KERB_M or (gap < WIDEST_M and parallel and max(left[2], right[2]) < KERB):
        return Start(station, (left[0] + right[0]) / 2, gap)

    readings = [(_FREE_COST, 0.0, USUAL_WIDTH_M)]
    for count in range(1, int(gap / NARROWEST_M) + 1) if parallel and gap < _WIDEST_UNMARKED_M else ():
        width = gap / count
        if width < _WIDEST_ALONE_M:
            centre = right[0] + width * (-right[0] // width + 0.5)
            oddness = ((width - 3.8) / 1.6) ** 2 + (count > 2)
            readings.append((oddness + (centre / _DRIVER_SIGMA_M) ** 2, centre, width))
    for (offset, slope, kind, *_), way in ((left, -1), (right, 1)):
        if abs(slope) < 3 * PARALLEL:
            error, spread = -offset - way * USUAL_WIDTH_M / 2, _SIDE_SIGMA_M * (2 if kind == KERB else 1)
            variance = spread**2 + _DRIVER_SIGMA_M**2
            centre = -error * _DRIVER_SIGMA_M**2 / variance
            readings.append((_HUGGING_COST + (kind == KERB) + error**2 / variance, centre, 2 * abs(centre - offset)))
    return Start(station, *min(readings)[1:])


def other_starts(hits: list[Hit], station: int) -> Iterator[tuple[Start, Hit, Hit]]:
    """Of lanes between parallel lines, each with those lines. Ground between two kerbs may be a pavement."""
    for right, left in pairwise(hits):
        gap = left[0] - right[0]
        if (
            _LEAST_GAP_M[(right[2] < KERB) + (left[2] < KERB)] < gap < _WIDEST_UNMARKED_M
            and abs(left[1] - right[1]) < PARALLEL / 2
        ):
            if right[2] == left[2] == KERB or abs(left[1]) > 3 * PARALLEL:
                continue
            width = gap / max(1, int(gap / 3.0))
            from_left = right[2] == KERB or (left[2] != KERB and abs(left[0]) < abs(right[0]))
            yield Start(station, left[0] - width / 2 if from_left else right[0] + width / 2, width), right, left
