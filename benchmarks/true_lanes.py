"""Drives along the lanes of Argoverse 2 and Lanelet2 maps, with perfect lines and the map's own answers."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d

from dev.map_scores import RANGE
from mambamap_ros.data.lanes import StopLine
from mambamap_ros.data.local_map import Label, LocalMap, MapElement
from mambamap_ros.geometry.polylines import arc_lengths, interpolated, resample
from mambamap_ros.geometry.poses import invert, planar_pose, transform_points
from mambamap_ros.sources.datasets.truth.argoverse_map import ArgoverseMap

AHEAD_M, STOP_LINES_WITHIN_M = 15, 25
_FRAME_M, _LONGEST_M = 4.0, 120
_WANDER_M = 0.2
_BEYOND_M = 1.3


@dataclass(eq=False)
class TrueLane:
    left: np.ndarray
    right: np.ndarray
    kinds: tuple[str, str]
    in_junction: bool
    successors: list = field(default_factory=list)

    def __post_init__(self):
        count = 2 + int(arc_lengths(self.left)[-1])
        self.centre = (resample(self.left, count) + resample(self.right, count)) / 2
        self.length = arc_lengths(self.centre[:, :2])[-1]
        self.area = shapely.Polygon(np.concatenate([self.left, self.right[::-1]])[:, :2]).buffer(0)

    def ways_on(self, metres):
        """Each chain of lanes that starts with this one and is that long."""
        if self.length >= metres:
            return [[self]]
        return [[self, *rest] for lane in self.successors for rest in lane.ways_on(metres - self.length)]


@dataclass
class TrueMap:
    lanes: list[TrueLane]
    elements: Callable
    """From a pose."""
    stop_lines: list[np.ndarray] = field(default_factory=list)


@dataclass
class Case:
    """One frame. Without `centres` it is in or just before a junction, or at the map's edge, and is not scored."""

    local_map: LocalMap
    centres: list[np.ndarray]
    """One for each way that the lane goes on."""
    kinds: tuple[str, str]
    neighbours: tuple[bool, bool]
    stop_line: float | None
    marked: bool
    """Whether a line or a kerb lies along both sides of the lane, all the way."""


def argoverse(file: Path) -> TrueMap:
    content = json.loads(file.read_bytes())
    segments = {each["id"]: each for each in content["lane_segments"].values() if each["lane_type"] != "BIKE"}
    lanes = {}
    for key, each in segments.items():
        sides = [np.array([(p["x"], p["y"], p["z"]) for p in each[f"{s}_lane_boundary"]]) for s in ("left", "right")]
        paints = [each[f"{side}_lane_mark_type"] for side in ("left", "right")]
        kinds = tuple("solid" if "SOLID" in paint else "dashed" if "DASH" in paint else "" for paint in paints)
        lanes[key] = TrueLane(*sides, kinds, each["is_intersection"])
    for key, lane in lanes.items():
        lane.successors = [lanes[other] for other in segments[key]["successors"] if other in lanes]
    vector_map = ArgoverseMap(content)

    def elements(pose):
        found = [(label, line) for label, lines in vector_map.lines(pose, RANGE).items() for line in lines]
        unmarked = [MapElement(number, label, 1.0, line) for number, (label, line) in enumerate(found)]
        return _marked(unmarked, vector_map.marked_dividers, pose)

    return TrueMap(list(lanes.values()), elements)


def lanelet2(file: Path) -> TrueMap:
    from mambamap_ros.sources.datasets.site import read_site

    site = read_site(file)
    own = [lane for lane in site.lanes if not lane.is_margin]
    roads = site.around(np.concatenate([lane.centre[:, :2] for lane in own]))
    lanes, areas = {}, shapely.STRtree([lane.area for lane in own])
    for lane in own:
        others = (own[row] for row in areas.query(lane.area) if own[row] is not lane)
        overlapped = any(other.area.intersection(lane.area).area > 0.15 * lane.area.area for other in others)
        kinds = tuple(side.kind if side.kind in ("solid", "dashed") else "" for side in (lane.left, lane.right))
        lanes[lane] = TrueLane(lane.left.points, lane.right.points, kinds, lane.turns or overlapped)
    for lane in own:
        lanes[lane].successors = [lanes[other] for other in lane.successors if other in lanes]
    return TrueMap(
        list(lanes.values()),
        lambda pose: _marked(roads.elements(pose, RANGE), roads.marked_dividers, pose),
        roads.stop_lines,
    )


