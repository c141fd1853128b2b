"""Publishes frames as a vehicle's drivers would, one round at a time."""

from collections.abc import Iterable
from typing import Any

from rclpy.qos import QoSProfile
from rosbags.typesys import Stores, get_typestore

from dev.live_node import LiveNode
from mambamap_ros.ros.subscribers.graph import message_class
from mambamap_ros.sources.bags.writer import TimedMessage

_STORE = get_typestore(Stores.ROS2_JAZZY)


class Vehicle:
    def __init__(self, node: LiveNode, records: Iterable[TimedMessage], namespace: str = "", **qos: QoSProfile) -> None:
        """Advertises the topics of `records`. `qos` is by the last part of a topic's name; the rest are reliable."""
        self._node = node
        self.publishers: dict[str, Any] = {}
        for topic, _, message in records:
            if topic not in self.publishers:
                kind, profile = message_class(message.__msgtype__), qos.get(topic.rpartition("/")[2], 100)
                self.publishers[topic] = node.peer.create_publisher(kind, namespace + topic, profile)

    def wait_until_heard(self) -> None:
        """And until a report of the node's has come since, so that it has matched the publishers too."""
        self._node.wait_until(lambda: all(each.get_subscription_count() for each in self.publishers.values()))
        reports = len(self._node.statuses)
        self._node.wait_until(lambda: len(self._node.statuses) > reports)

    def publish(self, records: Iterable[TimedMessage]) -> None:
        """Serialises all first, so that a busy machine does not stretch a round beyond the node's patience."""
        ready = [(topic, bytes(_STORE.serialize_cdr(message, message.__msgtype__))) for topic, _, message in records]
        for topic, data in ready:
            self.publishers[topic].publish(data)

    def unplug(self, *topics: str) -> None:
        for topic in topics or list(self.publishers):
            self._node.peer.destroy_publisher(self.publishers.pop(topic))
