"""What Lanelet2's tags mean for our three classes. docs/site-maps.md has the rules."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mambamap_ros.data.local_map import Marking
from mambamap_ros.errors import InputError
from mambamap_ros.export.origin import Origin
from mambamap_ros.geometry.poses import Array
from mambamap_ros.sources.datasets.site.lane import Side, SideKind, SiteLane
from mambamap_ros.sources.datasets.site.lines import runs_against
from mambamap_ros.sources.datasets.site.osm import Osm, Relation, Way
from mambamap_ros.sources.datasets.site.placing import placings
from mambamap_ros.sources.datasets.site.site_map import Paint, SiteMap

_PAINT = ("line_thin", "line_thick")
_KERBS = ("road_border", "curbstone", "curbestone")  # Autoware's own maps have the misspelling.
_BARRIERS = ("guard_rail", "wall", "fence", "jersey_barrier")
_CROSSING_SIDES = ("zebra_marking", "pedestrian_marking")
_ROAD_AREAS = ("intersection_area", "hatched_road_markings")
_TRAFFIC = ("road", "highway", "play_street", "bus_lane")
_MARGINS = ("road_shoulder", "emergency_lane")
_YES = ("yes", "true", "1")
_OURS = "mambamap_ros"


def lanelet2_sites(path: Path, origin: Origin | None) -> Iterator[SiteMap]:
    osm = Osm(path)
    if not osm.rows:
        raise InputError(f"{path} has no nodes; is it a Lanelet2 map?")
    known = np.isfinite(osm.heights)
    heights = np.nan_to_num(osm.heights) if known.mean() > 0.5 else np.zeros(len(known))
    for placed_by, places in placings(osm, origin):
        if known.mean() > 0.5 and not known.all():  # A node that was added in an editor has no height.
            from scipy.spatial import KDTree

            heights[~known] = heights[known][KDTree(places[known]).query(places[~known])[1]]
        yield _Reader(osm, np.column_stack([places, heights])).site(placed_by)


class _Reader:
    def __init__(self, osm: Osm, points: Array) -> None:
        self._osm, self._lines = osm, {}
        for key, way in osm.ways.items():
            try:
                if len(way.nodes) > 1:
                    self._lines[key] = points[[osm.rows[node] for node in way.nodes]]
            except KeyError as error:
                raise InputError(f"{osm.path}: way {key} has the node {error}, which is not in the file") from None

    def site(self, placed_by: str) -> SiteMap:
        lanes, cycle_lanes, crossings = [], [], []
        for key, relation in self._osm.relations.items():
            kind = relation.tags.get("subtype", "road")
            if relation.tags.get("type") == "lanelet":
                lane = self._lane(key, relation)
                if _is_for_vehicles(relation.tags):
                    lanes.append(lane)
                elif kind == "crosswalk":
                    crossings.append(np.concatenate([lane.right.points, lane.left.points[::-1]]))
                elif kind == "bicycle_lane":
                    cycle_lanes.append(lane)
            elif kind == "crosswalk" and relation.tags.get("type") == "multipolygon":
                crossings += [
                    self._lines[way] for role, way in relation.members if role == "outer" and way in self._lines
                ]
        open_sides = {side.way for lane in lanes for side in (lane.left, lane.right) if side.kind != "kerb"}
        lanes += [lane for lane in cycle_lanes if open_sides & {lane.left.way, lane.right.way}]
        lanes_beside = _link(lanes)

        paint, borders, stop_lines, areas, crossing_sides = [], [], [], [], []
        for key, points in self._lines.items():
            way = self._osm.ways[key]
            kind = way.tags.get("type", "")
            if kind in _PAINT:
                paint.append(Paint(points, Marking(_kind_of(way)), lanes_beside[key]))
            elif kind in _KERBS or (kind in _BARRIERS and lanes_beside[key]):
                borders.append(points)
            elif kind in _CROSSING_SIDES:
                crossing_sides.append(points)
            elif kind == "stop_line":
                stop_lines.append(points)
            elif kind in _ROAD_AREAS and len(points) > 2:
                areas.append(points)
            elif kind in ("crosswalk_polygon", "crosswalk"):
                crossings.append(points)
        is_ours = self._osm.generator == _OURS or any(
            way.tags.get("source") == _OURS for way in self._osm.ways.values()
        )
        crossings = [outline for outline in crossings if len(outline) > 2]
        return SiteMap(
            self._osm.path, placed_by, paint, borders, crossings, stop_lines, lanes, areas, crossing_sides, is_ours
        )

    def _lane(self, key: str, relation: Relation) -> SiteLane:
        ways, tags = dict(relation.members), relation.tags
        for role in ("left", "right"):
            if ways.get(role) not in self._lines:
                raise InputError(f"{self._osm.path}: lanelet {key} has no {role} way of two nodes or more")
        left, right = _aligned(self._lines[ways["left"]], self._lines[ways["right"]])
        centre = self._lines.get(ways.get("centerline", ""))
        if centre is not None and runs_against(centre, left):
            centre = centre[::-1]
        return SiteLane(
            key,
            Side(left, _kind_of(self._osm.ways[ways["left"]]), ways["left"]),
            Side(right, _kind_of(self._osm.ways[ways["right"]]), ways["right"]),
            is_margin=tags.get("subtype", "road") not in _TRAFFIC,
            one_way=tags.get("one_way", "yes") in _YES,
            turns="turn_direction" in tags,
            given_centre=centre,
        )


def _is_for_vehicles(tags: dict[str, str]) -> bool:
    allowed = [key for key, value in tags.items() if key.startswith("participant:") and value in _YES]
    by_kind = tags.get("subtype", "road") in (*_TRAFFIC, *_MARGINS)
    return by_kind and (not allowed or any(key.startswith("participant:vehicle") for key in allowed))


def _kind_of(way: Way) -> SideKind:
    kind, pattern = way.tags.get("type"), way.tags.get("subtype", "")
    if kind in _PAINT:
        return "solid" if "solid" in pattern else "dashed" if "dashed" in pattern else "unknown"
    return "kerb" if kind in (*_KERBS, *_BARRIERS) else "virtual" if kind == "virtual" else "unknown"


def _aligned(left: Array, right: Array) -> tuple[Array, Array]:
    """A way may be drawn from either end. A lanelet runs the way in which its left side is on its left."""
    right = right[::-1] if runs_against(right, left) else right
    x, y, _ = (np.concatenate([right, left[::-1]]) - right[0]).T
    return (left, right) if x[:-1] @ y[1:] >= x[1:] @ y[:-1] else (left[::-1], right[::-1])


def _link(lanes: list[SiteLane]) -> dict[str, list[SiteLane]]:
    """Gives each lane its neighbours and successors, and returns the lanes beside each way."""
    beside, starting = defaultdict(list), defaultdict(list)

    def edge(lane: SiteLane, end: int) -> tuple[float, ...]:
        return (*lane.left.points[end], *lane.right.points[end])

    for lane in lanes:
        beside[lane.left.way].append(lane)
        beside[lane.right.way].append(lane)
        starting[edge(lane, 0)].append(lane)

    def across(lane: SiteLane, near: str, far: str) -> SiteLane | None:
        """Not a lane that lies on the same side of the way, as those that fork do."""
        side = getattr(lane, near)
        for other in beside[side.way]:
            for theirs, end in ((getattr(other, far), 0), (getattr(other, near), -1)):
                if other is not lane and theirs.way == side.way and (theirs.points[end] == side.points[0]).all():
                    return other
        return None

    for lane in lanes:
        lane.successors = starting.get(edge(lane, -1), [])
        lane.left_neighbour, lane.right_neighbour = across(lane, "left", "right"), across(lane, "right", "left")
    return beside
