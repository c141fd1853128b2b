"""Merges the local maps, and makes the global map's messages and files."""

import pickle
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Quaternion
from rclpy.serialization import serialize_message
from std_msgs.msg import Header

from mambamap_ros.atomic import TakenError
from mambamap_ros.data.local_map import LocalMap
from mambamap_ros.errors import InputError
from mambamap_ros.export import map_files
from mambamap_ros.export.global_map import GlobalMap
from mambamap_ros.export.global_map.georeference import check_origin
from mambamap_ros.export.global_map.level import Level
from mambamap_ros.export.messages.markers import Markers
from mambamap_ros.export.origin import Origin
from mambamap_ros.export.pictures.shapes import element_shapes
from mambamap_ros.geometry.poses import invert, quaternion_of
from mambamap_ros.ros.global_map.saving import new_autosave_folder, remove_old_autosaves, save_in_new_folder
from mambamap_ros.ros.parameters import Parameters
from mambamap_ros.ros.publishers.messages import ros_type, to_message

_MOST_POINTS = 10_000
_BOLDNESS = 0.5
_STANDING_M = 0.5


class MapKeeper:
    def __init__(self, parameters: Parameters) -> None:
        self._folder = Path(parameters.save_folder).expanduser().absolute()
        self._origin = Origin.parse(parameters.origin) if parameters.origin else None
        self._autosave_limit_mb = parameters.autosave_limit_mb
        self._latest: LocalMap | None = None
        self._begin()

    def _begin(self) -> None:
        self._map = GlobalMap()
        self._autosave_folder = new_autosave_folder(self._folder)
        self._autosaved_at = np.full(3, np.inf)
        self._has_grown = self._has_moved = False

    def add(self, local_map: LocalMap) -> None:
        parts = len(self._map.parts)
        self._map.add(local_map)
        if not local_map.has_pose:
            return
        local_map = local_map.in_global_frame()
        self._latest, self._has_grown = local_map, True
        self._has_moved |= bool(np.linalg.norm(local_map.ego_pose[:3, 3] - self._autosaved_at) > _STANDING_M)
        if len(self._map.parts) > parts:
            check_origin(self._origin, local_map.ego_pose)

    def clear(self) -> None:
        """The map so far stays in its autosave folder."""
        with suppress(InputError):
            self.autosave(at_end=True)
        self._begin()

    def snapshot(self) -> bytes:
        return pickle.dumps(self)

    def messages(self, radius: float) -> list[bytes]:
        """The map around the vehicle as a serialised VectorMap and MarkerArray, or nothing before the first `add`."""
        if self._latest is None:
            return []
        frame, position = self._latest.fixed_frame, self._latest.ego_pose[:3, 3]
        near: list[Any] = self._map.near(position, radius, _MOST_POINTS)
        box = (2 * radius, 2 * radius)
        whole = replace(self._latest, frame_id=frame, map_range=box, cameras=(), memory_frames=0, elements=near)
        # Viewers draw in float32, which at UTM coordinates needs an origin near the points.
        level = self._map.current.level if self._map.current else Level.at(self._latest.ego_pose)
        across = level.from_fixed[:2, :3].T
        lines = [replace(line, points=(line.with_heights - position) @ across, sigma=np.empty((0, 2))) for line in near]
        turn = Quaternion(**dict(zip("xyzw", quaternion_of(invert(level.from_fixed)).tolist(), strict=True)))
        # Each array replaces all before it: these never expire, and a viewer may have missed any number of arrays.
        markers = Markers(ros_type, 0, _BOLDNESS).update(Header(frame_id=frame), element_shapes(lines))
        for marker in markers.markers:
            marker.pose.position, marker.frame_locked = Point(x=position[0], y=position[1], z=position[2]), True
            marker.pose.orientation = turn
        message = to_message(whole)
        if level.kind in ("earth", "tilted"):  # There, x and y alone are no map.
            for element, line in zip(message.elements, near, strict=True):
                for point, z in zip(element.points, line.heights.tolist(), strict=True):
                    point.z = z
        return [serialize_message(message), serialize_message(markers)]

    def save(self) -> Path:
        return save_in_new_folder(self._map, self._folder, self._origin)

    def autosave(self, at_end: bool = False) -> Path | None:
        """Returns the drive's folder, if it has one. A parked vehicle does not wear out the disk."""
        if not (self._autosave_limit_mb and self._latest and self._map.parts):
            return None
        if self._has_moved or (at_end and self._has_grown):
            try:
                map_files.save(self._map, self._autosave_folder, self._origin)
            except TakenError:  # The user has edited a file there.
                self._autosave_folder = new_autosave_folder(self._folder)
                map_files.save(self._map, self._autosave_folder, self._origin)
            self._autosaved_at, self._has_grown, self._has_moved = self._latest.ego_pose[:3, 3], False, False
            remove_old_autosaves(self._folder, self._autosave_folder, self._autosave_limit_mb)
        return self._autosave_folder
