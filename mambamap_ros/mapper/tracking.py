"""Ids for a stream of detections."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from mambamap_ros.geometry.polylines import MapRange
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.local_map import MapElement


class Tracker:
    def __init__(self, map_range: MapRange) -> None:
        self._ids = count()

    def reset(self) -> None:
        """Forget all lines. Their ids are never used again."""

    def update(self, detections: Sequence[MapElement], stamp_ns: int, pose: Array) -> list[MapElement]:
        """Best first. `pose` is vehicle to world."""
        return [replace(element, id=next(self._ids)) for element in detections]
