"""Tells the log and /diagnostics what goes wrong, and why nothing comes out."""

import math
import time
from threading import Lock

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from mambamap_ros.mapper.local_map import LocalMap

_RECENT_S = 3.0
_REPEAT_S = 60.0


class Health:
    """For use from any thread."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._lock = Lock()
        self._logged_at: dict[str, float] = {}
        self._started_at = time.monotonic()
        self._mapped_at = self._dropped_at = -math.inf
        self._maps = self._drops = 0
        self._last_drop = ""
        self._last_map: dict[str, object] = {}

    def warn(self, message: str) -> None:
        """Logs a message, at most once a minute."""
        with self._lock:
            now = time.monotonic()
            self._logged_at = {logged: at for logged, at in self._logged_at.items() if now - at < _REPEAT_S}
            if message not in self._logged_at:
                self._logged_at[message] = now
                self._node.get_logger().warning(message)

    def dropped(self, cause: str) -> None:
        with self._lock:
            self._drops += 1
            self._last_drop, self._dropped_at = cause, time.monotonic()
        self.warn(f"dropping images: {cause}")

    def mapped(self, local_map: LocalMap, seconds: float) -> None:
        with self._lock:
            self._maps += 1
            self._mapped_at = time.monotonic()
            self._last_map = {
                "cameras": ", ".join(local_map.cameras),
                "memory_frames": local_map.memory_frames,
                "step_ms": f"{seconds * 1e3:.1f}",
            }

    def publish(self, awaited: str) -> None:
        """`awaited` says what the next frame needs."""
        with self._lock:
            now = time.monotonic()
            mapping, dropping = now - self._mapped_at < _RECENT_S, now - self._dropped_at < _RECENT_S
            message = self._last_drop if dropping else "mapping" if mapping else awaited
            values = {"maps": self._maps, "dropped": self._drops, **self._last_map}
        if not (mapping or dropping) and now - self._started_at > _RECENT_S:
            self.warn(f"no maps: {awaited}")
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if not mapping else DiagnosticStatus.WARN if dropping else DiagnosticStatus.OK,
            name=f"{self._node.get_fully_qualified_name().lstrip('/')}: mapping",
            message=message,
            hardware_id="none",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)
