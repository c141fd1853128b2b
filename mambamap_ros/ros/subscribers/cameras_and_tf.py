"""The node's subscriptions, which follow the graph and feed a `FrameAssembler`."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node

from mambamap_ros.data.frame import Frame
from mambamap_ros.errors import InputError
from mambamap_ros.ros.health import Health
from mambamap_ros.ros.parameters import Parameters
from mambamap_ros.ros.subscribers import backends
from mambamap_ros.ros.subscribers.graph import (
    Graph,
    Offer,
    look_at_graph,
    message_class,
    subscriptions_for,
    waiting_messages,
)
from mambamap_ros.sources.topics.cameras.camera_topics import CameraTopics, find_cameras
from mambamap_ros.sources.topics.frame_assembler import FrameAssembler
from mambamap_ros.sources.topics.inputs import inputs_for
from mambamap_ros.sources.topics.message_types import CAMERA_INFO, IMAGE, IMAGE_TYPES, TF_MESSAGE, TF_TOPIC
from mambamap_ros.sources.topics.names import listed, namespace
from mambamap_ros.sources.topics.namespaces import own_topics

_IMAGE_DEPTH = 10
_COMPRESSED_DEPTH = 30  # It may be video, of which no packet can be spared.
_POSE_DEPTH = 1000


class CamerasAndTf:
    def __init__(self, node: Node, parameters: Parameters, health: Health, on_frame: Callable[[Frame], None]) -> None:
        self._node, self._health, self._on_frame, self._queue_size = node, health, on_frame, parameters.queue_size
        resolved: dict[str, Any] = {
            name: [node.resolve_topic_name(topic) for topic in getattr(parameters, name)]
            for name in ("image_topics", "camera_info_topics")
        }
        resolved["pose_topic"] = parameters.pose_topic and node.resolve_topic_name(parameters.pose_topic)
        self._settings = parameters.model_copy(update=resolved)
        self._assembler = FrameAssembler(
            self._settings,
            partial(health.problem, "mapping"),
            health.dropped,
            backends.transform_store(),
            backends.image_converter(),
        )
        self._no_cameras = "looking for cameras"
        self._seen: dict[str, Offer] | None = None
        self._offers: dict[str, Offer] = {}  # As last seen, also of the cameras that have gone.
        self._subscriptions: dict[tuple[str, Offer], Any] = {}
        self._subscribe()

    def awaited(self) -> str:
        return self._no_cameras or f"waiting for images on {', '.join(self._assembler.awaited())}"

    def retime(self, clock_offset_s: float) -> None:
        self._assembler.retime(clock_offset_s)

    def poll(self) -> None:
        """Call it a few times a second. Publishers are discovered one by one, so it acts when two looks agree."""
        graph, before = look_at_graph(self._node), self._seen
        self._seen = graph.offers
        in_use = {topic for camera in self._assembler.inputs.cameras for topic in camera.topics}
        self._offers = {topic: offer for topic, offer in self._offers.items() if topic in in_use} | graph.offers
        if graph.offers == before:
            try:
                self._follow(graph)
                self._no_cameras = ""
            except InputError as error:
                self._no_cameras = str(error)
        self._subscribe()
        self._deliver()

    def _follow(self, graph: Graph) -> None:
        """A camera whose publisher has gone stays on the list, to be reported as lost, unless the whole rig has."""
        before, types = self._assembler.inputs, self._own_types(graph)
        live = self._find_cameras(graph, types)
        lost = [old for old in before.cameras if all(old.name != new.name and old.image != new.image for new in live)]
        cameras = sorted(live + (lost if lost != before.cameras else []), key=lambda camera: camera.image)
        if (inputs := inputs_for(cameras, types, self._settings)) != before:
            self._assembler.follow(inputs)
        if cameras != before.cameras:
            self._node.get_logger().info(f"cameras: {', '.join(camera.image for camera in cameras)}")

    def _own_types(self, graph: Graph) -> dict[str, str]:
        """Without the topics of other vehicles, unless the parameters name them."""
        settings, node = self._settings, self._node
        # With the cameras that it has had, or a restart of their drivers would make it look farther.
        images = settings.image_topics or [topic for topic, offer in self._offers.items() if offer.type in IMAGE_TYPES]
        tf_space = namespace(node.resolve_topic_name(TF_TOPIC))
        own = own_topics({*graph.types, *images}, images, node.get_namespace(), tf_space) | {settings.pose_topic}
        named = (*IMAGE_TYPES, CAMERA_INFO) if settings.image_topics else ()
        return {topic: kind for topic, kind in graph.types.items() if topic in own or kind in (TF_MESSAGE, *named)}

    def _find_cameras(self, graph: Graph, types: dict[str, str]) -> list[CameraTopics]:
        settings, report = self._settings, partial(self._health.problem, "cameras")
        absent = [topic for topic in settings.image_topics if topic not in graph.offers]
        if 0 < len(absent) < len(settings.image_topics):
            report(f"nothing publishes {', '.join(absent)}; check the camera and image_topics")
            present = [index for index, topic in enumerate(settings.image_topics) if topic in graph.offers]
            lists = {name: getattr(settings, name) for name in ("image_topics", "camera_info_topics", "clock_offset")}
            settings = settings.model_copy(
                update={name: [each[index] for index in present] for name, each in lists.items() if len(each) > 1}
            )
        foreign = sorted(
            topic for topic, offer in graph.offers.items() if offer.type in IMAGE_TYPES and topic not in types
        )
        if foreign and not any(kind in IMAGE_TYPES for kind in types.values()):
            raise InputError(
                f"no camera topics in {self._node.get_namespace()} (passed over, as they may be another vehicle's: "
                f"{listed(foreign)}); start this vehicle's cameras, or name them in image_topics"
            )
        return find_cameras(types, settings, report)

    def _subscribe(self) -> None:
        wanted = subscriptions_for(self._assembler.topics(time.monotonic_ns()), self._offers)
        for key in self._subscriptions.keys() - wanted:
            self._node.destroy_subscription(self._subscriptions.pop(key))
        for topic, offer in wanted - self._subscriptions.keys():
            self._subscriptions[topic, offer] = self._node.create_subscription(
                message_class(offer.type), topic, partial(self._on_message, topic), offer.qos(self._depth(offer.type))
            )

    def _depth(self, kind: str) -> int:
        if kind in IMAGE_TYPES:
            return max(_IMAGE_DEPTH if kind == IMAGE else _COMPRESSED_DEPTH, self._queue_size)
        return 1 if kind == CAMERA_INFO else _POSE_DEPTH

    def _on_message(self, topic: str, message: Any) -> None:
        self._assembler.add(topic, message, time.monotonic_ns())
        self._deliver()

    def _deliver(self) -> None:
        """Takes all that waits first. The executor takes one message a topic in each turn, and falls behind under load.

        A round has waited from when its first image was taken until just before the queues were emptied. So no camera
        becomes late because this thread was decoding a key frame, or had no core.
        """
        now_ns = time.monotonic_ns()
        for (topic, _), subscription in self._subscriptions.items():
            for message in waiting_messages(subscription):
                self._assembler.add(topic, message, time.monotonic_ns())
        for frame in self._assembler.frames(now_ns):
            self._on_frame(frame)
