"""A whole drive as one map, in the fixed frame. `map_files.save` writes it."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mambamap_ros.data.local_map import LocalMap
from mambamap_ros.export.global_map.level import Level
from mambamap_ros.export.global_map.merging.part import MapPart
from mambamap_ros.export.global_map.merging.view import GlobalElement
from mambamap_ros.export.global_map.retractions import Retractions
from mambamap_ros.geometry.drive_breaks import GAP, DriveWatch, StampedPose, Tolerance
from mambamap_ros.geometry.poses import metres_apart, transform_points

# Wider than the mapper's: its memory refills in seconds, but a map stays split.
_TOLERANCE = Tolerance(gap_s=30, noise_m=2.5, noise_deg=12, acceleration_m_per_s2=10)
_PARKED_M = 5.0
_MOST_UNPLACED = 100


class GlobalMap:
    """Not for several threads at once.

    Poses from before a pose jump or a change of fixed frame do not fit those after it, so either begins a new part.
    """

    def __init__(self) -> None:
        self.parts: list[MapPart] = []
        self.current: MapPart | None = None
        self.has_begun_again = False
        """Whether the last `add` dropped the current part's lines."""
        self._drive = DriveWatch(_TOLERANCE)
        self._retractions = Retractions()
        self._unplaced: list[LocalMap] | None = []
        """The first frames, while they have no global frame. A localiser often speaks a little after the odometry."""

    def add(self, local_map: LocalMap) -> None:
        """A frame without a pose is left out. So are the first ones, if a fault is found that they were made with."""
        verdict = self._retractions.verdict(local_map, self.current)
        self.has_begun_again = verdict == "begin again"
        if self.current and self.has_begun_again:
            self.current.forget_lines()
            self._unplaced, self._drive = self._unplaced and [], DriveWatch(_TOLERANCE)
        if verdict == "new part":
            self.current, self._drive = None, DriveWatch(_TOLERANCE)
        if verdict == "wait" or not local_map.has_pose:
            return
        if self._unplaced is not None:
            self._place_first_frames(self._unplaced, local_map)
        self._merge(local_map.in_global_frame())

    def _place_first_frames(self, unplaced: list[LocalMap], now: LocalMap) -> None:
        if now.global_from_fixed is None and len(unplaced) < _MOST_UNPLACED:
            unplaced.append(now)
            return
        self._unplaced = None
        if now.global_from_fixed is not None and [part.fixed_frame for part in self.parts] == [now.fixed_frame]:
            self.parts, self.current, self._drive = [], None, DriveWatch(_TOLERANCE)
            for each in unplaced:
                placed = replace(each, global_frame=now.global_frame, global_from_fixed=now.global_from_fixed)
                self._merge(placed.in_global_frame())

    def _merge(self, local_map: LocalMap) -> None:
        last = self._drive.latest
        now = StampedPose(local_map.stamp_ns, local_map.ego_pose.copy(), (local_map.fixed_frame,))
        cause = self._drive.add(now)
        parked = last and cause.startswith(GAP) and metres_apart(last.pose, now.pose) <= _PARKED_M
        if self.current is None or (cause and not parked):
            self.current = self._part_for(local_map, went_back=last is not None and now.stamp_ns < last.stamp_ns)
        self.current.add(local_map)

    def elements(self) -> list[GlobalElement]:
        """All of the current part. They are `MapElement`s whose points are in the fixed frame."""
        return list(map(self.current.level.in_fixed, self.current.elements())) if self.current else []

    def near(self, position: ArrayLike, radius: float = 150.0, max_points: int = 10_000) -> list[GlobalElement]:
        """The current part within `radius` metres of (x, y), nearest first, with at most `max_points` in all.

        The time that this takes does not grow with the drive. An id is unique within one answer. In an ECEF or
        tilted frame, `position` needs its z too.
        """
        if self.current is None:
            return []
        level = self.current.level
        found = self.current.near(transform_points(level.from_fixed, np.asarray(position, float)[:3])[:2], radius)
        totals = np.cumsum([len(element.points) for element in found])
        return list(map(level.in_fixed, found[: np.searchsorted(totals, max_points, side="right")]))

    def _part_for(self, local_map: LocalMap, went_back: bool) -> MapPart:
        if went_back:
            for part in self.parts:
                if part.resumes_with(local_map):
                    part.break_path()
                    return part
        self.parts.append(MapPart(local_map.fixed_frame, Level.at(local_map.ego_pose)))
        return self.parts[-1]
