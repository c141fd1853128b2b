"""`~/lanes`, `~/ego_lane` and `~/road`. A message is built only if its topic has a subscriber."""

from nav_msgs.msg import OccupancyGrid, Path
from rclpy.node import Node

from mambamap_ros.data.local_map import LocalMap
from mambamap_ros.export.messages.lanes import ego_path, lane_map, occupancy_grid
from mambamap_ros.msg import LaneMap
from mambamap_ros.ros.parameters import Parameters
from mambamap_ros.ros.publishers.messages import ros_type


class LanePublisher:
    def __init__(self, node: Node, parameters: Parameters) -> None:
        depth = max(10, parameters.queue_size)
        self._topics = [
            (node.create_publisher(LaneMap, "~/lanes", depth), lane_map),
            (node.create_publisher(Path, "~/ego_lane", depth), ego_path),
            (node.create_publisher(OccupancyGrid, "~/road", depth), occupancy_grid),
        ]

    def is_watched(self) -> bool:
        return any(publisher.get_subscription_count() for publisher, _ in self._topics)

    def publish(self, local_map: LocalMap) -> None:
        for publisher, build in self._topics:
            if publisher.get_subscription_count():
                publisher.publish(build(ros_type, local_map))
