"""A first guess at the course of the vehicle's road: arcs that run with the lines and keep off the boundaries."""

from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from mambamap_ros.geometry.polylines import MapRange, Points
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.lanes.lines import KERB, Lines

STEP_M = 2.0
_CELL_M = 0.5
_ARC_M, _LOOK_M = 6.0, 9.0
_SAMPLE_M = 1.5
_FIRST_CURVATURES = (0.008, 0.022, 0.045, 0.075, 0.12, 0.18)
_SECOND_CURVATURES = (0.015, 0.045, 0.09, 0.15)
_HEADINGS = np.array([-0.24, -0.09, 0, 0.09, 0.24])
_BLUR_M = 1.8
_CLEARANCE_M = 1.25
_MOST_ASKEW = 0.35

# A sample between two lines costs about the sine of its angle to them. These are for each radian, or unit of curvature.
_HEADING_COST, _BEND_COST, _CHANGE_COST, _OWN_CURVATURE_COST = 3.0, 3.0, 2.0, 9.0
_KERB_COST, _OFF_ROAD_COST, _KERB_WEIGHT, _TOLL_KEPT = 1.5, 1.0, 0.6, 0.9
_FORK_MARGIN, _FORK_TURN = 0.7, 0.5


def _along_arcs(first: Array, second: Array, metres: Array) -> tuple[Points, Points]:
    """Points and directions [arcs, metres], from the origin along x."""
    near, far = np.minimum(metres, _ARC_M), np.maximum(metres - _ARC_M, 0)
    turn, further = first[:, None] * near, second[:, None] * far
    points = near * np.sinc(turn / 2 / np.pi) * np.exp(0.5j * turn)
    points = points + far * np.sinc(further / 2 / np.pi) * np.exp(1j * (turn + further / 2))
    return points, np.exp(1j * (turn + further))


_FIRST, _SECOND = np.array(
    list(product(*([0, *each, *np.negative(each)] for each in (_FIRST_CURVATURES, _SECOND_CURVATURES))))
).T
_SAMPLES, _DIRECTIONS = _along_arcs(_FIRST, _SECOND, np.arange(_SAMPLE_M, _ARC_M + _LOOK_M + 0.1, _SAMPLE_M))
_CELLS, _UNDOUBLE = (each.T[:, None].astype(np.complex64, order="C") for each in (_SAMPLES / _CELL_M, _DIRECTIONS**-2))
"""[samples, 1, pairs of arcs]"""
_STATIONS, _TANGENTS = _along_arcs(_FIRST, _SECOND, np.arange(STEP_M, _ARC_M + 0.1, STEP_M))
_SHAPE_COSTS = _BEND_COST * (abs(_FIRST) + abs(_SECOND)) + _CHANGE_COST * abs(_FIRST - _SECOND)
_TURNS = _FIRST * _ARC_M + _SECOND * _LOOK_M
_LEFT, _RIGHT = (_TURNS > _FORK_TURN).nonzero()[0], (_TURNS < -_FORK_TURN).nonzero()[0]


def find_guide(
    lines: Lines, map_range: MapRange, curvature: float, road: NDArray[np.uint8] | None
) -> tuple[Points, Points, int]:
    """Points `STEP_M` apart, from back to front, their directions, and the index of the one at the vehicle.

    `curvature` is that of the vehicle's own motion. The best pair of arcs is chosen, its first is kept, and so on.
    """
    ground, both_ways = _Ground(lines, map_range, road), np.array([1, -1])
    starts = (np.exp(1j * _HEADINGS)[:, None] * both_ways).ravel()
    costs = ground.costs(0 * starts, starts).reshape(len(_HEADINGS), 2, -1)
    costs += _OWN_CURVATURE_COST * abs(_FIRST - curvature * both_ways[:, None])
    chosen = (costs.min(axis=2).sum(axis=1) + _HEADING_COST * abs(_HEADINGS)).argmin()
    costs, places, directions = costs[chosen], np.zeros(2, complex), starts.reshape(-1, 2)[chosen]

    points, tangents = [places[:, None]], [directions[:, None]]
    for remaining in reversed(range(int(np.ceil(map_range[0] / 2 / _ARC_M)))):
        best = costs.argmin(axis=1)
        for way, own in enumerate(costs):
            if abs(_TURNS[best[way]]) > _FORK_TURN and abs(own[_LEFT].min() - own[_RIGHT].min()) < _FORK_MARGIN:
                best[way] = 0  # Either turn would do, as at a T-junction, and the choice is the planner's.
        points.append(places[:, None] + directions[:, None] * _STATIONS[best])
        tangents.append(directions[:, None] * _TANGENTS[best])
        places, directions = points[-1][:, -1], tangents[-1][:, -1]
        if remaining:
            costs = ground.costs(places, directions) + _CHANGE_COST * abs(_FIRST - _FIRST[best, None])
    (ahead, behind), (onwards, backwards) = np.concatenate(points, axis=1), np.concatenate(tangents, axis=1)
    front, back = (_count_in_range(each, map_range) for each in (ahead, behind))
    behind, backwards = behind[1:back][::-1], -backwards[1:back][::-1]
    return np.concatenate([behind, ahead[:front]]), np.concatenate([backwards, onwards[:front]]), back - 1


