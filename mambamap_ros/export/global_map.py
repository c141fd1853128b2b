"""A whole drive as one map, in the fixed frame. `map_files.save` writes it."""

import numpy as np
from numpy.typing import ArrayLike

from mambamap_ros.export.merging.part import MapPart
from mambamap_ros.export.merging.view import GlobalElement
from mambamap_ros.mapper.local_map import LocalMap

_JUMP_M = 5.0
_LONGEST_GAP_S = 30.0
_FASTEST_M_PER_S, _HARDEST_M_PER_S2 = 100.0, 10.0


class GlobalMap:
    """Not for several threads at once.

    Poses from before a pose jump or a change of fixed frame do not fit those after it, so either begins a new part.
    """

    def __init__(self) -> None:
        self.parts: list[MapPart] = []
        self.current: MapPart | None = None
        self._stamp_ns, self._position = 0, np.zeros(2)
        self._velocity: np.ndarray | None = None

    @property
    def fixed_frame(self) -> str:
        """Of the current part; empty before the first frame with a pose."""
        return self.current.fixed_frame if self.current else ""

    def add(self, local_map: LocalMap) -> None:
        """A frame without a pose is left out."""
        if not local_map.has_pose:
            return
        position, seconds = local_map.ego_pose[:2, 3].copy(), (local_map.stamp_ns - self._stamp_ns) / 1e9
        step = position - self._position
        if self.current is None or local_map.fixed_frame != self.fixed_frame or self._is_jump(step, seconds):
            self.current, self._velocity = self._part_for(local_map), None
        elif seconds > 0:
            self._velocity = step / seconds
        self._stamp_ns, self._position = local_map.stamp_ns, position
        self.current.add(local_map)

    def elements(self) -> list[GlobalElement]:
        """All of the current part. They are `MapElement`s whose points are in the fixed frame."""
        return self.current.elements() if self.current else []

    def near(self, position: ArrayLike, radius: float = 150.0, max_points: int = 10_000) -> list[GlobalElement]:
        """The current part within `radius` metres of (x, y), nearest first, with at most `max_points` in all.

        The time that this takes does not grow with the drive. An id is unique within one answer.
        """
        found = self.current.near(np.asarray(position, float)[:2], radius) if self.current else []
        totals = np.cumsum([len(element.points) for element in found])
        return found[: np.searchsorted(totals, max_points, side="right")]

    def _is_jump(self, step: np.ndarray, seconds: float) -> bool:
        if seconds < 0:
            return True
        distance = np.linalg.norm(step)
        if seconds > _LONGEST_GAP_S:
            return bool(distance > _JUMP_M)
        if distance > _JUMP_M + _FASTEST_M_PER_S * seconds:
            return True
        if self._velocity is None:
            return False
        surprise = min(distance, np.linalg.norm(step - self._velocity * seconds))
        return bool(surprise > _JUMP_M + _HARDEST_M_PER_S2 * seconds**2)

    def _part_for(self, local_map: LocalMap) -> MapPart:
        if local_map.stamp_ns < self._stamp_ns:
            for part in self.parts:
                if part.resumes_with(local_map):
                    part.break_path()
                    return part
        self.parts.append(MapPart(local_map.fixed_frame))
        return self.parts[-1]
