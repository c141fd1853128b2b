"""The flat map of one stretch of a drive."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from mambamap_ros.data.local_map import Label, MapElement, Marking
from mambamap_ros.geometry.polylines import MapRange, as_complex
from mambamap_ros.geometry.poses import Array, yaw_of
from mambamap_ros.sources.datasets.drives import in_range
from mambamap_ros.sources.datasets.site.lane import SiteLane
from mambamap_ros.sources.datasets.truth.markings import MarkedLines
from mambamap_ros.sources.datasets.truth.rules import Lines

_SIGHT_M, _OWN_ROAD_M = 28.0, 6.0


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

    @cached_property
    def shapes(self) -> dict[Label, list[shapely.LineString]]:
        return {label: [shapely.LineString(line) for line in lines] for label, lines in self.lines.items()}

    def in_range(self, ego_pose: Array, map_range: MapRange) -> Lines:
        return in_range(self.shapes, ego_pose, map_range)

    def elements(self, ego_pose: Array, map_range: MapRange) -> list[MapElement]:
        """Those in range, in the vehicle frame. Their ids do not last from frame to frame."""
        found = [(label, line) for label, lines in self.in_range(ego_pose, map_range).items() for line in lines]
        elements = [MapElement(number, label, 1.0, line) for number, (label, line) in enumerate(found)]
        return self.marked_dividers.mark(elements, ego_pose)

    def ends_in_sight(self, ego_pose: Array) -> bool:
        """Whether the map stops within range on the vehicle's own road. A side street may stop: it is seen little."""
        place, heading = complex(*ego_pose[:2, 3]), np.exp(1j * yaw_of(ego_pose))
        one, other = ((as_complex(np.reshape(self.open_ends, (-1, 2, 2))) - place) / heading).T
        middle, is_across = (one + other) / 2, abs((one - other).imag) > abs((one - other).real)
        return bool((is_across & (abs(middle.real) < _SIGHT_M) & (abs(middle.imag) < _OWN_ROAD_M)).any())
