"""A part of the global map in Lanelet2's OSM format, with the tags that Autoware adds."""

from collections.abc import Iterator, Sequence
from itertools import count, groupby, pairwise
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import shapely
from numpy.typing import ArrayLike

from mambamap_ros.data.lanes import SideKind, StopLine
from mambamap_ros.data.local_map import Label
from mambamap_ros.export.global_map.georeference import ToDegrees
from mambamap_ros.export.global_map.lanes import find_lanelets
from mambamap_ros.export.global_map.lanes.lanelets import Lanelet
from mambamap_ros.export.global_map.lanes.network import Point
from mambamap_ros.export.global_map.merging.view import OTHER_LEVEL_M, GlobalElement
from mambamap_ros.export.origin import Origin
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.lanes.lines import KERB, KINDS, kinds_of

PROJECTOR_INFO = b"projector_type: Local\n"
"""Makes Autoware read `local_x` and `local_y`, which are in the frame that the vehicle's poses were in."""

_LINE_TAGS = {
    SideKind.UNKNOWN: {"type": "line_thin", "lane_change": "no"},
    SideKind.SOLID: {"type": "line_thin", "subtype": "solid"},
    SideKind.DASHED: {"type": "line_thin", "subtype": "dashed", "lane_change": "yes"},  # Autoware reads the last.
    SideKind.KERB: {"type": "road_border"},
    SideKind.VIRTUAL: {"type": "virtual"},
}
_DRIVEN_TAGS = {"subtype": "road", "one_way": "yes"}
_NOT_DRIVEN_TAGS = {"subtype": "road", "one_way": "no"}
# Lanelet2 by itself refuses a file that has Autoware's own subtypes, so rules are of its general one.
_RULE_TAGS = {"type": "regulatory_element", "subtype": "regulatory_element"}
_CROSSWALK_TAGS = {"subtype": "crosswalk", "one_way": "no", "participant:pedestrian": "yes"}
_SAME_LINE_M, _SHORTEST_M, _SIMPLIFY_M = 0.3, 0.5, 0.02
_STOP_BEFORE_CROSSING_M = 4.0
_SQUARE_M = 100_000

_Member = tuple[str, str, str]
"""Of a relation: its type, role and id."""


def to_osm(
    elements: Sequence[GlobalElement],
    stop_lines: Sequence[StopLine],
    paths: Sequence[Array],
    fixed_frame: str,
    to_degrees: ToDegrees | None,
) -> bytes:
    document, lanelets = _Document(), find_lanelets(elements, paths)
    bounds = dict.fromkeys(bound for lanelet in lanelets for bound in lanelet[:2])
    ways: dict[tuple[Point, ...], str] = {}
    for points, kind in bounds:
        if points not in ways:
            ways[points] = ways[points[::-1]] = document.add_way(points, _LINE_TAGS[kind])
    crossings = [element for element in elements if element.label is Label.CROSSING]
    for (left, right, one_way), rules in zip(lanelets, _rules(document, lanelets, crossings, stop_lines), strict=True):
        document.add_lanelet(
            ways[left.points], ways[right.points], _DRIVEN_TAGS if one_way else _NOT_DRIVEN_TAGS, rules
        )
    for label, kinds in ((Label.DIVIDER, KINDS[:KERB]), (Label.BOUNDARY, [SideKind.KERB])):
        lines = [piece for element in elements if element.label is label for piece in _pieces(element)]
        for rest, kind in _uncovered(lines, [np.array(points) for points, kind in bounds if kind in kinds]):
            document.add_way(rest, _LINE_TAGS[kind])
    # Lanelet2 needs a latitude and longitude for each node, and its projectors refuse those far from their origin.
    corner = np.trunc(paths[0][0, :2] / _SQUARE_M) * _SQUARE_M
    return document.text(fixed_frame, to_degrees or (lambda points: Origin(0, 0).to_degrees(points[:, :2] - corner)))


def _rules(
    document: "_Document",
    lanelets: Sequence[Lanelet],
    crossings: Sequence[GlobalElement],
    stop_lines: Sequence[StopLine],
) -> list[list[str]]:
    """Adds crossings and stop lines, and gives the ids of each lanelet's regulatory elements."""
    centres = [(np.array(left.points) + right.points) / 2 for left, right, _ in lanelets]
    index, rules = shapely.STRtree(list(map(shapely.LineString, centres))), [list[str]() for _ in lanelets]

    def add_rule(kind: str, members: list[_Member], across: shapely.Geometry, height: float) -> None:
        rows = [
            row for row in index.query(across, "intersects") if abs(centres[row][:, 2] - height).min() < OTHER_LEVEL_M
        ]
        if rows:
            rule = document.add_relation({**_RULE_TAGS, "autoware_subtype": kind}, members)
            for row in rows:
                rules[row].append(rule)

    stops = shapely.STRtree([shapely.LineString(line.points) for line in stop_lines])
    stop_ways = [document.add_way(line.points, {"type": "stop_line"}) for line in stop_lines]
    for line, shape, way in zip(stop_lines, stops.geometries, stop_ways, strict=True):
        add_rule("road_marking", [("way", "refers", way)], shape, line.points[0, 2])
    for crossing in crossings:
        area = shapely.Polygon(crossing.points)
        left, right = (document.add_way(side, {"type": "pedestrian_marking"}) for side in _long_sides(crossing))
        outline = document.add_way(crossing.with_heights[:-1], {"type": "crosswalk_polygon", "area": "yes"})
        members = [
            ("relation", "refers", document.add_lanelet(left, right, _CROSSWALK_TAGS)),
            ("way", "crosswalk_polygon", outline),
            *(("way", "ref_line", stop_ways[row]) for row in stops.query(area, "dwithin", _STOP_BEFORE_CROSSING_M)),
        ]
        add_rule("crosswalk", members, area, crossing.heights[0])
    return rules


