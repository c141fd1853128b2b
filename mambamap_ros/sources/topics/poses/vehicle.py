"""The frame in which maps are made. Models take its origin for the road."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from mambamap_ros.geometry.poses import Array, make_pose, turn_deg
from mambamap_ros.sources.topics.poses import transform_roles
from mambamap_ros.sources.topics.poses.transforms import NotYet, Transforms

_NONE_M, _HIGHEST_M, _FARTHEST_M = 0.01, 4.0, 15.0


class Vehicle(NamedTuple):
    frame: str
    """The maps' `frame_id`."""
    body: str
    """What a pose that does not name its frame is of."""
    height: float = 0.0
    """Of `frame` over the road. Mountings and poses are of the point on the road below it."""

    @property
    def frame_from_road(self) -> Array:
        return make_pose((0, 0, -self.height), np.eye(3))

    def mounting(self, transforms: Transforms, camera: str, stamp_ns: int) -> Array:
        return make_pose((0, 0, self.height), np.eye(3)) @ transforms.mounting(self.frame, camera, stamp_ns)


def find_vehicle(
    transforms: Transforms, chosen: str, camera_frames: Iterable[str], stamp_ns: int, known_height: float | None
) -> Vehicle:
    """A ground frame right below the vehicle's takes its place, unless that is `chosen`. Else it gives the height."""
    body = chosen or transform_roles.vehicle_frame(transforms, camera_frames)
    if known_height is not None:
        return Vehicle(body, body, known_height)
    for ground in transform_roles.ground_frames(transforms, body):
        with suppress(NotYet):
            pose = transforms.mounting(body, ground, stamp_ns)
            aside, height = np.linalg.norm(pose[:2, 3]), -pose[2, 3]
            if _NONE_M < height < _HIGHEST_M and aside < _FARTHEST_M:
                is_right_below = aside < _NONE_M and turn_deg(np.eye(4), pose) < 5
                return Vehicle(ground, body) if is_right_below and not chosen else Vehicle(body, body, height)
    return Vehicle(body, body)