def _count_in_range(points: Points, map_range: MapRange) -> int:
    outside = (abs(points.real) > map_range[0] / 2 - 0.5) | (abs(points.imag) > map_range[1] / 2 - 0.5)
    return int(outside.argmax()) or len(points)


class _Ground:
    """For each cell, which way the lines around it run, how sure that is, and what it costs to be there."""

    def __init__(self, lines: Lines, map_range: MapRange, road: NDArray[np.uint8] | None) -> None:
        self._columns, self._rows = columns, rows = [2 * int(side / 2 / _CELL_M) for side in map_range]
        self._middle = complex(columns / 2, rows / 2)
        lengths = abs(lines.steps)
        ends = lengths.cumsum()
        along = np.arange(0, ends[-1], _CELL_M)
        segments = ends.searchsorted(along)
        units = lines.steps / lengths
        dots = (lines.starts + lines.steps)[segments] - units[segments] * (ends[segments] - along)
        cells, is_kerb = self._cells(dots / _CELL_M + self._middle), lines.kinds == KERB

        # Twice the angle, since a line runs both ways.
        flow = np.zeros(rows * columns, np.complex64)
        flow[cells] = (units**2 * np.sqrt(lines.scores) * np.where(is_kerb, _KERB_WEIGHT, 1))[segments]
        sigma = _BLUR_M / _CELL_M
        coarse = cv2.resize(flow.view(np.float32).reshape(rows, columns, 2), None, None, 0.5, 0.5, cv2.INTER_AREA)
        coarse = cv2.GaussianBlur(coarse * np.float32(2 * sigma), (9, 9), sigma / 2)
        self._flow = cv2.resize(coarse, (columns, rows)).view(np.complex64).ravel()

        free = np.ones(rows * columns, np.uint8)
        free[cells[is_kerb[segments]]] = 0
        distance = cv2.distanceTransform(free.reshape(rows, columns), cv2.DIST_L2, 3)
        toll = _KERB_COST * np.maximum(1 - distance * (_CELL_M / _CLEARANCE_M), 0)
        if road is not None:
            toll += np.float32(_OFF_ROAD_COST / 100) * cv2.resize(100 - road[::-1], (columns, rows))
        self._toll, self._strength = toll.ravel(), abs(self._flow)

    def _cells(self, points: Points) -> NDArray[np.intp]:
        columns = np.minimum(np.maximum(points.real, 0), self._columns - 1).astype(np.intp)
        rows = np.minimum(np.maximum(points.imag, 0), self._rows - 1).astype(np.intp)
        return np.asarray(rows * self._columns + columns)

    def costs(self, places: Points, directions: Points) -> Array:
        """[starts, pairs of arcs]"""
        turns = directions.astype(np.complex64)[:, None]
        cells = self._cells((places / _CELL_M + self._middle).astype(np.complex64)[:, None] + turns * _CELLS)
        strength = self._strength.take(cells)
        agreement = (self._flow.take(cells) * _UNDOUBLE * turns.conj() ** 2).real
        askew = np.sqrt(abs(strength - agreement) * strength / 2)  # The strength times the sine of the angle.
        tolls = self._toll.take(cells)
        for sample in range(1, len(tolls)):  # All that follows a boundary is off the road.
            np.maximum(tolls[sample], tolls[sample - 1] * _TOLL_KEPT, out=tolls[sample])
        return np.asarray((np.minimum(askew, _MOST_ASKEW * strength) + tolls).sum(axis=0) + _SHAPE_COSTS)
