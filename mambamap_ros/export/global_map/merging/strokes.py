"""One frame's dividers and boundaries as dense samples, with each line in them only once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from mambamap_ros.data.local_map import Label, MapElement, Marking
from mambamap_ros.export.global_map.merging.view import View, sigma_of
from mambamap_ros.geometry.polylines import arc_lengths, interpolated
from mambamap_ros.geometry.poses import Array

_SAMPLE_M = 0.25
_SHORTEST_M = 0.5
_TURN_COST_M = 0.8  # What 30 degrees between two directions count for.
_SAME_LINE_M, _ECHO_M, _ECHO_SCORE = 0.15, 1.0, 0.9


class Stroke(NamedTuple):
    """A line or a part of one, in the fixed frame."""

    element: MapElement
    positions: Array
    tangents: Array
    along: Array
    variances: Array
    """Across the line."""
    paint: Array
    """[n, 2]: whether it is solid, and whether it is dashed."""
    closed: bool
    stops: tuple[bool, bool]
    """Whether the line itself begins and ends here, and is not just cut."""


def place_and_direction(positions: Array, tangents: Array, is_boundary: np.ndarray) -> Array:
    """Coordinates in which two samples are near if they may be of one line, whichever way it was drawn."""
    cos, sin = tangents.T
    turn = _TURN_COST_M * np.stack([cos**2 - sin**2, 2 * cos * sin], axis=1)
    return np.column_stack([positions[:, :2], turn, 1000.0 * is_boundary])


def features_of(strokes: Sequence[Stroke]) -> Array:
    return place_and_direction(
        np.concatenate([stroke.positions for stroke in strokes]),
        np.concatenate([stroke.tangents for stroke in strokes]),
        np.concatenate([np.full(len(stroke.along), stroke.element.label is Label.BOUNDARY) for stroke in strokes]),
    )


def strokes_of(elements: Sequence[MapElement], view: View) -> list[Stroke]:
    """Where a line runs along a surer one, that part is left out."""
    ranked = sorted(elements, key=lambda element: -element.score)
    whole = [stroke for element in ranked if (stroke := _sampled(element, view))]
    if not whole:
        return []
    features, counts = features_of(whole), [len(stroke.along) for stroke in whole]
    owners = np.repeat(np.arange(len(whole)), counts)
    scores = np.array([stroke.element.score for stroke in whole])[owners]
    surer, weaker = cKDTree(features).query_pairs(_ECHO_M, output_type="ndarray").T
    others = owners[surer] != owners[weaker]
    surer, weaker = surer[others], weaker[others]
    coincide = np.linalg.norm(features[surer] - features[weaker], axis=1) < _SAME_LINE_M
    echoes = np.zeros(len(owners), bool)
    echoes[weaker[coincide | (scores[weaker] < _ECHO_SCORE * scores[surer])]] = True
    by_stroke = np.split(echoes, np.cumsum(counts)[:-1])
    return [part for stroke, echo in zip(whole, by_stroke, strict=True) for part in _without(stroke, echo)]


def _without_spikes(rows: Array) -> Array:
    """Rows begin with x and y. A line that goes out and returns the same way would claim each bead there twice."""
    while True:
        rows = rows[np.append(True, np.diff(rows[:, :2], axis=0).any(axis=1))]
        steps = np.diff(rows[:, 0] + 1j * rows[:, 1])
        turns = steps[1:] * steps[:-1].conj()
        widths = abs(turns.imag) / np.maximum(abs(steps[1:]), abs(steps[:-1]))
        tips = np.flatnonzero((turns.real < -abs(turns.imag)) & (widths < _SAME_LINE_M))
        if not len(tips):
            return rows
        rows = np.delete(rows, tips[0] + 1, axis=0)


def _sampled(element: MapElement, view: View) -> Stroke | None:
    rows = _without_spikes(np.column_stack([element.points, sigma_of(element), _paint_of(element)]))
    known = arc_lengths(rows[:, :2])
    if known[-1] < _SHORTEST_M:
        return None
    along = np.linspace(0, known[-1], round(known[-1] / _SAMPLE_M) + 1)
    points, sigma, paint = np.hsplit(interpolated(along, known, rows), 3)
    indices = np.arange(len(along))
    chords = points.take(indices + 2, axis=0, mode="clip") - points.take(indices - 2, axis=0, mode="clip")
    angles = np.arctan2(chords[:, 1], chords[:, 0])
    tangents = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    variances = ((sigma * tangents[:, ::-1]) ** 2).sum(axis=1)
    begins, ends = view.inside(points[[0, -1]]).tolist()
    positions, tangents = view.to_world(points), tangents @ view.rotation.T
    return Stroke(element, positions, tangents, along, variances, paint, element.closed, (begins, ends))


def _paint_of(element: MapElement) -> Array:
    markings = element.markings or [element.marking] * len(element.points)
    return np.array([(marking is Marking.SOLID, marking is Marking.DASHED) for marking in markings], float)


def _without(stroke: Stroke, echo: np.ndarray) -> list[Stroke]:
    # Lines that only meet end to end stay whole.
    if echo.sum() * _SAMPLE_M <= _ECHO_M:
        return [stroke]
    parts = []
    for start, stop in np.flatnonzero(np.diff(np.concatenate([[True], echo, [True]]))).reshape(-1, 2):
        along = stroke.along[start:stop] - stroke.along[start]
        if along[-1] >= _SHORTEST_M:
            stops = (stroke.stops[0] and start == 0, stroke.stops[1] and stop == len(echo))
            positions, tangents = stroke.positions[start:stop], stroke.tangents[start:stop]
            variances, paint = stroke.variances[start:stop], stroke.paint[start:stop]
            parts.append(Stroke(stroke.element, positions, tangents, along, variances, paint, False, stops))
    return parts
