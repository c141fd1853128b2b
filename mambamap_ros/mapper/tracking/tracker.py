"""Lasting ids and steady lines for a stream of detections, from their geometry alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mambamap_ros.data.local_map import MapElement
from mambamap_ros.geometry.polylines import MapRange, as_pairs, depth_in_range
from mambamap_ros.geometry.poses import Array, relative
from mambamap_ros.mapper.tracking.association import associate
from mambamap_ros.mapper.tracking.pose_correction import PoseCorrection
from mambamap_ros.mapper.tracking.smoothing import EVIDENCE_KEPT, first_evidence, smooth
from mambamap_ros.mapper.tracking.tracks import Tracks

_LONGEST_UNSEEN_S = 3.0
_UNSEEN_HALF_LIFE_S = 1.0
_WEAKEST_TRACKED = 0.02  # Of the frame's best score, so that it holds however a model's scores are calibrated.


class Tracker:
    """For the lines of one model: all have the same number of points, and all or none have a `sigma`."""

    def __init__(self, map_range: MapRange) -> None:
        self._range, self._next_id = map_range, 0
        self._stamp_ns, self._pose = 0, np.eye(4)
        self._tracks: Tracks | None = None
        self._has_sigma = False
        self._pose_correction = PoseCorrection(map_range)

    def reset(self) -> None:
        """Forget all lines. Their ids are never used again."""
        self._tracks = None

    def update(self, detections: Sequence[MapElement], stamp_ns: int, pose: Array) -> list[MapElement]:
        """Takes and gives lines best first. `pose` is vehicle to world. With no tracks to continue, only ids change."""
        seconds = (stamp_ns - self._stamp_ns) / 1e9
        earlier = self._carried_over(relative(pose, self._pose), seconds)
        self._stamp_ns, self._pose = stamp_ns, pose.copy()
        if earlier is None:
            return self._start(detections)

        best = max(earlier.score.max(), detections[0].score if detections else 0.0)
        strong = [line for line in detections if line.score >= _WEAKEST_TRACKED * best]
        lines = Tracks.of(strong, self._range).joined(earlier) if strong else earlier
        continued, tracks, new, missed, covered = associate(lines, len(strong), self._range)
        if len(continued):
            smooth(lines, continued, tracks, self._pose_correction, self._range)
        lines.id[new], lines.evidence[new] = self._new_ids(len(new)), first_evidence(lines, new)
        # A line that was seen only briefly fades by the frame: at 30 Hz, a flicker must not linger for a second.
        frames = lines.frames[missed]
        lines.score[missed] *= np.minimum(0.5 ** (seconds / _UNSEEN_HALF_LIFE_S), frames / (frames + 1))
        lines.evidence[missed] *= EVIDENCE_KEPT

        rows = np.concatenate([continued, new, missed[lines.score[missed] >= _WEAKEST_TRACKED * best]])
        rows = rows[np.argsort(-lines.score[rows], kind="stable")]
        self._tracks = lines.take(rows)
        return lines.take(rows[~np.isin(rows, covered)]).elements(self._range, self._has_sigma)

    def _carried_over(self, now_from_then: Array, seconds: float) -> Tracks | None:
        if self._tracks is None or seconds < 0:
            return None
        tracks = self._tracks.moved(now_from_then, seconds)
        in_range = depth_in_range(as_pairs(tracks.points), self._range).max(axis=1) > 0
        rows = np.flatnonzero(in_range & (tracks.unseen_s <= _LONGEST_UNSEEN_S))
        return tracks.take(rows) if len(rows) else None

    def _start(self, detections: Sequence[MapElement]) -> list[MapElement]:
        ids = self._new_ids(len(detections))
        self._tracks, self._pose_correction = None, PoseCorrection(self._range)
        if strong := [line for line in detections if line.score >= _WEAKEST_TRACKED * detections[0].score]:
            lines, self._has_sigma = Tracks.of(strong, self._range), len(strong[0].sigma) > 0
            new = associate(lines, lines.size, self._range).new
            lines.id[new], lines.evidence[new] = ids[0] + new, first_evidence(lines, new)
            self._tracks = lines.take(new)
        return [replace(line, id=number, frames_tracked=1) for line, number in zip(detections, ids, strict=True)]

    def _new_ids(self, count: int) -> range:
        self._next_id += count
        return range(self._next_id - count, self._next_id)
