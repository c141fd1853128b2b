"""The ego lane against the one that the true lines give, and against the path that was then driven."""

from collections import deque
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

import numpy as np
import shapely

from mambamap_ros.data.lanes import Lane, SideKind, StopLine
from mambamap_ros.data.local_map import LocalMap, MapElement
from mambamap_ros.geometry.area import NOWHERE
from mambamap_ros.geometry.polylines import arc_lengths
from mambamap_ros.geometry.poses import Array, invert, transform_points
from mambamap_ros.mapper.lanes.finder import LaneFinder

_AHEAD_M, _CENTRE_M = 15, 0.5
_DRIVEN_AHEAD_M, _DRIVEN_M = 10, 2.0
_STOP_LINES_AHEAD_M, _STOP_LINE_M = 25, 1.5
_SPACING_M = 0.5
_MOVED_M = 0.2


class Measure(Enum):
    """In lower case, the names are the keys of `eval --json`."""

    CENTRE = f"centre within {_CENTRE_M:g} m of the true one for {_AHEAD_M} m, outside junctions"
    DRIVEN_PATH = f"centre within {_DRIVEN_M:g} m of the path then driven for {_DRIVEN_AHEAD_M} m"
    NEIGHBOURS = "sides with a neighbour, or none, as is true"
    MARKINGS = "solid or dashed, as is true"
    SOLID_AS_DASHED = "solid lines taken for dashed"
    STOP_LINES = f"next stop line within {_STOP_LINE_M:g} m of the true one"


class Share(NamedTuple):
    hits: int
    of: int


def centre_error(lane: Lane | None, reference: Array, metres: float) -> float:
    """The furthest that the next `metres` of a lane's centre lie from a line. Infinite if there is not that much."""
    count = round(metres / _SPACING_M) + 1
    if lane is None or len(ahead := lane.ahead(_SPACING_M)[:count]) < count:
        return np.inf
    return float(shapely.distance(shapely.LineString(reference), shapely.points(ahead)).max())


def next_stop_line(lane: Lane | None) -> float | None:
    ahead = [line.start for line in lane.stop_lines if 0 < line.start < _STOP_LINES_AHEAD_M] if lane else []
    return min(ahead, default=None)


class LaneScorer:
    def __init__(self) -> None:
        self._shares: dict[Measure, Share] = {}
        self._true_lanes = LaneFinder()
        self._waiting: deque[tuple[Lane | None, Array, list[Array]]] = deque()
        """Frames whose next metres have not been driven yet: the ego lane, vehicle from world, and the path so far."""

    def start_scene(self) -> None:
        self._true_lanes.reset()
        self._waiting.clear()

    def add(self, predicted: LocalMap, truth: list[MapElement], stop_lines: list[Array] | None) -> None:
        """`stop_lines` is None where the dataset does not label them."""
        true_stops = [StopLine(0, 1.0, line[[0, -1]]) for line in stop_lines or ()]
        true_map = replace(predicted, elements=truth, stop_lines=true_stops, road=None, unseen=NOWHERE)
        ours, true = predicted.ego_lane, self._true_lanes.with_lanes(self._true_lanes.follow(true_map)).ego_lane
        if predicted.has_pose:
            self._add_driven(ours, predicted.ego_pose)
        if true is None:
            return
        if stop_lines is not None:
            found, wanted = next_stop_line(ours), next_stop_line(true)
            if found or wanted:
                self._count(Measure.STOP_LINES, bool(found and wanted and abs(found - wanted) < _STOP_LINE_M))
        if _is_outside_junctions(true):
            self._count(Measure.CENTRE, centre_error(ours, true.centre, _AHEAD_M) < _CENTRE_M)
            self._add_sides(ours, true)

    def result(self) -> dict[Measure, Share]:
        """Without the measures that no frame could show."""
        return {measure: self._shares[measure] for measure in Measure if measure in self._shares}

    def _add_sides(self, ours: Lane | None, true: Lane) -> None:
        for side, wanted in zip(ours.sides_at() if ours else (None, None), true.sides_at(), strict=True):
            self._count(Measure.NEIGHBOURS, side is not None and (side.neighbour is None) == (wanted.neighbour is None))
            if wanted.kind in (SideKind.SOLID, SideKind.DASHED):
                self._count(Measure.MARKINGS, side is not None and side.kind is wanted.kind)
            if wanted.kind is SideKind.SOLID:
                self._count(Measure.SOLID_AS_DASHED, side is not None and side.kind is SideKind.DASHED)

    def _add_driven(self, ours: Lane | None, pose: Array) -> None:
        if self._waiting and np.linalg.norm(pose[:3, 3] - self._waiting[-1][2][-1]) < _MOVED_M:
            return  # Or a red light would count more than the drive.
        self._waiting.append((ours, invert(pose), []))
        for *_, path in self._waiting:
            path.append(pose[:3, 3])
        while arc_lengths(np.array(self._waiting[0][2]))[-1] >= _DRIVEN_AHEAD_M:
            lane, vehicle_from_world, path = self._waiting.popleft()
            driven = transform_points(vehicle_from_world, np.array(path))[:, :2]
            if driven[1, 0] > 0:
                self._count(Measure.DRIVEN_PATH, centre_error(lane, driven, _DRIVEN_AHEAD_M) < _DRIVEN_M)

    def _count(self, measure: Measure, hit: bool) -> None:
        hits, of = self._shares.get(measure, (0, 0))
        self._shares[measure] = Share(hits + hit, of + 1)


def _is_outside_junctions(lane: Lane) -> bool:
    """Whether a line runs along one side or the other, all the way ahead."""
    distances = range(0, _AHEAD_M + 1)
    lined = all(any(side.kind is not SideKind.VIRTUAL for side in lane.sides_at(metres)) for metres in distances)
    return lined and lane.left[-1].end > _AHEAD_M
