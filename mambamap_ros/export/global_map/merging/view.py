"""What one frame could see, and how much its word counts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely
from numpy.typing import NDArray

from mambamap_ros.data.local_map import MapElement
from mambamap_ros.geometry.area import Area
from mambamap_ros.geometry.polylines import MapRange, depth_in_range
from mambamap_ros.geometry.poses import Array, planar_pose, transform_points, yaw_of

LEAST_SUPPORT = 0.35
"""The share of its views in which something must have been seen."""
FORGOTTEN_SUPPORT = 0.15
LEAST_SIGHTINGS = 2
OTHER_LEVEL_M = 4.0

_EDGE_M = 0.4
_HALF_ATTENTION_M = 15.0
_LEAST_SIGMA_M = 0.02


@dataclass(frozen=True, eq=False)
class GlobalElement(MapElement):
    """`points` are in the fixed frame, and `sigma` is the uncertainty across the line, the same in both columns."""

    heights: Array = field(default_factory=lambda: np.empty(0))
    """[n] metres."""

    @property
    def with_heights(self) -> Array:
        return np.column_stack([self.points, self.heights])


class View:
    def __init__(self, pose: Array, map_range: MapRange, driven: float, out_of_view: Area, memory_m: float) -> None:
        """The view counts for the `driven` metres since the last, so the map depends on neither speed nor rate."""
        self.pose, self.position, self.driven = pose, pose[:2, 3], driven
        self.rotation = planar_pose(0, 0, yaw_of(pose))[:2, :2]
        self._range, self.half_range = map_range, np.divide(map_range, 2)
        self.out_of_view, self._nearly_out_of_view = out_of_view, out_of_view.grown(_EDGE_M)
        self._memory_m = memory_m
        self.reach = float(np.hypot(*self.half_range))

    def to_world(self, points: Array) -> Array:
        """[n, 2] vehicle points to [n, 3]. Maps are flat, so the vehicle's tilt gives only the height."""
        return np.column_stack([points @ self.rotation.T + self.position, transform_points(self.pose, points)[:, 2]])

    def to_vehicle(self, points: Array) -> Array:
        return np.asarray((points[:, :2] - self.position) @ self.rotation)

    def inside(self, vehicle_points: Array) -> NDArray[np.bool_]:
        """False on the edge of the range and of the cameras' view, where lines are cut."""
        in_range = np.asarray(depth_in_range(vehicle_points, self._range) > _EDGE_M)
        return in_range & ~self._nearly_out_of_view.holds(vehicle_points) if self.out_of_view else in_range

    def ground(self) -> shapely.Geometry:
        """What the cameras look at, in the fixed frame."""
        in_view = shapely.box(*-self.half_range, *self.half_range).difference(self.out_of_view.shape)
        return shapely.transform(in_view, lambda points: self.to_world(points)[:, :2])

    def on_level(self, points: Array) -> NDArray[np.bool_]:
        """False for a bridge above or a road below."""
        return np.asarray(abs((points - self.pose[:3, 3]) @ self.pose[:3, 2]) < OTHER_LEVEL_M)

    def attention(self, points: Array) -> Array:
        """What seeing or missing each point counts for: far things are often missed."""
        distances = np.linalg.norm(points[:, :2] - self.position, axis=1)
        return np.asarray(self.driven / (1 + (distances / _HALF_ATTENTION_M) ** 2))

    def fading(self, attention: Array) -> Array:
        return np.exp(-attention / self._memory_m)


def attention_so_far(views: Sequence[View], points: Array) -> Array:
    """What something new was missed for, in views given oldest first."""
    total = np.zeros(len(points))
    for view in views:
        attention = view.attention(points) * view.inside(view.to_vehicle(points))
        total = total * view.fading(attention) + attention
    return total


def count_view(records: np.ndarray, view: View, attention: Array, *further_sums: str) -> None:
    """Adds a view to beads or crossings, and fades what earlier views said of them."""
    fade = view.fading(attention)
    for name in ("viewed", "seen", "scored", "precision"):
        records[name] *= fade
    for name in further_sums:
        records[name] *= fade[:, None]
    records["viewed"] += attention


def sigma_of(element: MapElement) -> Array:
    """The model's, or else one that grows with distance."""
    if len(element.sigma):
        return np.maximum(element.sigma, _LEAST_SIGMA_M)
    return np.repeat(0.2 + 0.02 * np.linalg.norm(element.points, axis=1, keepdims=True), 2, axis=1)
