"""One lane, followed from cut to cut. It holds its width and runs with the lines beside it, where there are any."""

from bisect import bisect
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from mambamap_ros.mapper.lanes.cuts import NO_SEGMENT, Hit
from mambamap_ros.mapper.lanes.lines import KERB, VIRTUAL

USUAL_WIDTH_M = 3.5
NARROWEST_M, WIDEST_M, WIDEST_AT_KERB_M = 2.4, 4.8, 4.2
_WIDTH_SLACK_M = 0.3
PARALLEL = 0.1
_SQUEEZED_M = 2.0
_WITH_THE_LANE = 0.13
_STEERING_M = 13.0
_ON_SIDE_M = 0.5
_UNDER_M = 0.9
_OFF_PATH_M = 1.1
_FADING_M = 4.0

NONE_RIGHT: Hit = (-99.0, 9.0, VIRTUAL, NO_SEGMENT, 0.0)
NONE_LEFT: Hit = (99.0, -9.0, VIRTUAL, NO_SEGMENT, 0.0)


class Role(Enum):
    OTHER = "other"
    EGO = "ego"
    DRIVEN = "driven"
    """The guide is the path that was driven, and the lane stays with it to its end."""


class Start(NamedTuple):
    station: int
    centre: float
    width: float


Step = tuple[float, float, int, float]
"""The centre, the width, how many sides placed it (0 to 2), and the score of the lines that steered it."""


def around(hits: list[Hit], offset: float) -> tuple[Hit, Hit]:
    """The nearest on the right and on the left."""
    index = bisect(hits, (offset,))
    return hits[index - 1] if index else NONE_RIGHT, hits[index] if index < len(hits) else NONE_LEFT


def follow(cuts: list[list[Hit]], step: float, start: Start, way: int, role: Role) -> Iterator[Step]:
    """From the start's own station onwards (`way` 1) or backwards (-1), until the lane is squeezed out."""
    station, centre, width = start
    slope, unplaced_m, blind_m, stride, kept = 0.0, 0.0, 0.0, 0.0, max(0.0, 1 - step / _FADING_M)
    while 0 <= station < len(cuts):
        hits, before = cuts[station], slope
        expected = centre + slope * stride
        right, left = around(hits, expected)
        if left[0] - right[0] < NARROWEST_M or left[0] - expected < _UNDER_M or expected - right[0] < _UNDER_M:
            room = _room(hits, expected, right, left, unplaced_m > 0 or not stride, role)
            if room is None and role is not Role.DRIVEN:
                return
            right, left = room or (NONE_RIGHT, NONE_LEFT)

        gap, parallel = left[0] - right[0], abs(left[1] - right[1]) < PARALLEL
        pull_right = _pull(right, expected, slope * kept, parallel)
        pull_left = _pull(left, expected, slope * kept, parallel)
        if pull_left and pull_right and not parallel:
            pull_left, pull_right = (pull_left, 0.0) if pull_left > pull_right else (0.0, pull_right)
        pull = pull_left + pull_right
        slope = (pull_left * left[1] + pull_right * right[1]) / pull if pull else slope * kept
        centre += (slope + before) / 2 * stride

        sides, slack = 0, _ON_SIDE_M + 0.05 * unplaced_m
        if parallel:
            count = max(1, round(gap / width))
            share = gap / count
            middle = right[0] + share * (min(max((centre - right[0]) // share, 0), count - 1) + 0.5)
            if abs(share - width) < _WIDTH_SLACK_M and abs(middle - centre) < (
                slack if count == 1 else _WIDTH_SLACK_M + 0.05 * blind_m
            ):
                centre, width, sides = middle, share, 2
            elif gap < (WIDEST_M if max(left[2], right[2]) < KERB else WIDEST_AT_KERB_M):
                centre, width, sides = (left[0] + right[0]) / 2, gap, 2
        if not sides:
            out_left, out_right = left[0] - centre - width / 2, centre - width / 2 - right[0]
            if pull_left >= pull_right and pull_left and out_left < slack:
                centre, sides = centre + out_left, 1
            elif pull_right and out_right < slack:
                centre, sides = centre - out_right, 1
            if gap < width + _ON_SIDE_M and not sides:
                centre, sides = (left[0] + right[0]) / 2, 1
            half = min(width, gap) / 2
            centre = min(max(centre, right[0] + half), left[0] - half)
            width = 2 * half
        if role is Role.DRIVEN and (abs(centre) > _OFF_PATH_M or not sides):
            centre = min(max(centre, -_OFF_PATH_M), _OFF_PATH_M) * (1 - step / 8)
            width, slope, sides = width + (USUAL_WIDTH_M - width) * step / 20, 0.0, 0
        yield centre, width, sides, max(left[4] if pull_left else 0.0, right[4] if pull_right else 0.0)
        unplaced_m = 0.0 if sides else unplaced_m + step
        blind_m = 0.0 if sides or (pull_left and pull_right) else blind_m + step
        station, stride = station + way, way * step


def _pull(hit: Hit, centre: float, slope: float, parallel: bool) -> float:
    """How much a line says of the lane's heading. A kerb that turns away, into a side street or a bay, says nothing."""
    askew, distance = abs(hit[1] - slope), abs(hit[0] - centre)
    if distance > _STEERING_M or askew > _WITH_THE_LANE * (3 if parallel else 1 if hit[2] >= KERB else 1.6):
        return 0.0
    return (1.0 if hit[2] >= KERB else 2.5) / ((0.04 + askew) * (1 + distance))


def _room(hits: list[Hit], centre: float, right: Hit, left: Hit, arriving: bool, role: Role) -> tuple[Hit, Hit] | None:
    """For a lane that has a line in its way: the sides between which it goes on, if any."""
    if left[0] - right[0] >= NARROWEST_M:
        return right, left
    nearer = left if left[0] - centre < centre - right[0] else right
    if role is not Role.OTHER and nearer[2] < KERB and (arriving or abs(nearer[0] - centre) < _UNDER_M):
        return around([hit for hit in hits if hit is not nearer], centre)  # Too narrow for a lane, so not its side.
    return (right, left) if left[0] - right[0] >= _SQUEEZED_M else None
