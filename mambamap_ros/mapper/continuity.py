"""Whether a frame carries on the drive of the frame before it."""

from typing import NamedTuple

import numpy as np

from mambamap_ros.geometry.drive_breaks import POSE_JUMPED, why_another_drive
from mambamap_ros.geometry.poses import Array

# All well beyond what a road vehicle does, so that only a fault trips them.
_ACCELERATION_M_PER_S2 = 20.0
_POSITION_NOISE_M = 1.0
_TURN_DEG_PER_S = 150.0
_TURN_NOISE_DEG = 5.0


class Moment(NamedTuple):
    stamp_ns: int
    frames: tuple[str, str]
    """The names of the vehicle frame and the fixed frame."""
    pose: Array


def turn_deg(before: Array, after: Array) -> float:
    """The angle between two poses, about whichever axis."""
    return float(np.degrees(np.arccos(np.clip(((before[:3, :3] * after[:3, :3]).sum() - 1) / 2, -1, 1))))


def why_broken(past: list[Moment], now: Moment) -> str:
    """Empty if `now` follows on from `past`, which is oldest first. Only its last two moments count."""
    if not past:
        return ""
    last = past[-1]
    if now.frames != last.frames:
        return "the vehicle frame or the fixed frame changed"
    seconds = (now.stamp_ns - last.stamp_ns) / 1e9
    if cause := why_another_drive(seconds, last.pose, now.pose):
        return cause
    if turn_deg(last.pose, now.pose) > _TURN_NOISE_DEG + _TURN_DEG_PER_S * seconds:
        return f"{POSE_JUMPED} in heading"
    if len(past) > 1 and past[-2].stamp_ns < last.stamp_ns and _leaves_its_course(past[-2], last, now):
        return POSE_JUMPED
    return ""


def _leaves_its_course(first: Moment, last: Moment, now: Moment) -> bool:
    """Whether it is far from every place between stopping dead and keeping its velocity."""
    before_s, since_s = (last.stamp_ns - first.stamp_ns) / 1e9, (now.stamp_ns - last.stamp_ns) / 1e9
    expected = (last.pose[:3, 3] - first.pose[:3, 3]) * since_s / before_s
    moved = now.pose[:3, 3] - last.pose[:3, 3]
    nearest = expected * np.clip(moved @ expected / (expected @ expected + 1e-12), 0, 1)
    allowed = (_POSITION_NOISE_M / before_s + _ACCELERATION_M_PER_S2 * since_s / 2) * (before_s + since_s)
    by_turning = np.linalg.norm(expected) * np.radians(turn_deg(last.pose, now.pose))
    return bool(np.linalg.norm(moved - nearest) > allowed + by_turning)
