"""Feeds a checkup from the live graph."""

import os
import time
from typing import Any

import rclpy
from rclpy.node import Node

from mambamap_ros.doctor.checkup import Checkup
from mambamap_ros.doctor.findings import Finding
from mambamap_ros.ros import fast_dds
from mambamap_ros.ros.subscribers.graph import (
    Graph,
    Offer,
    look_at_graph,
    message_class,
    subscriptions_for,
    waiting_messages,
)
from mambamap_ros.sources.topics.message_types import CAMERA_INFO, IMAGE_TYPES
from mambamap_ros.sources.topics.stamps import SECOND

_SETTLE_S = 1.5  # Publishers are discovered one by one.
_POLL_S = 0.005
_LARGE_BYTES = 500_000


def examine_graph(checkup: Checkup, seconds: float) -> list[Finding]:
    """Waits up to `seconds` for cameras and as long for a first image, and then listens for that long."""
    if shortage := fast_dds.shortage():  # Before our own process takes its share.
        checkup.warn(shortage)
    context = rclpy.Context()
    context.init(args=[])
    node = Node("mambamap_doctor", context=context)
    try:
        graph = _discover(node, seconds)
        if not graph.offers:
            domain = os.environ.get("ROS_DOMAIN_ID", "0")
            checkup.warn(f"this is ROS domain {domain}; start the cameras or the bag there, or set ROS_DOMAIN_ID")
        cameras, transforms, poses = checkup.start(graph.types)
        listener = _Listener(checkup, seconds)
        wanted = {*transforms, *poses}.union(*(camera.topics for camera in cameras))
        subscriptions = {}
        for topic, offer in subscriptions_for(wanted, graph.offers):
            qos = offer.qos(30 if offer.type in IMAGE_TYPES else 1000)
            subscriptions[topic, offer] = node.create_subscription(
                message_class(offer.type), topic, lambda _: None, qos
            )
        now_ns = 0
        while now_ns < listener.until * SECOND:
            time.sleep(_POLL_S)
            now_ns = time.monotonic_ns()
            # Every queue is emptied first, so that the doctor's own delays are not blamed on a camera.
            for (topic, offer), subscription in subscriptions.items():
                for message in waiting_messages(subscription):
                    listener.hear(topic, offer, message)
            checkup.catch_up(now_ns)
        return checkup.finish(time.monotonic_ns())
    finally:
        node.destroy_node()
        context.try_shutdown()


def _discover(node: Node, seconds: float) -> Graph:
    graph = Graph({}, {})
    started = changed = time.monotonic()
    while True:
        has_cameras = any(offer.type in (*IMAGE_TYPES, CAMERA_INFO) for offer in graph.offers.values())
        if time.monotonic() > (changed + _SETTLE_S if has_cameras else started + seconds):
            return graph
        time.sleep(0.1)
        if (found := look_at_graph(node)).offers.keys() - graph.offers.keys():
            changed = time.monotonic()
        graph = Graph(graph.offers | found.offers, found.others)


class _Listener:
    def __init__(self, checkup: Checkup, seconds: float) -> None:
        self.until = time.monotonic() + (seconds if checkup.cameras else _SETTLE_S)
        self._checkup, self._seconds = checkup, seconds
        self._has_image = False

    def hear(self, topic: str, offer: Offer, message: Any) -> None:
        if offer.type in IMAGE_TYPES:
            if not self._has_image:
                self._has_image, self.until = True, time.monotonic() + self._seconds
            if len(message.data) > _LARGE_BYTES and not offer.reliable and fast_dds.is_at_defaults():
                self._checkup.warn(
                    f"{topic} has large best-effort images, many of which Fast DDS loses by default; "
                    f"set {fast_dds.PROFILE_VARIABLE} to config/fastdds.xml for the drivers and the node"
                )
        self._checkup.add(topic, time.monotonic_ns(), message)
