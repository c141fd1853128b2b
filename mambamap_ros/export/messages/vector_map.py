"""`LocalMap` to mambamap_ros/VectorMap."""

from typing import Any

from mambamap_ros.data.local_map import LocalMap, MapElement
from mambamap_ros.export.messages import Types
from mambamap_ros.geometry.poses import Array, quaternion_of
from mambamap_ros.sources.topics.stamps import SECOND


def vector_map(types: Types, local_map: LocalMap) -> Any:
    return types("mambamap_ros/msg/VectorMap")(
        header=header(types, local_map),
        fixed_frame=local_map.fixed_frame,
        ego_pose=pose(types, local_map.ego_pose),
        range_x=float(local_map.map_range[0]),
        range_y=float(local_map.map_range[1]),
        cameras=local_map.cameras,
        memory_frames=local_map.memory_frames,
        elements=[_element(types, element) for element in local_map.elements],
    )


def header(types: Types, local_map: LocalMap) -> Any:
    sec, nanosec = divmod(local_map.stamp_ns, SECOND)
    stamp = types("builtin_interfaces/msg/Time")(sec=sec, nanosec=nanosec)
    return types("std_msgs/msg/Header")(stamp=stamp, frame_id=local_map.frame_id)


def points(types: Types, on_ground: Array) -> list[Any]:
    point = types("geometry_msgs/msg/Point")
    return [point(x=x, y=y, z=0.0) for x, y in on_ground.tolist()]


def pose(types: Types, matrix: Array) -> Any:
    position = dict(zip("xyz", matrix[:3, 3].tolist(), strict=True))
    orientation = dict(zip("xyzw", quaternion_of(matrix).tolist(), strict=True))
    return types("geometry_msgs/msg/Pose")(
        position=types("geometry_msgs/msg/Point")(**position),
        orientation=types("geometry_msgs/msg/Quaternion")(**orientation),
    )


def _element(types: Types, element: MapElement) -> Any:
    message = types("mambamap_ros/msg/MapElement")
    return message(
        id=element.id,
        label=getattr(message, element.label.name),
        score=float(element.score),
        closed=element.closed,
        frames_tracked=element.frames_tracked,
        points=points(types, element.points),
        sigma_x=element.sigma[:, 0].tolist(),
        sigma_y=element.sigma[:, 1].tolist(),
    )
