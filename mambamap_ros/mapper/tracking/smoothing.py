"""Draws each detection towards the track that it continues.

The weights fade smoothly, so a small change of the input makes a small change of the output.
"""

import numpy as np

from mambamap_ros.geometry.polylines import MapRange, Points, as_pairs, depth_in_range
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.tracking.counterparts import Counterparts, find_counterparts, tangents_of
from mambamap_ros.mapper.tracking.pose_correction import PoseCorrection
from mambamap_ros.mapper.tracking.tracks import Flags, Rows, Tracks

EVIDENCE_KEPT = 0.85
"""From one frame to the next at any rate, since pose errors add up by the frame."""
_SCORE_KEPT = 0.5
_CHANGED_M = 1.5
_EDGE_M = 0.5
_LEAST_SIGMA_M = 0.05
_RING_GAP_M = 2.0


def smooth(lines: Tracks, detections: Rows, tracks: Rows, pose_correction: PoseCorrection, map_range: MapRange) -> None:
    """Turns those rows of `lines` that are `detections` into the next state of their `tracks`, in place."""
    points, sigma = lines.points[detections], lines.sigma[detections]
    old = find_counterparts(points, lines, tracks)
    seen = (1 + lines.depth_when_seen(tracks, points, map_range) / _EDGE_M).clip(0, 1)
    old_weight = EVIDENCE_KEPT * old.evidence * seen * _same_place(old.points - points)
    new_weight = _weights(sigma, old.tangents, lines.score[detections])
    pull = old_weight / (old_weight + new_weight)

    uncut = (lines.depth_when_seen(tracks, old.points, map_range) - 0.5).clip(0, 1)
    offsets = _offsets(points, old, uncut, ~(lines.closed[detections] | lines.closed[tracks]), map_range)
    offsets += pose_correction.shifts(points, offsets, 1j * old.tangents, pull * new_weight * ~old.at_end)
    points += pull * offsets
    # Consecutive frames make nearly the same error, so deviations are averaged and do not shrink.
    sideways = as_pairs(old.tangents)[..., ::-1] ** 2
    sigma += pull[..., None] * sideways * (old.sigma - sigma)

    ends = _ends(points)
    still_ring = lines.closed[tracks] & (abs(ends[:, 0] - ends[:, 1]) < _RING_GAP_M) & (uncut[:, 0] == 1)
    closed = lines.closed[detections] | (still_ring & (points.shape[1] > 3))
    ends[closed] = ends[closed].mean(axis=1, keepdims=True)

    for field, values in ((lines.points, points), (lines.sigma, sigma), (lines.evidence, old_weight + new_weight)):
        values[old.backwards] = values[old.backwards, ::-1]
        field[detections] = values
    lines.closed[detections] = closed
    lines.score[detections] += _SCORE_KEPT * (lines.score[tracks] - lines.score[detections])
    lines.id[detections], lines.frames[detections] = lines.id[tracks], lines.frames[tracks] + 1


def first_evidence(lines: Tracks, rows: Rows) -> Array:
    """The weights of detections that start a track."""
    return _weights(lines.sigma[rows], tangents_of(lines.points[rows]), lines.score[rows])


def _offsets(points: Points, old: Counterparts, uncut: Array, is_open: Flags, map_range: MapRange) -> Points:
    """From each point to where its track would have it."""
    offsets = old.points - points
    # Past an end that the range had cut, the line goes on: only the sideways offset is an error.
    offsets -= old.at_end * (1 - uncut) * _along(offsets, old.tangents)
    # An end that falls short is drawn out, as one that overshoots is drawn in. Otherwise lines would only shrink.
    shortfall = old.ends - _ends(old.points)
    growth = is_open[:, None] * _same_place(shortfall) * _along(shortfall, _ends(old.tangents))
    room = depth_in_range(as_pairs(_ends(points)), map_range)
    _ends(offsets)[:] += growth * (room / (abs(growth) + 1e-9)).clip(0, 1)
    return offsets


def _same_place(offsets: Points) -> Array:
    """From 1 to 0: a point that is far off is on another piece of road, and says nothing of this one."""
    return np.exp(-((abs(offsets) / _CHANGED_M) ** 4))


def _weights(sigma: Array, tangents: Points, scores: Array) -> Array:
    """The inverse of the variance across the line, and less for a line that may not be there at all."""
    across = (sigma[..., 0] * tangents.imag) ** 2 + (sigma[..., 1] * tangents.real) ** 2
    return 1 / ((across + _LEAST_SIGMA_M**2) * (4 - 3 * scores[:, None]) ** 2)


def _along(offsets: Points, tangents: Points) -> Points:
    return (offsets * tangents.conj()).real * tangents


def _ends(points: Points) -> Points:
    """A view of each line's first and last point."""
    return points[:, :: points.shape[1] - 1]
