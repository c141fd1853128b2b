"""`~/overlay`: the cameras with the map drawn on them. Nothing is drawn while nobody subscribes."""

from array import array

import cv2
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from mambamap_ros.data.frame import Frame
from mambamap_ros.data.local_map import LocalMap
from mambamap_ros.export.pictures.frame_picture import draw
from mambamap_ros.ros.health import Health
from mambamap_ros.ros.publishers.messages import header_of
from mambamap_ros.ros.work_thread import WorkThread


class OverlayPublisher:
    def __init__(self, node: Node, health: Health) -> None:
        self._raw = node.create_publisher(Image, "~/overlay", 1)
        self._compressed = node.create_publisher(CompressedImage, f"{self._raw.topic_name}/compressed", 1)
        self._thread = WorkThread(
            "overlay", self._publish, 1, lambda error: health.problem("mapping", f"overlay: {error!r}")
        )

    def is_watched(self) -> bool:
        return bool(self._raw.get_subscription_count() or self._compressed.get_subscription_count())

    def add(self, frame: Frame, local_map: LocalMap) -> None:
        if self.is_watched():
            self._thread.submit((frame, local_map))

    def stop(self) -> None:
        self._thread.stop()

    def _publish(self, mapped: tuple[Frame, LocalMap]) -> None:
        frame, local_map = mapped
        picture = draw(local_map.calibration.applied_to(frame), local_map)
        header, (height, width) = header_of(local_map), picture.shape[:2]
        # rclpy takes an `array` as it is, and would check any other sequence byte by byte.
        if self._raw.get_subscription_count():
            data = array("B", picture.tobytes())
            self._raw.publish(
                Image(header=header, height=height, width=width, encoding="bgr8", step=3 * width, data=data)
            )
        if self._compressed.get_subscription_count():
            data = array("B", cv2.imencode(".jpg", picture)[1].tobytes())
            self._compressed.publish(CompressedImage(header=header, format="bgr8; jpeg compressed bgr8", data=data))
