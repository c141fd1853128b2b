"""`LocalMap` to the messages for a planner: mambamap_ros/LaneMap, nav_msgs/Path and nav_msgs/OccupancyGrid."""

from array import array
from typing import Any

import numpy as np

from mambamap_ros.data.lanes import Lane, Side
from mambamap_ros.data.local_map import LocalMap
from mambamap_ros.export.messages import Types
from mambamap_ros.export.messages.vector_map import header, points, pose
from mambamap_ros.geometry.polylines import as_complex
from mambamap_ros.mapper.lanes.road_grid import CELL_M, road_grid


def lane_map(types: Types, local_map: LocalMap) -> Any:
    stop_line = types("mambamap_ros/msg/StopLine")
    return types("mambamap_ros/msg/LaneMap")(
        header=header(types, local_map),
        fixed_frame=local_map.fixed_frame,
        ego_pose=pose(types, local_map.ego_pose),
        lanes=[_lane(types, lane) for lane in local_map.lanes],
        stop_lines=[
            stop_line(id=line.id, score=float(line.score), points=points(types, line.points))
            for line in local_map.stop_lines
        ],
    )


def ego_path(types: Types, local_map: LocalMap) -> Any:
    """From beside the vehicle onwards. Without an ego lane it has no poses."""
    stamp, poses = header(types, local_map), []
    if local_map.ego_lane and len(path := local_map.ego_lane.ahead()) > 1:
        stamped, plain, turn = (types(f"geometry_msgs/msg/{name}") for name in ("PoseStamped", "Pose", "Quaternion"))
        halves = np.exp(0.5j * np.angle(np.gradient(as_complex(path)))).tolist()
        poses = [
            stamped(header=stamp, pose=plain(position=place, orientation=turn(z=half.imag, w=half.real)))
            for place, half in zip(points(types, path), halves, strict=True)
        ]
    return types("nav_msgs/msg/Path")(header=stamp, poses=poses)


def occupancy_grid(types: Types, local_map: LocalMap) -> Any:
    grid, stamp, corner = road_grid(local_map), header(types, local_map), np.eye(4)
    rows, columns = grid.shape
    corner[:2, 3] = -CELL_M * columns / 2, -CELL_M * rows / 2
    info = types("nav_msgs/msg/MapMetaData")(
        map_load_time=stamp.stamp, resolution=CELL_M, width=columns, height=rows, origin=pose(types, corner)
    )
    # rclpy takes an `array` as it is, and would check any other sequence cell by cell.
    return types("nav_msgs/msg/OccupancyGrid")(header=stamp, info=info, data=array("b", grid.tobytes()))


def _lane(types: Types, lane: Lane) -> Any:
    message, crossed = types("mambamap_ros/msg/Lane"), types("mambamap_ros/msg/Crossed")
    return message(
        id=lane.id,
        ego=lane.ego,
        confidence=lane.confidence,
        direction=getattr(message, f"DIRECTION_{lane.direction.name}"),
        centre=points(types, lane.centre),
        widths=lane.widths.tolist(),
        left=[_side(types, side) for side in lane.left],
        right=[_side(types, side) for side in lane.right],
        successors=list(lane.successors),
        stop_lines=[crossed(**vars(each)) for each in lane.stop_lines],
        crossings=[crossed(**vars(each)) for each in lane.crossings],
    )


def _side(types: Types, side: Side) -> Any:
    message = types("mambamap_ros/msg/LaneSide")
    return message(
        start=side.start,
        end=side.end,
        kind=getattr(message, side.kind.name),
        has_element=side.element is not None,
        element=side.element or 0,
        has_neighbour=side.neighbour is not None,
        neighbour=side.neighbour or 0,
    )
