"""The map of a drive for as long as its poses belong together."""

from array import array
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from mambamap_ros.data.lanes import StopLine
from mambamap_ros.data.local_map import Label, LocalMap, MapElement
from mambamap_ros.export.global_map.level import Level
from mambamap_ros.export.global_map.merging.beads import BEAD, add_lines
from mambamap_ros.export.global_map.merging.chains import lines_of
from mambamap_ros.export.global_map.merging.crossings import CROSSING, add_crossings, outlines_of
from mambamap_ros.export.global_map.merging.stop_lines import STOP_LINE, add_stop_lines, stop_lines_of
from mambamap_ros.export.global_map.merging.tiles import Tiles
from mambamap_ros.export.global_map.merging.view import GlobalElement, View
from mambamap_ros.geometry.poses import Array, yaw_of

_STEP_M, _LONGEST_STEP_M = 1.0, 5.0
_VIEWS_AT_A_PLACE = 3
_LONGEST_PATH_STEP_M = 30.0
_MOST_EARLIER_VIEWS = 64
_REPLAY_SLACK_M, _REPLAY_SLACK_S = 5.0, 0.5


class MapPart:
    """Its lines and paths are in the `level` frame, which is the fixed frame wherever that has z up."""

    memory_m = 30.0
    """About the attention of one pass, so that a later pass overrules an earlier one."""

    def __init__(self, fixed_frame: str, level: Level) -> None:
        self.fixed_frame, self.level = fixed_frame, level
        self._has_sigma = False
        self._place = np.full(2, np.inf)
        self._views_here = 0
        self._paths: list[array[float]] = []
        self.forget_lines()

    def forget_lines(self) -> None:
        """The path stays."""
        self._beads, self._crossings, self._stop_lines = Tiles(BEAD), Tiles(CROSSING), Tiles(STOP_LINE)
        self._earlier: deque[View] = deque(maxlen=_MOST_EARLIER_VIEWS)
        self._elements: list[GlobalElement] | None = None  # Kept until the next view, for all who write the map.

    def add(self, local_map: LocalMap) -> None:
        """A vehicle that stands adds only its first few frames: more would repeat the same errors."""
        pose = self.level.from_fixed @ local_map.ego_pose
        moved = float(np.linalg.norm(pose[:2, 3] - self._place))
        if moved > _LONGEST_PATH_STEP_M:
            self._paths.append(array("d"))
            self._earlier.clear()
            moved = _STEP_M
        if moved >= _STEP_M:
            self._place, self._views_here = pose[:2, 3].copy(), 0
            self._paths[-1].extend([*pose[:3, 3], yaw_of(pose), local_map.stamp_ns / 1e9])
        elif self._views_here >= (_VIEWS_AT_A_PLACE if len(self._paths[-1]) == 5 else 1):
            return
        if local_map.masked and not local_map.cameras:
            return
        self._views_here += 1
        self._elements = None

        driven = float(np.clip(moved, _STEP_M, _LONGEST_STEP_M))
        view = View(pose, local_map.map_range, driven, local_map.out_of_view, self.memory_m)
        earlier = self._views_before(view)
        elements = [element for element in local_map.elements if _is_usable(element, view)]
        if view.out_of_view:  # What is only remembered has had its vote.
            elements = [piece for element in elements for piece in element.outside(view.out_of_view)]
        self._has_sigma |= any(len(element.sigma) for element in elements)
        add_lines(self._beads, [e for e in elements if e.label is not Label.CROSSING], view, earlier)
        add_crossings(self._crossings, [e for e in elements if e.label is Label.CROSSING], view, earlier)
        add_stop_lines(self._stop_lines, local_map.stop_lines, view, earlier)

    def _views_before(self, view: View) -> Sequence[View]:
        """Those that may have covered the same ground. This one is kept for the next."""
        while self._earlier and np.linalg.norm(self._earlier[0].position - view.position) > 2 * view.reach:
            self._earlier.popleft()
        earlier = list(self._earlier)
        self._earlier.append(view)
        return earlier

    def resumes_with(self, local_map: LocalMap) -> bool:
        """Whether the vehicle was at this very place at this very time, as when a bag is played again."""
        if local_map.fixed_frame != self.fixed_frame:
            return False
        seconds, position = local_map.stamp_ns / 1e9, (self.level.from_fixed @ local_map.ego_pose)[:2, 3]
        for path in self._timed_paths():
            then = [np.interp(seconds, path[:, 4], path[:, axis]) for axis in (0, 1)]
            during = path[0, 4] - _REPLAY_SLACK_S <= seconds <= path[-1, 4] + _REPLAY_SLACK_S
            if during and np.linalg.norm(position - then) < _REPLAY_SLACK_M:
                return True
        return False

    def break_path(self) -> None:
        self._place = np.full(2, np.inf)

    def paths(self) -> list[Array]:
        """Each unbroken stretch that was driven, as [n, 4]: x, y, z and yaw."""
        return [path[:, :4] for path in self._timed_paths()]

    def elements(self) -> list[GlobalElement]:
        if self._elements is None:
            self._elements = self._elements_of(self._beads.all(), self._crossings.all())
        return list(self._elements)

    def stop_lines(self) -> list[StopLine]:
        """Their points have a height too."""
        return stop_lines_of(self._stop_lines.all())

    def near(self, position: Array, radius: float) -> list[GlobalElement]:
        """Nearest first. Lines are cut at the radius."""
        found = self._elements_of(self._beads.within(position, radius), self._crossings.within(position, radius))
        centre = shapely.Point(position)
        return sorted(found, key=lambda element: centre.distance(shapely.LineString(element.points)))

    def _timed_paths(self) -> list[Array]:
        return [np.array(path).reshape(-1, 5) for path in self._paths]

    def _elements_of(self, beads: np.ndarray, crossings: np.ndarray) -> list[GlobalElement]:
        elements = lines_of(beads) + outlines_of(crossings)
        return elements if self._has_sigma else [replace(element, sigma=np.empty((0, 2))) for element in elements]


def _is_usable(element: MapElement, view: View) -> bool:
    if not element.detected and element.frames_tracked == 1:  # Or one false sighting would count as two.
        return False
    in_reach = (abs(element.points) < 2 * view.reach).all()
    return bool(element.score > 0 and len(element.points) > 1 and in_reach and np.isfinite(element.sigma).all())
