"""The road's surface from its lanelets, for a map in which they fill the road."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from mambamap_ros.geometry.poses import Array
from mambamap_ros.sources.datasets.site.lane import SiteLane, area_within
from mambamap_ros.sources.datasets.truth.rules import parts

WIDEST_VERGE_M = 3.5
"""A border this near a lane's open side is the road's edge, and the strip between them is road."""
_WIDEST_GAP_M = 1.2
_ON_M = 0.3
_SMALLEST_ISLAND_M2 = 30


def road_surface(lanes: Sequence[SiteLane], areas: Sequence[Array], borders: Sequence[Array]) -> Any:
    kerbs = multi_line(borders)
    along_kerbs = kerbs.buffer(_ON_M)
    paved = _closed(shapely.union_all([*(lane.area for lane in lanes), *map(area_within, areas)]), 0.1)
    if paved.is_empty:
        return paved
    gaps = _closed(paved, _WIDEST_GAP_M).difference(kerbs.buffer(_WIDEST_GAP_M / 2))
    paved = _closed(paved.union(gaps), 0.1)

    ends = multi_line(open_ends(paved, lanes, borders)).buffer(_ON_M)
    open_sides = shapely.line_merge(paved.boundary.difference(along_kerbs).difference(ends))
    beside = [each.buffer(WIDEST_VERGE_M, cap_style="flat") for each in (open_sides, shapely.line_merge(kerbs))]
    strips = shapely.intersection(*beside).difference(paved).difference(kerbs.buffer(0.02, cap_style="square"))
    near_paved = paved.buffer(_WIDEST_GAP_M / 2)

    def is_verge(strip: shapely.Polygon) -> bool:
        """Not the ground behind a kerb, nor a median whose kerb is that of the road on its other side."""
        edge = strip.buffer(0.05)
        kerb = edge.intersection(kerbs)
        is_median = (
            strip.area > _WIDEST_GAP_M * strip.length / 2 and kerb.intersection(near_paved).length > kerb.length / 2
        )
        return bool(edge.intersection(open_sides).length > 1 and not is_median)

    reached = list(filter(is_verge, parts(strips, shapely.Polygon)))
    paved = _closed(shapely.union_all([paved, *reached]), 0.1)

    virtual = multi_line([side.points for lane in lanes for side in (lane.left, lane.right) if side.kind == "virtual"])
    along_virtual = virtual.buffer(_WIDEST_GAP_M / 2)

    def is_island(hole: shapely.LinearRing) -> bool:
        """Or else it is a part of a junction that no lane happens to cover."""
        if hole.intersection(along_kerbs).length > hole.length / 3:
            return True
        is_large = shapely.Polygon(hole).area > _SMALLEST_ISLAND_M2
        return bool(is_large and hole.intersection(along_virtual).length < hole.length / 2)

    pieces = parts(paved, shapely.Polygon)
    filled = [shapely.Polygon(piece.exterior, list(filter(is_island, piece.interiors))) for piece in pieces]
    return shapely.union_all(filled).simplify(0.03)


def open_ends(surface: Any, lanes: Sequence[SiteLane], borders: Sequence[Array]) -> list[Array]:
    """Where the map stops and the road does not: the edges across lanes that are on the outline, with no kerb."""
    edges = [edge for lane in lanes if not lane.is_margin for edge in lane.ends]
    outline, kerbs = surface.boundary, multi_line(borders)
    shapely.prepare([outline, kerbs])
    middles = [shapely.Point(edge.mean(axis=0)) for edge in edges]
    are_open = shapely.dwithin(outline, middles, _ON_M) & ~shapely.dwithin(kerbs, middles, _ON_M)

    def over_the_verges(edge: Array) -> Array:
        outwards = (edge - edge[::-1]) / (np.linalg.norm(edge[0] - edge[1]) + 1e-9)
        goes_on = shapely.dwithin(outline, shapely.points(edge + _WIDEST_GAP_M * outwards), 1.5 * _ON_M)
        return np.asarray(edge + WIDEST_VERGE_M * goes_on[:, None] * outwards)

    return [over_the_verges(edge) for edge, is_open in zip(edges, are_open, strict=True) if is_open]


def multi_line(lines: Sequence[Array]) -> shapely.MultiLineString:
    return shapely.MultiLineString([line[:, :2] for line in lines])


def _closed(area: Any, gap: float) -> Any:
    return area.buffer(gap / 2, join_style="mitre", mitre_limit=2).buffer(-gap / 2, join_style="mitre", mitre_limit=2)
