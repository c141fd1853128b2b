"""Whether a ground-truth divider is solid or dashed, from the map's lines that it was cut or chained from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import shapely

from mambamap_ros.data.local_map import Label, MapElement, Marking
from mambamap_ros.geometry.polylines import resample
from mambamap_ros.geometry.poses import Array, planar_pose, transform_points, yaw_of

_SAMPLES, _AGREEING = 10, 7


class MarkedLines:
    def __init__(self, lines: Sequence[shapely.LineString], markings: Sequence[Marking]) -> None:
        self._index, self._markings = shapely.STRtree(lines), markings

    def marking_along(self, line: Array, ego_pose: Array) -> Marking:
        """That of most of the line, which is in the vehicle frame."""
        if not self._markings:
            return Marking.UNKNOWN
        inner = resample(line, _SAMPLES + 2)[1:-1]  # An end may be shared with a line of another kind.
        marking, count = Counter(self.markings_at(inner, ego_pose)).most_common(1)[0]
        return marking if count >= _AGREEING else Marking.UNKNOWN

    def markings_at(self, points: Array, ego_pose: Array) -> list[Marking]:
        in_world = transform_points(planar_pose(ego_pose[0, 3], ego_pose[1, 3], yaw_of(ego_pose)), points)
        return [self._markings[index] for index in self._index.nearest(shapely.points(in_world[:, :2]))]

    def mark(self, elements: list[MapElement], ego_pose: Array) -> list[MapElement]:
        return [
            replace(each, marking=self.marking_along(each.points, ego_pose)) if each.label is Label.DIVIDER else each
            for each in elements
        ]
