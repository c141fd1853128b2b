"""The flat map of one stretch of a drive."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from mambamap_ros.data.local_map import Label, MapElement, Marking
from mambamap_ros.geometry.polylines import MapRange
from mambamap_ros.geometry.poses import Array
from mambamap_ros.sources.datasets.drives import in_range
from mambamap_ros.sources.datasets.site.lane import SiteLane
from mambamap_ros.sources.datasets.truth.markings import MarkedLines


@dataclass(frozen=True, eq=False)
class Roads:
    """Lines are [n, 2] metres in the map's frame, each whole."""

    lines: dict[Label, list[Array]]
    marked_dividers: MarkedLines
    stop_lines: list[Array]
    lanes: list[SiteLane]
    surface: Any
    """Of the lanes. If they do not fill the road, it is not all of the road."""
    open_ends: list[Array]
    """Edges across the road, past which it is not mapped."""

    @cached_property
    def markings(self) -> list[Marking]:
        """Of each divider as a whole."""
        return [self.marked_dividers.marking_along(line, np.eye(4)) for line in self.lines[Label.DIVIDER]]

    def elements(self, ego_pose: Array, map_range: MapRange) -> list[MapElement]:
        """Those in range, in the vehicle frame. Their ids do not last from frame to frame."""
        world = {label: [shapely.LineString(line) for line in lines] for label, lines in self.lines.items()}
        found = [(label, line) for label, lines in in_range(world, ego_pose, map_range).items() for line in lines]
        elements = [MapElement(number, label, 1.0, line) for number, (label, line) in enumerate(found)]
        return self.marked_dividers.mark(elements, ego_pose)
