"""A site's map with its heights, from which the flat map along a drive is cut."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from mambamap_ros.data.local_map import Label, Marking
from mambamap_ros.geometry.polylines import arc_lengths, dotted
from mambamap_ros.geometry.poses import Array
from mambamap_ros.sources.datasets.site.crossings import crossing_outlines
from mambamap_ros.sources.datasets.site.lane import SiteLane
from mambamap_ros.sources.datasets.site.lines import chained, runs, single
from mambamap_ros.sources.datasets.site.roads import Roads
from mambamap_ros.sources.datasets.site.surface import WIDEST_VERGE_M, multi_line, open_ends, road_surface
from mambamap_ros.sources.datasets.truth.markings import MarkedLines
from mambamap_ros.sources.datasets.truth.rules import parts, points_of

REACH_M = 65.0
"""Past the corners of the largest range."""
_OTHER_LEVEL_M, _STEEPEST = 3.0, 0.06
_EDGE_LINE_M = 0.8
_SHORTEST_M, _LONGEST_SYMBOL_M = 1.0, 10.0
_CUT_MARGIN_M = 10.0


class Paint(NamedTuple):
    points: Array
    marking: Marking
    lanes: Sequence[SiteLane] = ()
    """Those of which it is a side."""


def on_one_level(rise: Array, distance: Array) -> Any:
    return abs(rise) < _OTHER_LEVEL_M + _STEEPEST * distance


@dataclass(frozen=True, eq=False)
class SiteMap:
    """Lines and outlines are [n, 3] metres, in pieces as the file has them."""

    path: Path
    placed_by: str
    paint: list[Paint]
    borders: list[Array]
    crossings: list[Array]
    stop_lines: list[Array]
    lanes: list[SiteLane] = field(default_factory=list)
    areas: list[Array] = field(default_factory=list)
    """Road that is no lane."""
    crossing_sides: list[Array] = field(default_factory=list)
    is_exported: bool = False

    @cached_property
    def lanes_fill_road(self) -> bool:
        """Then their outline is the boundary. Otherwise the map's borders are, just as they are drawn."""
        if self.is_exported or not self.lanes:
            return False
        traffic = [lane for lane in self.lanes if not lane.is_margin] or self.lanes
        outer = [
            shapely.LineString(side.points)
            for lane in self.lanes
            for side, neighbour in ((lane.left, lane.left_neighbour), (lane.right, lane.right_neighbour))
            if neighbour is None and side.kind != "virtual"
        ]
        borders = self._indexes["borders"]
        if shapely.length(borders.geometries).sum() < 0.5 * shapely.length(outer).sum():
            return True
        middles = shapely.line_interpolate_point(outer, 0.5, normalized=True)
        bordered = len(set(borders.query(middles, "dwithin", WIDEST_VERGE_M)[0])) if outer else 0
        following = {each for lane in traffic for each in lane.successors}
        linked = sum(bool(lane.successors) or lane in following or not lane.one_way for lane in traffic)
        return bordered > 0.7 * len(outer) and linked > 0.85 * len(traffic)

    def near(self, places: Any, metres: float) -> dict[str, list[Any]]:
        """By the name of each of its lists, what lies that near to some shapes, on any level."""
        rows = {name: index.query(places, "dwithin", metres)[1] for name, index in self._indexes.items()}
        return {name: [getattr(self, name)[row] for row in np.unique(rows[name])] for name in rows}

    def nearest(self, positions: Array) -> Array:
        """[n, 2] -> the nearest point of any lane or line to each."""
        places, index = shapely.points(positions), self._everything
        return np.asarray(
            shapely.get_coordinates(shapely.shortest_line(places, index.geometries[index.nearest(places)]))[1::2]
        )

    def around(self, path: Array, reach: float = REACH_M, filled: bool = False) -> Roads:
        """All within `reach` of [n, 3] places on the road, and on their level. [n, 2] places take every level.

        With `filled`, the lanes' outline is the boundary in any map.
        """
        zone = shapely.MultiPoint(path[:, :2]).convex_hull.buffer(reach, quad_segs=2)
        near, places = self.near([zone], _CUT_MARGIN_M), KDTree(path[:, :2])

        def is_level(points: Array) -> tuple[Any, Array]:
            distances, rows = places.query(points[:, :2])
            rises = points[:, 2] - path[rows, 2] if path.shape[1] > 2 else 0 * distances
            return on_one_level(rises, distances), distances

        def is_level_where_nearest(points: Array) -> bool:
            level, distances = is_level(points)
            return bool(level[distances.argmin()])

        def level_parts(line: Array) -> list[Array]:
            dots = dotted(line, 1)
            level = is_level(dots)[0]
            pieces = [line] if level.all() else [dots[run] for run in runs(level)]
            return [piece[:, :2] for piece in pieces if np.ptp(piece[:, :2], axis=0).any()]

        lanes = [lane for lane in near["lanes"] if is_level_where_nearest(lane.centre)]
        areas, crossings = (list(filter(is_level_where_nearest, near[layer])) for layer in ("areas", "crossings"))
        borders, stops, sides = (
            [part for line in near[layer] for part in level_parts(line)]
            for layer in ("borders", "stop_lines", "crossing_sides")
        )
        paint = [each._replace(points=part) for each in near["paint"] for part in level_parts(each.points)]
        filled = (filled or self.lanes_fill_road) and bool(lanes)
        paint = [each for each in paint if not (filled and _is_drawn_only(each, lanes))]
        dividers = single(chained(single([each.points for each in paint]), 45))
        if filled:
            surface = road_surface(lanes, areas, borders)
            ends = open_ends(surface, lanes, borders)
            unmapped = multi_line(ends).buffer(_EDGE_LINE_M, cap_style="square", join_style="mitre")
            boundaries = chained(_pieces(surface.boundary.difference(unmapped)), 180)
            inner = surface.union(unmapped).buffer(-_EDGE_LINE_M)
            dividers = [piece for line in dividers for piece in _within(line, inner, _SHORTEST_M)]
        else:
            surface = shapely.union_all([shapely.Polygon(), *(lane.area for lane in lanes)])
            ends, boundaries = [], chained(borders, 180)
        lines = {
            Label.CROSSING: crossing_outlines(crossings, sides, surface if filled else None),
            Label.DIVIDER: [piece for line in dividers for piece in _within(line, zone)],
            Label.BOUNDARY: [piece for line in boundaries for piece in _within(line, zone)],
        }
        marked = MarkedLines([shapely.LineString(each.points) for each in paint], [each.marking for each in paint])
        return Roads(lines, marked, single(chained(stops, 30)), lanes, surface.intersection(zone), ends)

    @cached_property
    def _indexes(self) -> dict[str, shapely.STRtree]:
        layers = {
            name: getattr(self, name) for name in ("borders", "crossings", "stop_lines", "areas", "crossing_sides")
        }
        layers["paint"] = [each.points for each in self.paint]
        shapes = {name: [shapely.linestrings(line[:, :2]) for line in lines] for name, lines in layers.items()}
        shapes["lanes"] = [lane.area for lane in self.lanes]
        return {name: shapely.STRtree(each) for name, each in shapes.items()}

    @cached_property
    def _everything(self) -> shapely.STRtree:
        return shapely.STRtree(np.concatenate([index.geometries for index in self._indexes.values()]))


def _pieces(lines: Any) -> list[Array]:
    return points_of(parts(lines, shapely.LineString))


def _within(line: Array, area: Any, shortest: float = 0.0) -> list[Array]:
    shape = shapely.LineString(line)
    pieces = [line] if area.contains(shape) else chained(_pieces(shape.intersection(area)), 180)
    return [piece for piece in pieces if arc_lengths(piece)[-1] > shortest]


def _is_drawn_only(paint: Paint, lanes: Sequence[SiteLane]) -> bool:
    """Whether it is an arrow or a word, or a side that an editor painted by default where lanes cross."""
    shape = shapely.LineString(paint.points)
    if not paint.lanes:
        return bool(shape.length < _LONGEST_SYMBOL_M or shape.is_closed)
    met = (lane.area for lane in lanes if lane.area.intersects(shape))
    return all(lane.turns for lane in paint.lanes) and any(area.buffer(-_EDGE_LINE_M).intersects(shape) for area in met)
