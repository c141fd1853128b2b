"""All lanes along one guide, as strips between a right and a left bound at each station."""

from bisect import insort
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy.linalg.lapack import zpbsv

from mambamap_ros.geometry.polylines import Points
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.lanes.cuts import NO_SEGMENT, Guide, Hit, cut, reach_of
from mambamap_ros.mapper.lanes.following import Role, Start, Step, around, follow
from mambamap_ros.mapper.lanes.lines import KERB, VIRTUAL, Lines
from mambamap_ros.mapper.lanes.starts import other_starts

SHORTEST_M = 6.0
_SHORTEST_UNPAINTED_M = 16.0
_LONGEST_GAP_M, _LONGEST_TAPER_M = 36.0, 20.0
_STRAIGHT_COSINE = 0.94
_ON_LINE_M = 0.7
_MARGINS_M = (1.6, 1.6, 1.6, 1.0, 1.2)
"""By kind: a line this little beyond a lane's width is still its side."""
_WEIGHTS = np.array([0.05, 0.5, 1.0])
"""Of a centre that no side, one or both have placed."""
_MOST_CACHED = 100
_EARLIER_WEIGHT, _EARLIER_M = 0.2, 1.0
_STIFFNESS_M4, _STIFFNESS_M6 = 1.5, 30.0


@dataclass(eq=False)
class Strip:
    first: int
    """Its first station."""
    centre: Points
    offsets: Array
    widths: Array
    support: list[float]
    """At each station, the score of the lines that the lane runs with."""
    right: list[Hit] = field(default_factory=list)
    left: list[Hit] = field(default_factory=list)
    comes_from: "Strip | None" = None
    runs_into: "Strip | None" = None

    @property
    def stations(self) -> slice:
        return slice(self.first, self.first + len(self.centre))

    def part(self, start: int, end: int) -> "Strip":
        """Of one that has no bounds yet."""
        some = slice(start, end)
        return Strip(self.first + start, self.centre[some], self.offsets[some], self.widths[some], self.support[some])


