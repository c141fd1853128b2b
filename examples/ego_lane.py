"""Prints the sides of the vehicle's lane, and how far its next stop line and crossing are. With the node running:

python examples/ego_lane.py
"""

from contextlib import suppress

import rclpy
from mambamap_ros.msg import Crossed, LaneMap, LaneSide
from rclpy.executors import ExternalShutdownException

KINDS = {getattr(LaneSide, name.upper()): name for name in ("unknown", "solid", "dashed", "kerb", "virtual")}


def beside(sides: list[LaneSide]) -> str:
    """Distances count from the vehicle, so the stretch beside it is the first that ends after 0."""
    side = next(side for side in sides if side.end > 0)
    return KINDS[side.kind] + (f", then lane {side.neighbour}" if side.has_neighbour else "")


def ahead(crossed: list[Crossed]) -> str:
    return next((f"in {each.start:.1f} m" for each in crossed if each.start > 0), "none")


def describe(lane_map: LaneMap) -> str:
    for lane in lane_map.lanes:
        if lane.ego:
            sides = f"left: {beside(lane.left)}; right: {beside(lane.right)}"
            return f"lane {lane.id}; {sides}; stop line: {ahead(lane.stop_lines)}; crossing: {ahead(lane.crossings)}"
    return "no ego lane"


def main() -> None:
    rclpy.init()
    node = rclpy.create_node("ego_lane")
    node.create_subscription(LaneMap, "mambamap/lanes", lambda got: print(describe(got), flush=True), 10)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main()
