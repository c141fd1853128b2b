"""A bag of what the node would have published on `~/map`, `~/markers`, `~/lanes`, `~/ego_lane` and `~/road`."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from mambamap_ros.data.local_map import LocalMap
from mambamap_ros.export.messages.lanes import ego_path, lane_map, occupancy_grid
from mambamap_ros.export.messages.markers import DEFAULT_LIFETIME_S, Markers
from mambamap_ros.export.messages.vector_map import vector_map
from mambamap_ros.export.pictures.shapes import Shape
from mambamap_ros.resources import shipped
from mambamap_ros.sources.bags.writer import BagWriter


class MapBag:
    def __init__(self, folder: Path) -> None:
        self._writer = BagWriter(folder, _store())
        self._writer.open()
        self._markers = Markers(_type_with_defaults, DEFAULT_LIFETIME_S)

    def add(self, local_map: LocalMap, shapes: Sequence[Shape], recorded_ns: int) -> None:
        message = vector_map(_type_with_defaults, local_map)
        recorded_ns = max(0, recorded_ns)  # A stamp can be negative, and a time of recording cannot.
        self._writer.add("/mambamap/map", recorded_ns, message)
        self._writer.add("/mambamap/markers", recorded_ns, self._markers.update(message.header, shapes))
        for topic, build in (("lanes", lane_map), ("ego_lane", ego_path), ("road", occupancy_grid)):
            self._writer.add(f"/mambamap/{topic}", recorded_ns, build(_type_with_defaults, local_map))

    def close(self) -> None:
        self._writer.close()


@cache
def _store() -> Any:
    store = get_typestore(Stores.ROS2_JAZZY)
    for path in shipped("msg").glob("*.msg"):
        store.register(get_types_from_msg(path.read_text(), f"mambamap_ros/msg/{path.stem}"))
    return store


@cache
def _type_with_defaults(name: str) -> Any:
    """rosbags wants every field given, and numbers in NumPy arrays."""
    base, fields = _store().types[name], dict(_store().fielddefs[name][1])
    defaults = {field: _default(*kind) for field, kind in fields.items()}
    if name == "geometry_msgs/msg/Quaternion":
        defaults["w"] = 1.0
    lists = {field: details[0] for field, (node, details) in fields.items() if node == Nodetype.SEQUENCE}
    numbers = {field: item[0] for field, (node, item) in lists.items() if node == Nodetype.BASE and item[0] != "string"}

    def fill_in(self: Any, **given: Any) -> None:
        values = defaults | given
        base.__init__(self, **values | {field: np.array(values[field], dtype) for field, dtype in numbers.items()})

    return type(base.__name__, (base,), {"__init__": fill_in})


def _default(node: Nodetype, details: Any) -> Any:
    if node == Nodetype.NAME:
        return _type_with_defaults(details)()
    return [] if node == Nodetype.SEQUENCE else "" if details[0] == "string" else 0