class Road:
    def __init__(self, lines: Lines, guide: Guide) -> None:
        self.guide, self.reach = guide, reach_of(guide)
        self.cuts = cut(lines, guide, self.reach)
        self._limits = self.reach.T.tolist()
        self.strips: list[Strip] = []
        self._taken: list[list[tuple[float, float, Strip]]] = [[] for _ in self.cuts]

    def strips_at(self, station: int) -> list[Strip]:
        return [strip for *_, strip in self._taken[station]]

    def strip_at(self, station: int, offset: float) -> Strip | None:
        for right, left, strip in self._taken[station]:
            if right < offset < left:
                return strip
        return None

    def trace_own(self, start: Start, role: Role, earlier: Points | None = None) -> Strip:
        """`earlier` is its centre in the last frame, which steadies it."""
        back, onwards = (list(follow(self.cuts, self.guide.step, start, way, role)) for way in (-1, 1))
        steps = back[:0:-1] + (onwards or [(*start[1:], 0, 0.0)])
        return self._strip(start.station - len(back[1:]), steps, earlier)

    def add_others(self, is_new: Callable[[int], bool] = lambda segment: True) -> None:
        """Each lane that is not there yet and has a new segment as a side."""
        for station in range(0, len(self.cuts), max(1, round(4 / self.guide.step))):
            tried: set[Start] = set()
            while start := next(self._untried(station, tried, is_new), None):
                tried.add(start)
                (back, source), (onwards, target) = self._follow_other(start, -1), self._follow_other(start, 1)
                steps = back[:0:-1] + onwards
                # Without a divider it could be the mouth of a drive, or a bay.
                painted = min(hit[2] for hit in around(self.cuts[station], start.centre)) < KERB
                metres = sum(step[2] == 2 for step in steps) * self.guide.step
                if onwards and metres >= (SHORTEST_M if painted else _SHORTEST_UNPAINTED_M):
                    strip = self.add(self._strip(station - len(back[1:]), steps))
                    strip.comes_from, strip.runs_into = source, target

    def _untried(self, station: int, tried: set[Start], is_new: Callable[[int], bool]) -> Iterator[Start]:
        for start, right, left in other_starts(self.cuts[station], station):
            if not self.strip_at(station, start[1]) and start not in tried and (is_new(right[3]) or is_new(left[3])):
                yield start

    def _follow_other(self, start: Start, way: int) -> tuple[list[Step], Strip | None]:
        """With the lane that it runs into. It crosses a junction only straight on, and only to lines beyond it."""
        steps: list[Step] = []
        sure, station, tangents = 0, start.station, self.guide.tangents
        for step in follow(self.cuts, self.guide.step, start, way, Role.OTHER):
            to_right, to_left = self._limits[station]
            if not step[1] / 2 - to_right < step[0] < to_left - step[1] / 2:
                return steps[:sure], None
            gap_m = (len(steps) - sure) * self.guide.step
            if other := self.strip_at(station, step[0]):
                return (steps, other) if gap_m <= SHORTEST_M else (steps[:sure], None)
            if gap_m and (
                gap_m > _LONGEST_GAP_M
                or (tangents[station] / tangents[start.station + way * sure]).real < _STRAIGHT_COSINE
            ):
                return steps[:sure], None
            steps.append(step)
            right, left = around(self.cuts[station], step[0])
            on_divider = any(
                hit[2] < KERB and abs(hit[0] - step[0]) < step[1] / 2 + _ON_LINE_M for hit in (right, left)
            )
            if step[2] and (on_divider or (step[2] == 2 and KERB in (right[2], left[2]))):
                sure = len(steps)
            station += way
        squeezed_out = steps and 0 <= station < len(self.cuts)
        if squeezed_out and (len(steps) - sure) * self.guide.step <= _LONGEST_TAPER_M:
            centre, width = steps[-1][:2]
            for hit, beyond in zip(around(self.cuts[station - way], centre), (-width, width), strict=True):
                if hit[2] == VIRTUAL and (other := self.strip_at(station, centre + beyond)):
                    return steps, other
        return steps[:sure], None

    def _strip(self, first: int, steps: list[Step], earlier: Points | None = None) -> Strip:
        stations = slice(first, first + len(steps))
        offsets, widths, sides, support = np.array(steps).T
        guide = self.guide
        weights = _WEIGHTS[sides.astype(np.intp)]
        if earlier is not None:
            towards = earlier - guide.place(stations, offsets)[:, None]
            nearest = towards[np.arange(len(steps)), abs(towards).argmin(axis=1)] / guide.tangents[stations]
            pull = _EARLIER_WEIGHT * (abs(nearest.real) < guide.step / 2 + 0.1) * (abs(nearest.imag) < _EARLIER_M)
            offsets, weights = offsets + nearest.imag * pull / (weights + pull), weights + pull
        smooth = smoothed(guide.place(stations, offsets), weights, guide.step)
        offsets = ((smooth - guide.points[stations]) / guide.tangents[stations]).imag
        return Strip(first, guide.place(stations, offsets), offsets, widths, support.tolist())

    def add(self, strip: Strip) -> Strip:
        """Gives it its bounds, and keeps later lanes off it."""
        stations, halves = strip.stations, (strip.widths / 2).tolist()
        for hits, taken, centre, half in zip(
            self.cuts[stations], self._taken[stations], strip.offsets.tolist(), halves, strict=True
        ):
            right, left = around(hits, centre)
            # A virtual bound is a line for the lanes that come later, so that neighbours share it.
            if not 0.4 * half < centre - right[0] < half + _MARGINS_M[right[2]]:
                right = (centre - half, _slope(left, right), VIRTUAL, NO_SEGMENT, 0.0)
                insort(hits, right)
            if not 0.4 * half < left[0] - centre < half + _MARGINS_M[left[2]]:
                left = (centre + half, _slope(right, left), VIRTUAL, NO_SEGMENT, 0.0)
                insort(hits, left)
            strip.right.append(right)
            strip.left.append(left)
            taken.append((right[0], left[0], strip))
        self.strips.append(strip)
        return strip


def _slope(opposite: Hit, beyond: Hit) -> float:
    return min(opposite[1], beyond[1], key=abs) if min(abs(opposite[1]), abs(beyond[1])) < 0.2 else 0.0


def smoothed(points: Points, weights: Array, step: float) -> Points:
    """Least squares, with a cost on curvature and on its change."""
    if len(points) < 4:
        return points
    bands = (_usual_stiffness if len(points) < _MOST_CACHED else _stiffness)(len(points), step).copy()
    bands[0] += weights
    return np.asarray(zpbsv(bands, weights * (points - points[0]), lower=1)[1] + points[0])


def _stiffness(count: int, step: float) -> Points:
    """The diagonal and the three below it."""
    bands = np.zeros((4, count), complex)
    for kernel, weight in (((1, -2, 1), _STIFFNESS_M4 / step**4), ((1, -3, 3, -1), _STIFFNESS_M6 / step**6)):
        for column, a in enumerate(kernel):
            for below, b in enumerate(kernel[column:]):
                bands[below, column : count - len(kernel) + 1 + column] += weight * a * b
    return bands


_usual_stiffness = cache(_stiffness)
