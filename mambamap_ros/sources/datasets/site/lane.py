"""A lane of a site's map."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import shapely

from mambamap_ros.geometry.polylines import arc_lengths, dotted, resample
from mambamap_ros.geometry.poses import Array

SideKind = Literal["solid", "dashed", "kerb", "virtual", "unknown"]


class Side(NamedTuple):
    points: Array
    """[n, 3], in the direction of travel."""
    kind: SideKind
    """A double line with a solid part is solid."""
    way: str
    """Its id in the file."""


@dataclass(eq=False)
class SiteLane:
    id: str
    left: Side
    right: Side
    is_margin: bool = False
    """A shoulder, or a bicycle lane on the road."""
    one_way: bool = True
    turns: bool = False
    """It has Autoware's `turn_direction`, as lanes in junctions do."""
    given_centre: Array | None = None
    left_neighbour: "SiteLane | None" = field(default=None, repr=False)
    """The lane that shares that side. It runs the other way if the side is its left too."""
    right_neighbour: "SiteLane | None" = field(default=None, repr=False)
    successors: list["SiteLane"] = field(default_factory=list, repr=False)

    @cached_property
    def centre(self) -> Array:
        """[n, 3], in the direction of travel, with a point at least every metre."""
        if self.given_centre is not None:
            return dotted(self.given_centre, 1)
        count = 2 + int(max(arc_lengths(side.points)[-1] for side in (self.left, self.right)))
        return (resample(self.left.points, count) + resample(self.right.points, count)) / 2

    @cached_property
    def area(self) -> shapely.Geometry:
        return area_within(np.concatenate([self.left.points, self.right.points[::-1]]))

    @property
    def ends(self) -> Array:
        """[2, 2, 2]: the edges across its start and its end."""
        return np.stack([self.left.points[[0, -1], :2], self.right.points[[0, -1], :2]], axis=1)


def area_within(outline: Array) -> shapely.Geometry:
    """Valid, even if the outline crosses itself."""
    area = shapely.Polygon(outline[:, :2])
    return area if area.is_valid else shapely.make_valid(area).buffer(0)
