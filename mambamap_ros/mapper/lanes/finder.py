"""The lanes of each frame."""

import cmath
from dataclasses import replace

import numpy as np

from mambamap_ros.data.lanes import Direction
from mambamap_ros.data.local_map import DEFAULT_MIN_SCORE, Label, LocalMap
from mambamap_ros.geometry.polylines import Points, as_complex, as_pairs
from mambamap_ros.geometry.poses import Array, relative, yaw_of
from mambamap_ros.mapper.lanes.cuts import Guide
from mambamap_ros.mapper.lanes.describing import Describer
from mambamap_ros.mapper.lanes.following import Role
from mambamap_ros.mapper.lanes.guide import STEP_M, find_guide
from mambamap_ros.mapper.lanes.identities import Identities
from mambamap_ros.mapper.lanes.lines import KERB, Lines, meetings
from mambamap_ros.mapper.lanes.side_roads import side_roads
from mambamap_ros.mapper.lanes.starts import own_start
from mambamap_ros.mapper.lanes.strips import Road, Strip

_LEAST_TRACED_SCORES = {Label.DIVIDER: 0.2, Label.BOUNDARY: 0.15}
"""A line traced in a dense output scores low if any part of it is doubtful. Another model's is then mostly false."""
_LONGEST_UNSUPPORTED_M = 24.0
_SHORTEST_AHEAD_M = 4.0
_LEAST_CONFIDENCE = 0.06
_LEAST_ROAD_PERCENT = 20
_SHARPEST_CURVATURE = 0.2
_STEADYING_M = 3.0


class LaneFinder:
    """For one stream of maps, in order."""

    def __init__(self) -> None:
        self._lane_ids, self._stop_line_ids = Identities(STEP_M), Identities(3.0)
        self._last: tuple[int, Array] | None = None
        self._curvature = 0.0
        self._ego_centre: Points | None = None
        self._driven: dict[int, complex] = {}
        """The lanes that the vehicle has been in, with its heading there."""

    def reset(self) -> None:
        self._lane_ids.reset()
        self._stop_line_ids.reset()
        self._last, self._curvature, self._ego_centre, self._driven = None, 0.0, None, {}

    def follow(self, local_map: LocalMap) -> LocalMap:
        """For every frame, whether its lanes are wanted or not. Gives its stop lines lasting ids."""
        self._follow_vehicle(local_map)
        middles = [as_complex(line.points).mean(keepdims=True) for line in local_map.stop_lines]
        numbered = zip(local_map.stop_lines, self._stop_line_ids.assign(middles), strict=True)
        return replace(local_map, stop_lines=[replace(line, id=number) for line, number in numbered])

    def with_lanes(self, local_map: LocalMap, min_score: float = 0.0) -> LocalMap:
        """For the map that was last followed. Lanes name no element under `min_score`, which will not be published."""
        least = {} if local_map.road is None else _LEAST_TRACED_SCORES
        elements = [each for each in local_map.elements if each.score >= least.get(each.label, DEFAULT_MIN_SCORE)]
        lines, earlier, self._ego_centre = Lines(elements), self._ego_centre, None
        if not len(lines.starts):
            return replace(local_map, lanes=[])

        points, tangents, here = find_guide(lines, local_map.map_range, self._curvature, local_map.road)
        road = Road(lines, Guide(points, tangents, STEP_M))
        ego = _own_lane(road, here, lines, local_map, earlier)
        road.add_others()
        found = [(each, strip) for each in (road, *side_roads(lines, [road], STEP_M)) for strip in each.strips]
        strips = [strip for _, strip in found]
        ids = dict(zip(strips, self._lane_ids.assign([strip.centre for strip in strips]), strict=True))
        self._driven = {number: self._driven[number] for number in ids.values() if number in self._driven}
        if ego:
            self._driven[ids[ego]], self._ego_centre = 1, ego.centre
        published = [element for element in elements if element.score >= min_score]
        describer, lanes = Describer(lines, published, local_map.stop_lines, ids), []
        for each, strip in found:
            forward = each is road and self._driven.get(ids[strip], 0).real > 0
            direction = Direction.FORWARD if forward else Direction.UNKNOWN
            lanes.append(describer.lane(each, strip, strip is ego, _confidence(strip.centre, strip.support), direction))
        return replace(local_map, lanes=lanes)

    def _follow_vehicle(self, local_map: LocalMap) -> None:
        if self._last and local_map.has_pose:
            now_from_then, seconds = (
                relative(local_map.ego_pose, self._last[1]),
                (local_map.stamp_ns - self._last[0]) / 1e9,
            )
            turn, shift = cmath.rect(1, yaw_of(now_from_then)), complex(*now_from_then[:2, 3])
            self._lane_ids.move(turn, shift, seconds)
            self._stop_line_ids.move(turn, shift, seconds)
            self._driven = {number: heading * turn for number, heading in self._driven.items()}
            self._ego_centre = None if self._ego_centre is None else self._ego_centre * turn + shift
            if abs(shift.real) > 0.01:  # A vehicle that stands keeps its steering.
                curvature = min(max(cmath.phase(turn) / shift.real, -_SHARPEST_CURVATURE), _SHARPEST_CURVATURE)
                self._curvature += (curvature - self._curvature) * min(1, abs(shift) / _STEADYING_M)
        else:
            self.reset()
        self._last = (local_map.stamp_ns, local_map.ego_pose.copy()) if local_map.has_pose else None


def _confidence(centre: Points, support: list[float]) -> float:
    """The mean score of the lines that a lane runs with, nearer stretches counting more."""
    weights = 1 / (100 + abs(centre) ** 2)
    return float(weights @ support / weights.sum())


def _own_lane(road: Road, here: int, lines: Lines, local_map: LocalMap, earlier: Points | None) -> Strip | None:
    """As far as the way is clear and has been seen. None where too little speaks for it."""
    strip = road.trace_own(own_start(road.cuts[here], here), Role.EGO, earlier)
    centre, here = strip.centre, here - strip.first
    clear = local_map.looked_at(as_pairs(centre))
    if local_map.road is not None:
        clear &= local_map.road_at(as_pairs(centre)) >= _LEAST_ROAD_PERCENT
    kerbs = lines.kinds == KERB
    for place in meetings(centre, lines.starts[kerbs], lines.steps[kerbs])[0].tolist():
        clear[int(place + 0.75) if place > here else int(place + 0.25)] = False
    supported = np.flatnonzero(strip.support)
    if not (len(supported) and clear[here]):
        return None
    reach, blocked = round(_LONGEST_UNSUPPORTED_M / STEP_M), np.flatnonzero(~clear)
    first = max(0, supported[0] - reach, *(blocked[blocked < here][-1:] + 1))
    last = min(len(centre), supported[-1] + reach + 1, *blocked[blocked > here][:1])
    strip = strip.part(min(first, here), last)
    if (last - 1 - here) * STEP_M < _SHORTEST_AHEAD_M or _confidence(strip.centre, strip.support) < _LEAST_CONFIDENCE:
        return None
    return road.add(strip)
