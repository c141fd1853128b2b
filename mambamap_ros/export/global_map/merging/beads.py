"""Dividers and boundaries as beads, about a metre apart, that each frame's lines pull into place and vote links for.

No line is stored whole, so lines may split, join and change their ids, and a frame's work does not grow with them.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from mambamap_ros.data.local_map import Label, MapElement
from mambamap_ros.export.global_map.merging.strokes import Stroke, features_of, place_and_direction, strokes_of
from mambamap_ros.export.global_map.merging.tiles import Tiles
from mambamap_ros.export.global_map.merging.view import FORGOTTEN_SUPPORT, View, attention_so_far, count_view
from mambamap_ros.geometry.polylines import interpolated
from mambamap_ros.geometry.poses import Array

SPACING_M = 1.0
NO_LINK = -1

BEAD = np.dtype(
    [
        ("key", "i8"),
        ("position", "f8", 3),
        ("track", "i8"),  # The id of the line that last saw it.
        ("link", "i8", 2),  # Behind and ahead: the neighbour's port, which is 2 * key + side.
        ("tangent", "f4", 2),
        ("votes", "f4", 2),  # By how much each link leads its rivals.
        ("stops", "f4", 2),  # The part of `seen` in which the line ended here.
        ("overhang", "f4", 2),  # How far past the bead the line went when it last ended here.
        ("paint", "f4", 2),  # The parts of `seen` in which it was solid, and dashed.
        ("viewed", "f4"),  # Sums of attention.
        ("seen", "f4"),
        ("scored", "f4"),
        ("precision", "f4"),  # The sum of `scored` / variance.
        ("sightings", "i4"),
        ("is_boundary", "?"),
    ],
    align=True,
)
_GATE_M, _UNSEEN_GATE_M = 1.5, 0.4
_CLOSEST, _WIDEST = 0.65 * SPACING_M, 1.4 * SPACING_M
_BLEND_M = 5.0


def add_lines(tiles: Tiles, elements: Sequence[MapElement], view: View, earlier: Sequence[View]) -> None:
    radius = view.reach + _GATE_M + 2 * _WIDEST
    beads = tiles.around(view.position, radius)
    on_level = view.on_level(beads["position"])
    in_view = on_level & view.inside(view.to_vehicle(beads["position"]))
    strokes = strokes_of(elements, view)

    alive = np.ones(len(beads), bool)
    rows, stations, new, count = [], [], [], len(beads)
    for stroke, (claimed, along) in zip(strokes, _claims(beads, strokes, on_level, in_view), strict=True):
        kept = _thinned(along, beads["precision"][claimed], stroke)
        alive[np.delete(claimed, kept)] = False
        claimed, along = claimed[kept], along[kept]
        gaps = _gaps(along, stroke)
        new.append(_new_beads(tiles, stroke, gaps, along, beads["position"][claimed]))
        order = np.argsort(np.concatenate([along, gaps]))
        rows.append(np.concatenate([claimed, count + np.arange(len(gaps))])[order])
        stations.append(np.concatenate([along, gaps])[order])
        count += len(gaps)
    known = len(beads)
    beads = np.concatenate([beads, *new])
    beads["viewed"][known:] = attention_so_far(earlier, beads["position"][known:])
    alive, in_view = (np.pad(mask, (0, count - known), constant_values=True) for mask in (alive, in_view))

    seen = np.zeros(count, bool)
    for row in rows:
        seen[row] = True
    attention = view.attention(beads["position"]) * (in_view | seen)
    count_view(beads, view, attention, "stops", "votes", "paint")
    alive &= seen | ~in_view | (beads["seen"] >= FORGOTTEN_SUPPORT * beads["viewed"])
    beads["votes"][seen[:, None] & ~np.isin(beads["link"] // 2, beads["key"][alive])] = 0
    for stroke, row, along in zip(strokes, rows, stations, strict=True):
        beads[row] = _updated(beads[row], stroke, along, attention[row])
    tiles.replace(view.position, radius, beads[alive])


def _new_beads(tiles: Tiles, stroke: Stroke, along: Array, known_along: Array, known_positions: Array) -> np.ndarray:
    beads = tiles.new(len(along))
    beads["position"], beads["tangent"] = _at(stroke, along)
    beads["link"], beads["is_boundary"] = NO_LINK, stroke.element.label is Label.BOUNDARY
    if len(along) and len(known_along):
        # They start as far off the stroke as their neighbours are, or the line would get a step.
        offsets = known_positions - _at(stroke, known_along)[0]
        nearness = np.exp(-abs(along[:, None] - known_along).min(axis=1) / _BLEND_M)
        beads["position"] += nearness[:, None] * interpolated(along, known_along, offsets)
        beads["precision"] = nearness / np.interp(along, stroke.along, stroke.variances)
    return beads


def _claims(
    beads: np.ndarray, strokes: Sequence[Stroke], on_level: np.ndarray, in_view: np.ndarray
) -> list[tuple[np.ndarray, Array]]:
    """For each stroke, the rows of the beads that lie nearest to it and how far along it they are, in that order."""
    if not strokes:
        return []
    wanted = place_and_direction(beads["position"], beads["tangent"], beads["is_boundary"])
    distances, samples = cKDTree(features_of(strokes)).query(wanted, distance_upper_bound=_GATE_M)
    claims, first = [], 0
    for stroke in strokes:
        rows = np.flatnonzero(on_level & (samples >= first) & (samples < first + len(stroke.along)))
        nearest = samples[rows] - first
        first += len(stroke.along)
        offsets = (beads["position"][rows] - stroke.positions[nearest])[:, :2]
        along = stroke.along[nearest] + (offsets * stroke.tangents[nearest]).sum(axis=1)
        # Just out of view there may be another line, such as a median's far side.
        plausible = in_view[rows] | (distances[rows] < _UNSEEN_GATE_M) | (beads["track"][rows] == stroke.element.id)
        if stroke.closed:
            along %= stroke.along[-1]
        chosen = np.flatnonzero(plausible & (along >= 0) & (along <= stroke.along[-1]))
        chosen = chosen[np.argsort(along[chosen])]
        claims.append((rows[chosen], along[chosen]))
    return claims


def _thinned(along: Array, strength: Array, stroke: Stroke) -> list[int]:
    """Of beads that crowd each other, as those of a doubled line do, the strongest stays."""
    kept: list[int] = []
    places, strengths = along.tolist(), strength.tolist()
    for index, place in enumerate(places):
        if not kept or place - places[kept[-1]] >= _CLOSEST:
            kept.append(index)
        elif strengths[index] > strengths[kept[-1]]:
            kept[-1] = index
    if stroke.closed and len(kept) > 1 and places[kept[0]] + stroke.along[-1] - places[kept[-1]] < _CLOSEST:
        kept.pop()
    return kept


def _gaps(along: Array, stroke: Stroke) -> Array:
    """Where the stroke lacks beads. None is put on an end, where the next line may begin."""
    length = stroke.along[-1]
    if stroke.closed and len(along):
        fences = np.append(along, along[0] + length)
    elif not len(along):
        count = max(1, round(length / SPACING_M))
        return (np.arange(count) + 0.5) * length / count
    else:
        fences = np.concatenate([[-SPACING_M / 2], along, [length + SPACING_M / 2]])
    widths = np.diff(fences)
    filled = [
        np.linspace(fences[gap], fences[gap + 1], max(2, round(widths[gap] / SPACING_M)) + 1)[1:-1]
        for gap in np.flatnonzero(widths > _WIDEST)
    ]
    return np.asarray(np.concatenate([[], *filled]) % length)


def _updated(beads: np.ndarray, stroke: Stroke, along: Array, attention: Array) -> np.ndarray:
    """The beads of one stroke, in its order."""
    positions, tangents = _at(stroke, along)
    precision = attention * stroke.element.score / np.interp(along, stroke.along, stroke.variances)
    beads["precision"] += precision
    gain = (precision / beads["precision"])[:, None]
    forwards = (beads["tangent"] * tangents).sum(axis=1) >= 0
    beads["position"] += gain * (positions - beads["position"])
    turned = beads["tangent"] + gain * (np.where(forwards[:, None], tangents, -tangents) - beads["tangent"])
    beads["tangent"] = turned / np.linalg.norm(turned, axis=1, keepdims=True)
    beads["seen"] += attention
    beads["scored"] += attention * stroke.element.score
    beads["paint"] += attention[:, None] * stroke.paint[(along / stroke.along[1]).round().astype(int)]
    beads["sightings"] += 1
    beads["track"] = stroke.element.id

    ahead = forwards.astype(int)
    behind = 1 - ahead
    rows = np.arange(len(beads) if stroke.closed else len(beads) - 1)
    following = (rows + 1) % len(beads)
    _vote(beads, rows, ahead[rows], 2 * beads["key"][following] + behind[following], precision[rows])
    _vote(beads, following, behind[following], 2 * beads["key"][rows] + ahead[rows], precision[rows])
    if not stroke.closed:
        ends = ((0, behind[0], along[0]), (-1, ahead[-1], stroke.along[-1] - along[-1]))
        for (row, side, overhang), stops in zip(ends, stroke.stops, strict=True):
            beads["stops"][row, side] += stops * attention[row]
            beads["overhang"][row, side] = overhang if stops else max(overhang, beads["overhang"][row, side])
    return beads


def _vote(beads: np.ndarray, rows: np.ndarray, sides: np.ndarray, ports: np.ndarray, weights: Array) -> None:
    """A running majority vote, which needs room for only the leader."""
    leaders = beads["link"][rows, sides]
    lead = beads["votes"][rows, sides] + np.where(leaders == ports, weights, -weights)
    beads["link"][rows, sides] = np.where(lead < 0, ports, leaders)
    beads["votes"][rows, sides] = abs(lead)


def _at(stroke: Stroke, along: Array) -> tuple[Array, Array]:
    """Positions and tangents."""
    nearest = (along / stroke.along[1]).round().astype(int)
    return interpolated(along, stroke.along, stroke.positions), stroke.tangents[nearest]
