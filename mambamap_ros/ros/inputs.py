"""The node's subscriptions, which follow the graph and feed a `FrameAssembler`."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from tf2_msgs.msg import TFMessage

from mambamap_ros.errors import InputError
from mambamap_ros.mapper.frame import Frame
from mambamap_ros.ros import backends
from mambamap_ros.ros.health import Health
from mambamap_ros.ros.parameters import Parameters
from mambamap_ros.sources.camera_topics import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, CameraTopics, find_cameras
from mambamap_ros.sources.frame_assembler import FrameAssembler
from mambamap_ros.sources.transforms import TF_STATIC_TOPIC, TF_TOPIC, Transforms

_CLASSES = {IMAGE: Image, COMPRESSED_IMAGE: CompressedImage, CAMERA_INFO: CameraInfo}
_PATIENCE_S = 3.0  # Before a camera is given up, since its driver or bag may only be restarting.


class _Offer(NamedTuple):
    """A topic's type, and the most that all of its publishers can give."""

    type: str
    reliable: bool
    latched: bool


class Inputs:
    def __init__(self, node: Node, parameters: Parameters, health: Health, on_frame: Callable[[Frame], None]) -> None:
        self._node, self._health, self._on_frame = node, health, on_frame
        self._depth = max(10, parameters.queue_size)
        self._settings = parameters.model_copy(
            update={
                name: [node.resolve_topic_name(topic) for topic in getattr(parameters, name)]
                for name in ("image_topics", "camera_info_topics")
            }
        )
        self._transforms = Transforms(backends.transform_store(), health.warn)
        self._assembler: FrameAssembler | None = None
        self._no_cameras = "looking for cameras"
        self._seen: dict[str, _Offer] = {}
        self._seen_since = 0.0
        self._subscribed: dict[str, _Offer] = {}
        self._subscriptions: list[Any] = []

        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(TFMessage, TF_TOPIC, partial(self._on_transforms, False), 1000)
        node.create_subscription(TFMessage, TF_STATIC_TOPIC, partial(self._on_transforms, True), latched)

    def awaited(self) -> str:
        if self._assembler is None or self._no_cameras:
            return self._no_cameras
        return f"waiting for images on {', '.join(self._assembler.awaited())}"

    def poll(self) -> None:
        """Call it a few times a second. Publishers are discovered one by one, so it acts when two looks agree."""
        offers, now = self._offers(), time.monotonic()
        if offers != self._seen:
            self._seen, self._seen_since = offers, now
        elif offers.keys() >= self._subscribed.keys() or now - self._seen_since > _PATIENCE_S:
            self._follow(offers)
        self._deliver()

    def _offers(self) -> dict[str, _Offer]:
        offers = {}
        for topic, types in self._node.get_topic_names_and_types():
            if _CLASSES.keys().isdisjoint(types):
                continue
            publishers = self._node.get_publishers_info_by_topic(topic)
            if publishers := [publisher for publisher in publishers if publisher.topic_type in _CLASSES]:
                kind, profiles = publishers[0].topic_type, [publisher.qos_profile for publisher in publishers]
                offers[topic] = _Offer(
                    kind,
                    reliable=all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in profiles),
                    latched=kind == CAMERA_INFO
                    and all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in profiles),
                )
        return offers

    def _follow(self, offers: dict[str, _Offer]) -> None:
        types = {topic: offer.type for topic, offer in offers.items()}
        try:
            cameras = find_cameras(types, self._settings, self._health.warn)
        except InputError as error:
            self._no_cameras = str(error)
            return
        self._no_cameras = ""
        wanted = {topic: offers[topic] for camera in cameras for topic in (camera.image, camera.info)}
        if wanted != self._subscribed:
            self._subscribe(cameras, wanted)

    def _subscribe(self, cameras: list[CameraTopics], offers: dict[str, _Offer]) -> None:
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop())
        self._subscribed = offers
        self._assembler = FrameAssembler(
            cameras, self._settings, self._transforms, backends.image_converter(), self._health.dropped
        )
        for topic, offer in offers.items():
            qos = QoSProfile(
                depth=self._depth,
                reliability=ReliabilityPolicy.RELIABLE if offer.reliable else ReliabilityPolicy.BEST_EFFORT,
                durability=DurabilityPolicy.TRANSIENT_LOCAL if offer.latched else DurabilityPolicy.VOLATILE,
            )
            callback = partial(self._on_camera, self._assembler, topic)
            self._subscriptions.append(self._node.create_subscription(_CLASSES[offer.type], topic, callback, qos))
        self._node.get_logger().info(f"cameras: {', '.join(camera.image for camera in cameras)}")

    def _on_camera(self, assembler: FrameAssembler, topic: str, message: Any) -> None:
        assembler.add(topic, message)
        self._deliver()

    def _on_transforms(self, static: bool, message: TFMessage) -> None:
        self._transforms.add(message, static)
        self._deliver()

    def _deliver(self) -> None:
        if self._assembler is not None:
            for frame in self._assembler.frames(time.monotonic_ns()):
                self._on_frame(frame)
