"""Crossings as convex shapes: for each of many directions, the mean of the points that were seen furthest that way.

A crossing that the range cuts has its say only in the directions in which it is not cut.
"""

from collections.abc import Sequence

import numpy as np
import shapely

from mambamap_ros.data.local_map import Label, MapElement
from mambamap_ros.export.global_map.merging.tiles import Tiles
from mambamap_ros.export.global_map.merging.view import (
    FORGOTTEN_SUPPORT,
    LEAST_SIGHTINGS,
    LEAST_SUPPORT,
    GlobalElement,
    View,
    attention_so_far,
    count_view,
    sigma_of,
)
from mambamap_ros.geometry.poses import Array

_ANGLES = (np.arange(48) + 0.37) * 2 * np.pi / 48  # Off the axes, along which a whole edge would tie.
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
CROSSING = np.dtype(
    [
        ("key", "i8"),
        ("position", "f8", 3),
        ("track", "i8"),
        ("outline", "f8", (len(_ANGLES), 2)),
        ("weights", "f8", len(_ANGLES)),  # Zero in a direction in which it has always been cut.
        ("viewed", "f8"),  # These four are as a bead's.
        ("seen", "f8"),
        ("scored", "f8"),
        ("precision", "f8"),
        ("sightings", "i8"),
    ]
)
_LARGEST_RADIUS_M = 25.0
_SMALLEST_M2 = 0.5
_SAME_IOU, _SAME_SHARE = 0.25, 0.6
_SIMPLIFY_M = 0.1


def add_crossings(tiles: Tiles, elements: Sequence[MapElement], view: View, earlier: Sequence[View]) -> None:
    radius = view.reach + _LARGEST_RADIUS_M
    known = tiles.around(view.position, radius)
    visible = shapely.intersection(_shapes(known), view.ground())
    on_level = view.on_level(known["position"])
    visible[~on_level] = shapely.Polygon()
    in_view = on_level & view.inside(view.to_vehicle(known["position"]))

    matches: dict[int, MapElement] = {}
    new: list[np.ndarray] = []
    doubles = np.zeros(len(known), bool)
    for element, shape in _distinct(elements, view):
        shared = shapely.area(shapely.intersection(visible, shape))
        fit = shared / (shapely.area(visible) + shape.area - shared)
        fit += _SAME_IOU * ((known["track"] == element.id) & (shared > 0))
        fit[[row for row in matches if row < len(known)]] = 0
        if fit.max(initial=0) < _SAME_IOU:
            matches[len(known) + len(new)] = element
            new.append(_new(tiles, shape, view, earlier))
            continue
        same = np.flatnonzero((fit >= _SAME_IOU) & (shared > _SAME_SHARE * shapely.area(visible)))
        matches[int(same[known["seen"][same].argmax()] if len(same) else fit.argmax())] = element
        doubles[same] = True
    crossings = np.concatenate([known, *new])
    seen = np.isin(np.arange(len(crossings)), list(matches))
    in_view, doubles = np.pad(in_view, (0, len(new))), np.pad(doubles, (0, len(new)))

    attention = view.attention(crossings["position"]) * (in_view | seen)
    count_view(crossings, view, attention, "weights")
    for row, element in matches.items():
        _update(crossings[row], element, view, attention[row])
    supported = crossings["seen"] >= FORGOTTEN_SUPPORT * crossings["viewed"]
    tiles.replace(view.position, radius, crossings[seen | ~doubles & (supported | ~in_view)])


def _new(tiles: Tiles, shape: shapely.Polygon, view: View, earlier: Sequence[View]) -> np.ndarray:
    crossing = tiles.new(1)
    centre = view.to_world(view.to_vehicle(shapely.get_coordinates(shape.centroid)))
    crossing["position"], crossing["outline"] = centre, centre[:, :2]
    crossing["viewed"] = attention_so_far(earlier, centre)
    return crossing


def outlines_of(crossings: np.ndarray) -> list[GlobalElement]:
    confirmed = (crossings["sightings"] >= LEAST_SIGHTINGS) & (crossings["seen"] >= LEAST_SUPPORT * crossings["viewed"])
    outlines = []
    for crossing, shape in zip(crossings[confirmed], _shapes(crossings[confirmed]), strict=True):
        if shape.area >= _SMALLEST_M2:
            points = shapely.get_coordinates(shapely.geometry.polygon.orient(shape.simplify(_SIMPLIFY_M)))
            outlines.append(
                GlobalElement(
                    id=int(crossing["key"]) * 2 + 1,
                    label=Label.CROSSING,
                    score=min(1.0, float(crossing["scored"] / crossing["viewed"])),
                    points=points,
                    sigma=np.full_like(points, np.sqrt(crossing["scored"] / crossing["precision"])),
                    frames_tracked=int(crossing["sightings"]),
                    heights=np.full(len(points), crossing["position"][2]),
                )
            )
    return outlines


def _shapes(crossings: np.ndarray) -> np.ndarray:
    return np.asarray(shapely.convex_hull(shapely.linestrings(crossings["outline"])))


def _distinct(elements: Sequence[MapElement], view: View) -> list[tuple[MapElement, shapely.Polygon]]:
    """Best first, without those that mostly lie on a better one."""
    kept: list[tuple[MapElement, shapely.Polygon]] = []
    for element in sorted(elements, key=lambda element: -element.score):
        shape = shapely.LineString(view.to_world(element.points)[:, :2]).convex_hull
        repeats = (shape.intersection(other).area > _SAME_SHARE * max(shape.area, other.area) for _, other in kept)
        if shape.area >= _SMALLEST_M2 and not any(repeats):
            kept.append((element, shape))
    return kept


def _update(crossing: np.void, element: MapElement, view: View, attention: float) -> None:
    points, sigma = view.to_world(element.points), sigma_of(element)
    furthest = (points[:, :2] @ _DIRECTIONS.T).argmax(axis=0)
    variances = ((sigma[furthest] * (_DIRECTIONS @ view.rotation)) ** 2).sum(axis=1)
    precision = attention * element.score / variances
    weights = precision * view.inside(element.points)[furthest]
    steps: Array = points[furthest, :2] - crossing["outline"]
    crossing["weights"] += weights
    goes_further = (steps * _DIRECTIONS).sum(axis=1) > 0
    gain = np.divide(weights, crossing["weights"], out=goes_further.astype(float), where=crossing["weights"] > 0)
    crossing["outline"] += gain[:, None] * steps

    crossing["precision"] += precision.mean()
    crossing["position"][:2] = crossing["outline"].mean(axis=0)
    crossing["position"][2] += (
        precision.mean() / crossing["precision"] * (points[:, 2].mean() - crossing["position"][2])
    )
    crossing["seen"] += attention
    crossing["scored"] += attention * element.score
    crossing["sightings"] += 1
    crossing["track"] = element.id
