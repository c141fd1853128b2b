"""Prints the lines on either side of the vehicle, and the distance to the next crossing. With the node running:

python examples/ego_lane.py
"""

from contextlib import suppress
from itertools import pairwise

import rclpy
from mambamap_ros.msg import MapElement, VectorMap
from rclpy.executors import ExternalShutdownException


def intercepts(points: list[tuple[float, float]]) -> list[float]:
    """The second coordinate wherever a line's first coordinate passes through zero."""
    return [b - a * (d - b) / (c - a) for (a, b), (c, d) in pairwise(points) if min(a, c) <= 0 < max(a, c)]


def describe(vector_map: VectorMap) -> str:
    beside, ahead = [], []
    for element in vector_map.elements:
        if element.label == MapElement.CROSSING:
            ahead += [x for x in intercepts([(point.y, point.x) for point in element.points]) if x > 0]
        else:
            beside += [(y, element.id) for y in intercepts([(point.x, point.y) for point in element.points])]

    left = min(((y, line) for y, line in beside if y > 0), default=None)
    right = min(((-y, line) for y, line in beside if y <= 0), default=None)
    sides = [f"line {side[1]} at {side[0]:.2f} m" if side else "none" for side in (left, right)]
    crossing = f"{min(ahead):.2f} m" if ahead else "none"
    return f"left: {sides[0]}; right: {sides[1]}; crossing straight ahead: {crossing}"


def main() -> None:
    rclpy.init()
    node = rclpy.create_node("ego_lane")
    node.create_subscription(VectorMap, "mambamap/map", lambda got: print(describe(got), flush=True), 10)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main()
