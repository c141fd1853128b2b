"""What a fault that the mapper has just found means for the map so far."""

from typing import Literal

import numpy as np

from mambamap_ros.data.calibration import CAMERAS_SWAPPED, CLOCK_CHANGED, RIG_CHANGED, STALLED
from mambamap_ros.data.local_map import LocalMap
from mambamap_ros.export.global_map.merging.part import MapPart
from mambamap_ros.geometry.poses import Array, metres_apart

Verdict = Literal["go on", "wait", "new part", "begin again"]

_FROM_THE_START_M = {STALLED: 0.0, RIG_CHANGED: 60.0, CAMERAS_SWAPPED: 60.0, CLOCK_CHANGED: 200.0}
"""A fault that is found within this far was there from the start."""
_CAUGHT_UP_STEPS, _CAUGHT_UP_M = 2.0, 0.5


class Retractions:
    def __init__(self) -> None:
        self._was_confirmed = False
        self._last: Array | None = None
        self._since_stall: list[Array] = []

    def verdict(self, local_map: LocalMap, part: MapPart | None) -> Verdict:
        cause, was_confirmed = local_map.memory_cleared, self._was_confirmed
        self._was_confirmed |= local_map.calibration.state == "confirmed"
        if cause == STALLED and self._last is not None:
            self._since_stall = [self._last]
        if local_map.has_pose:
            self._last = local_map.ego_pose.copy()
        if part and cause in _FROM_THE_START_M:
            # A rig that was right at first has changed since, and its first maps stand.
            changed_since = was_confirmed and cause in (RIG_CHANGED, CAMERAS_SWAPPED)
            if not changed_since and _length(part) <= _FROM_THE_START_M[cause]:
                return "begin again"
        if cause == CLOCK_CHANGED:
            return "new part"
        return self._after_a_stall(local_map.ego_pose) if self._since_stall and local_map.has_pose else "go on"

    def _after_a_stall(self, pose: Array) -> Verdict:
        """A pose that leaps to where the vehicle is fits the map. One that goes on from where it stood does not."""
        self._since_stall.append(pose.copy())
        if len(self._since_stall) < 3:
            return "wait"
        (stood, returned, _), self._since_stall = self._since_stall, []
        caught_up = metres_apart(stood, returned) > _CAUGHT_UP_STEPS * metres_apart(returned, pose) + _CAUGHT_UP_M
        return "go on" if caught_up else "new part"


def _length(part: MapPart) -> float:
    return float(sum(np.linalg.norm(np.diff(path[:, :2], axis=0), axis=1).sum() for path in part.paths()))
