"""A map's crossings as outlines, each once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from mambamap_ros.geometry.polylines import arc_lengths
from mambamap_ros.geometry.poses import Array
from mambamap_ros.sources.datasets.site.lane import area_within
from mambamap_ros.sources.datasets.site.lines import chained, runs_against
from mambamap_ros.sources.datasets.truth.rules import parts, points_of

_NARROWEST_M, _WIDEST_M = 1.5, 7.0
_ON_ROAD_SHARE = 0.3


def crossing_outlines(outlines: Sequence[Array], sides: Sequence[Array], road: Any = None) -> list[Array]:
    """`sides` are painted edges of crossings. Those off the `road`, if that is known, are pavements."""
    areas = [area_within(outline) for outline in outlines]
    known = shapely.union_all([shapely.Polygon(), *areas]).buffer(1)
    areas += _between([side for side in chained(sides, 45) if not known.intersects(shapely.LineString(side).centroid)])
    kept: list[Any] = []
    for area in areas:
        if road is None or area.intersection(road).area > _ON_ROAD_SHARE * area.area:
            # It may be there twice: once for each direction, or as a lanelet and as a polygon.
            same = [other for other in kept if area.intersection(other).area > 0.5 * min(area.area, other.area)]
            kept = [*(other for other in kept if other not in same), shapely.union_all([area, *same])]
    return points_of(shapely.get_exterior_ring(parts(kept, shapely.Polygon))) if kept else []


def _between(sides: list[Array]) -> list[Any]:
    """The crossings that have no lanelet: pairs of sides that face each other, the nearest first."""
    sides = [side for side in sides if np.linalg.norm(side[0] - side[-1]) > max(2, 0.8 * arc_lengths(side)[-1])]
    shapes = np.array([shapely.LineString(side) for side in sides], object)
    pairs = np.argwhere(np.triu(shapely.distance(shapes[:, None], shapes) > _NARROWEST_M))
    widths = shapely.hausdorff_distance(*shapes[pairs.T])
    areas, used = [], set[int]()
    for width, (one, other) in sorted(zip(widths.tolist(), pairs.tolist(), strict=True)):
        if width < _WIDEST_M and not used & {one, other}:
            used |= {one, other}
            back = sides[other][:: 1 if runs_against(sides[other], sides[one]) else -1]
            areas.append(area_within(np.concatenate([sides[one], back])))
    return areas
