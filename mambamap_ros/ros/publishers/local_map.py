"""`~/map` and `~/markers`: each frame's own map."""

from rclpy.node import Node
from visualization_msgs.msg import MarkerArray

from mambamap_ros.data.local_map import LocalMap
from mambamap_ros.export.messages.markers import Markers
from mambamap_ros.export.pictures.shapes import shapes_of
from mambamap_ros.msg import VectorMap
from mambamap_ros.ros.parameters import Parameters
from mambamap_ros.ros.publishers.messages import ros_type, to_message


class LocalMapPublisher:
    def __init__(self, node: Node, parameters: Parameters) -> None:
        self._maps = node.create_publisher(VectorMap, "~/map", max(10, parameters.queue_size))
        self._marker_arrays = node.create_publisher(MarkerArray, "~/markers", 10)
        self._markers = Markers(ros_type, parameters.marker_lifetime)

    def is_watched(self) -> bool:
        return bool(self._marker_arrays.get_subscription_count())

    def publish(self, local_map: LocalMap) -> None:
        message = to_message(local_map)
        self._maps.publish(message)
        if self.is_watched():
            self._marker_arrays.publish(self._markers.update(message.header, shapes_of(local_map)))