class _Document:
    def __init__(self) -> None:
        self._ids = map(str, count(1))
        self._nodes: dict[tuple[float, ...], str] = {}
        self._ways: list[Element] = []
        self._relations: list[Element] = []

    def add_way(self, points: ArrayLike, tags: dict[str, str]) -> str:
        """Ways that meet share their node there, which is how Lanelet2 knows that one lanelet follows another."""
        way = _element("way", next(self._ids), tags)
        line = shapely.linestrings(points).simplify(_SIMPLIFY_M)
        for point in map(tuple, shapely.get_coordinates(line, include_z=True).round(4).tolist()):
            if point not in self._nodes:
                self._nodes[point] = next(self._ids)
            SubElement(way, "nd", ref=self._nodes[point])
        self._ways.append(way)
        return way.attrib["id"]

    def add_lanelet(self, left: str, right: str, tags: dict[str, str], rules: Sequence[str] = ()) -> str:
        members = [("way", "left", left), ("way", "right", right)]
        members += [("relation", "regulatory_element", rule) for rule in rules]
        return self.add_relation({"type": "lanelet", "location": "urban", **tags}, members)

    def add_relation(self, tags: dict[str, str], members: Sequence[_Member]) -> str:
        relation = _element("relation", next(self._ids), tags)
        for kind, role, ref in members:
            SubElement(relation, "member", type=kind, role=role, ref=ref)
        self._relations.append(relation)
        return relation.attrib["id"]

    def text(self, fixed_frame: str, to_degrees: ToDegrees) -> bytes:
        root = Element("osm", version="0.6", generator="mambamap_ros")
        printable = "".join(filter(str.isprintable, fixed_frame))  # XML has no way to hold a control character.
        SubElement(root, "MetaInfo", format_version="1", map_version="1", fixed_frame=printable)
        degrees = to_degrees(np.array(list(self._nodes)))
        for ((x, y, z), node_id), (longitude, latitude) in zip(self._nodes.items(), degrees, strict=True):
            node = _element("node", node_id, {"local_x": f"{x:.4f}", "local_y": f"{y:.4f}", "ele": f"{z:.4f}"})
            node.attrib.update(lat=f"{latitude:.10f}", lon=f"{longitude:.10f}")
            root.append(node)
        root.extend(self._ways + self._relations)
        indent(root)
        return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _element(kind: str, element_id: str, tags: dict[str, str]) -> Element:
    element = Element(kind, id=element_id, visible="true", version="1")
    for key, value in tags.items():
        SubElement(element, "tag", k=key, v=value)
    return element


def _long_sides(crossing: GlobalElement) -> tuple[Array, Array]:
    """Left and right of someone who walks its length. Its outline is convex and anticlockwise."""
    box = np.diff(shapely.get_coordinates(shapely.oriented_envelope(shapely.Polygon(crossing.points)))[:3], axis=0)
    axis = max(box, key=np.linalg.norm)
    edges = np.diff(crossing.points, axis=0)
    cosines = edges @ axis / np.linalg.norm(edges, axis=1) / np.linalg.norm(axis)

    def side(along: Array) -> Array:
        order = np.roll(np.arange(len(edges)), -along.argmin())
        chosen = order[along[order] >= min(np.sqrt(0.5), along.max())]
        return np.asarray(crossing.with_heights[np.append(chosen, chosen[-1] + 1)])

    return side(-cosines)[::-1], side(cosines)


def _pieces(line: GlobalElement) -> Iterator[tuple[Array, SideKind]]:
    """Cut where its marking changes."""
    points, first = line.with_heights, 0
    for kind, run in groupby(map(max, pairwise(kinds_of(line)))):
        last = first + len(list(run))
        yield points[first : last + 1], KINDS[kind]
        first = last


def _uncovered(lines: Sequence[tuple[Array, SideKind]], bounds: Sequence[Array]) -> Iterator[tuple[Array, SideKind]]:
    """The parts of the lines that are not in the file already, as the bounds of lanelets."""
    bands = shapely.STRtree([shapely.LineString(bound).buffer(_SAME_LINE_M, cap_style="flat") for bound in bounds])
    for points, kind in lines:
        line = shapely.LineString(points)
        covering = [
            bands.geometries[index]
            for index in bands.query(line, predicate="intersects")
            if abs(line.interpolate(line.project(shapely.Point(bounds[index][0]))).z - bounds[index][0, 2])
            < OTHER_LEVEL_M
        ]
        for rest in shapely.get_parts(line.difference(shapely.union_all(covering)) if covering else line):
            if rest.length >= _SHORTEST_M:
                yield shapely.get_coordinates(rest, include_z=True), kind