def _marked(elements, marked_lines, pose):
    """With a marking for each point of a divider."""
    for each in elements:
        if each.label is Label.DIVIDER:
            points = shapely.get_coordinates(shapely.LineString(each.points).segmentize(3))
            each = replace(each, points=points, markings=marked_lines.markings_at(points, pose))
        yield each


def drives(true_map: TrueMap, seed: int = 0) -> Iterator[list[Case]]:
    """Over each lane outside junctions once. The vehicle wanders about the centre as a driver does."""
    rng, done = np.random.default_rng(seed), set()
    following = {other for lane in true_map.lanes for other in lane.successors}
    areas = shapely.STRtree([lane.area for lane in true_map.lanes])
    for first in sorted(true_map.lanes, key=following.__contains__):
        if first in done or first.in_junction:
            continue
        walk = [first]
        while sum(lane.length for lane in walk) < _LONGEST_M and (
            onwards := [lane for lane in walk[-1].successors if lane not in done and lane not in walk]
        ):
            walk.append(onwards[rng.integers(len(onwards))])
        done.update(walk)
        if sum(lane.length for lane in walk) > _FRAME_M:
            yield list(_cases(rng, walk, true_map, areas))


def _cases(rng, walk, true_map, areas):
    centre = np.concatenate([lane.centre for lane in walk])
    along = arc_lengths(centre[:, :2])
    metres = np.arange(0, along[-1])
    path = interpolated(metres, along, centre)
    wander = gaussian_filter1d(rng.normal(size=len(path) + 80), 10)[40:-40] * _WANDER_M * np.sqrt(20 * np.sqrt(np.pi))
    steps = np.gradient(path[:, 0] + 1j * path[:, 1])
    places = path[:, 0] + 1j * path[:, 1] + 1j * wander * steps / abs(steps)
    yaws = np.angle(gaussian_filter1d(np.gradient(places), 1))
    ends = np.cumsum([lane.length for lane in walk])
    for number, row in enumerate(range(2, len(path), int(_FRAME_M))):
        pose = planar_pose(places[row].real, places[row].imag, yaws[row])
        pose[2, 3] = path[row, 2]
        index = min(np.searchsorted(ends, metres[row]), len(walk) - 1)
        lane = walk[index]
        yield _case(true_map, areas, lane, metres[row] - ends[index] + lane.length, pose, number)


def _case(true_map, areas, lane, start, pose, number):
    def local(points):
        return transform_points(invert(pose), points[:, :2])[:, :2]

    stops = [line for line in map(local, true_map.stop_lines) if (abs(line) < np.divide(RANGE, 2)).all(axis=1).any()]
    stop_lines = [StopLine(0, 1.0, line[[0, -1]]) for line in stops]
    elements = list(true_map.elements(pose))
    local_map = LocalMap(number * 500_000_000, "base_link", "map", pose, RANGE, (), 0, elements, stop_lines=stop_lines)
    ways = [way for way in lane.ways_on(start + AHEAD_M) if not any(each.in_junction for each in way)]
    centres = [local(np.concatenate([each.centre for each in way])) for way in ways]

    here, neighbours = shapely.Point(pose[:2, 3]), []
    for side in (lane.left, lane.right):
        edge = shapely.get_coordinates(shapely.shortest_line(shapely.LineString(side[:, :2]), here))[0]
        beyond = shapely.Point(edge + _BEYOND_M * (edge - pose[:2, 3]) / np.linalg.norm(edge - pose[:2, 3]))
        neighbours.append(len(areas.query(beyond, "within")) > 0)

    stop_line = None
    for way in (lane.ways_on(start + STOP_LINES_WITHIN_M) or ways)[:1]:
        line = shapely.LineString(local(np.concatenate([each.centre for each in way])))
        met = shapely.get_parts(shapely.intersection(line, [shapely.LineString(stop) for stop in stops]))
        distances = [line.project(point) - start for point in met if point.geom_type == "Point" and not point.is_empty]
        stop_line = min((each for each in distances if 0 < each < STOP_LINES_WITHIN_M), default=None)

    lines = shapely.MultiLineString([each.points for each in elements if each.label is not Label.CROSSING])
    marked = False
    for way in ways[:1]:
        sides = (
            shapely.LineString(local(np.concatenate([getattr(each, s) for each in way]))) for s in ("left", "right")
        )
        dots = [
            side.interpolate(side.project(shapely.Point(0, 0)) + m) for side in sides for m in range(0, AHEAD_M + 1, 3)
        ]
        marked = bool(shapely.dwithin(lines, dots, 0.3).all())
    return Case(local_map, centres, lane.kinds, tuple(neighbours), stop_line, marked)
