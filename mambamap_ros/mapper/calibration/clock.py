"""How far the images' stamps are from the poses' clock: the shift at which both turn, sway and speed up together.

A straight road at a steady speed does not show it, and there it does not spoil the local map either.
"""

from collections import deque
from dataclasses import replace

import cv2
import numpy as np

from mambamap_ros.data.frame import Frame
from mambamap_ros.geometry.drive_breaks import DriveWatch, StampedPose
from mambamap_ros.geometry.poses import Array, make_pose, relative
from mambamap_ros.mapper.calibration.flow import rotation

_OFFSETS_S = np.arange(-60, 61) * 0.05
_LEAST_OFFSET_S = 0.15
_FORESEEN_S = 0.6
_SPACING_S, _MOST_POSES, _MOST_PAIRS, _LEAST_PAIRS = 0.09, 600, 24, 5
_TURN_NOISE = np.radians([0.2, 0.15, 0.25])
_DISTANCE_NOISE_M, _DISTANCE_NOISE = 0.1, 0.07
_LEAST_GAIN, _LEAST_RATIO = 12.0, 2.0  # Of the misfit, which is a negative log likelihood.
_RIVAL_S, _RIVAL_GAIN = 0.3, 4.0


class ClockWatch:
    def __init__(self, offset_s: float = 0.0) -> None:
        self.offset_s = offset_s
        self.is_suspected = False
        self._drive, self._start_ns = DriveWatch(), 0
        self._poses: deque[Array] = deque(maxlen=_MOST_POSES)
        self._log: deque[Array] = deque(maxlen=_MOST_POSES)
        """For each pose: seconds, and the sums so far of the turns about three axes and of the metres driven."""
        self._seen: deque[Array] = deque(maxlen=_MOST_PAIRS)
        """For each pair: from and to what second, the same four as the images show them, and the turns' noise."""

    def corrected(self, frame: Frame) -> Frame:
        """Notes the frame's pose, and gives it those of the moments when its images were really taken."""
        if frame.ego_pose is None:
            return frame
        self._note(StampedPose(frame.stamp_ns + round(frame.clock_offset_s * 1e9), frame.ego_pose))
        left_s = self.offset_s - frame.clock_offset_s
        if abs(left_s) < 1e-3:
            return frame
        seconds = self._seconds(frame.stamp_ns) + self.offset_s
        if len(self._log) < 2 or left_s > _FORESEEN_S or seconds < self._log[0][0] - _FORESEEN_S:
            return replace(frame, ego_pose=None, no_pose_cause="the images' stamps are too far from the poses' clock")
        fired = [(frame.stamp_ns if each.stamp_ns is None else each.stamp_ns) - frame.stamp_ns for each in frame.images]
        pose, *own = self._poses_at(seconds + np.array([0, *fired]) / 1e9)
        images = [replace(image, ego_pose=each) for image, each in zip(frame.images, own, strict=True)]
        return replace(frame, ego_pose=pose, images=images, clock_offset_s=self.offset_s)

    def add(self, from_ns: int, to_ns: int, step: Array, turn_sigma: Array, metres: float | None) -> bool:
        """Takes the motion that the images show. Returns whether the offset has changed by much."""
        times, turn = [self._seconds(from_ns), self._seconds(to_ns)], _turn_of(step)
        noise = np.hypot(_TURN_NOISE, 2 * turn_sigma)
        self._seen.append(np.array([*times, *turn, np.nan if metres is None else metres, *noise]))
        if len(self._seen) < _LEAST_PAIRS or len(self._log) < 4:
            return False
        misfits = self._misfits(np.append(_OFFSETS_S, self.offset_s))
        # An offset is compared with the present one only on the pairs for which there are poses under both.
        gains = np.nansum(misfits[-1] - misfits[:-1], axis=1)
        best = int(gains.argmax())
        found = round(float(_OFFSETS_S[best]), 2) if abs(_OFFSETS_S[best]) >= _LEAST_OFFSET_S - 1e-6 else 0.0
        moved = abs(found - self.offset_s)
        self.is_suspected = moved > 0 and gains[best] > _LEAST_GAIN / 3
        is_clear = gains[best] - gains[abs(_OFFSETS_S - _OFFSETS_S[best]) > _RIVAL_S].max() > _RIVAL_GAIN
        is_better = gains[best] > max(_LEAST_GAIN, (_LEAST_RATIO - 1) * np.nansum(misfits[best]))
        refines = self.offset_s and moved < _LEAST_OFFSET_S and gains[best] > _RIVAL_GAIN / 2
        if not (is_clear and (is_better or refines)):
            return False
        self.offset_s, self.is_suspected = found, False
        return moved >= _LEAST_OFFSET_S - 1e-6

    def _seconds(self, stamp_ns: int) -> float:
        return (stamp_ns - self._start_ns) / 1e9

    def _note(self, now: StampedPose) -> None:
        # When the source takes the offset over, its poses go back by that much.
        if self._log and -_OFFSETS_S[-1] - 1 < self._seconds(now.stamp_ns) - self._log[-1][0] < _SPACING_S:
            return
        if self._drive.add(now) or not self._log:
            self._start_ns = now.stamp_ns
            for each in (self._poses, self._log, self._seen):
                each.clear()
        step = relative(self._poses[-1], now.pose) if self._poses else np.eye(4)
        sums = (self._log[-1][1:] if self._log else 0) + np.append(_turn_of(step), np.hypot(*step[:2, 3]))
        self._log.append(np.append(self._seconds(now.stamp_ns), sums))
        self._poses.append(now.pose)

    def _misfits(self, offsets: Array) -> Array:
        """[offsets, pairs]. Not a number where the poses are not known."""
        log, seen = np.array(self._log), np.array(self._seen)
        sums = _smoothly(seen[:, :2] + offsets[:, None, None], log[:, 0], log[:, 1:])
        told = sums[:, :, 1] - sums[:, :, 0]
        errors = (told[..., :3] - seen[:, 2:5]) / seen[:, 6:]
        # The images give distances only as well as the cameras' height is known.
        both = np.isfinite(told[..., 3] + seen[:, 5])
        told_m, seen_m = np.where(both, told[..., 3], 0), np.where(both, seen[:, 5], 0)
        scale = (told_m.sum(axis=1, keepdims=True) + 1) / (seen_m.sum(axis=1, keepdims=True) + 1)
        too_far = (told_m - scale * seen_m) / (_DISTANCE_NOISE_M + _DISTANCE_NOISE * seen_m)
        return np.asarray(2 * (np.log1p(errors**2 / 3).sum(axis=2) + np.log1p(too_far**2 / 3)))

    def _poses_at(self, seconds: Array) -> list[Array]:
        times, poses = np.array([row[0] for row in self._log]), []
        for second, after in zip(seconds, np.searchsorted(times, seconds).clip(1, len(times) - 1), strict=True):
            share = (second - times[after - 1]) / (times[after] - times[after - 1])
            step = relative(self._poses[after - 1], self._poses[after])
            turn = _turn_of(step)  # Along an arc, whose chord turns half as fast as the vehicle.
            moved = share * rotation(turn * (share - 1) / 2) @ step[:3, 3]
            poses.append(self._poses[after - 1] @ make_pose(moved, rotation(share * turn)))
        return poses


def _smoothly(wanted: Array, known: Array, values: Array) -> Array:
    """By cubics, since straight lines would favour whole frames. scipy's splines are slow to import."""
    before = (np.searchsorted(known, wanted) - 1).clip(0, len(known) - 2)
    slopes, length = np.gradient(values, known, axis=0), np.diff(known)[before][..., None]
    share, rise = (wanted - known[before])[..., None] / length, values[before + 1] - values[before]
    bend = (1 - share) * (slopes[before] * length - rise) + share * (rise - slopes[before + 1] * length)
    return np.where(abs(share - 0.5) < 0.501, values[before] + share * rise + share * (1 - share) * bend, np.nan)


def _turn_of(step: Array) -> Array:
    return np.asarray(cv2.Rodrigues(step[:3, :3])[0], np.float64).ravel()
