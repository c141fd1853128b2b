"""Tells the log and /diagnostics (REP 107) how the node is doing, and why nothing comes out."""

import math
import time
from collections import Counter, deque
from threading import RLock
from typing import Literal, NamedTuple, get_args

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from mambamap_ros.data.local_map import LocalMap, describe_masked, describe_unfamiliar

Part = Literal["mapping", "cameras", "memory", "calibration"]

_RECENT_S = 3.0
_REPEAT_S = 60.0
_MOST_PROBLEMS = 8


class _Timing(NamedTuple):
    published_at: float
    step_ms: float
    latency_ms: float
    age_ms: float


class Health:
    """For use from any thread. Times are `time.monotonic`'s."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._calibrations = node.create_publisher(DiagnosticStatus, "~/calibration", latched)
        self._lock = RLock()
        self._started_at = time.monotonic()
        self._logged_at: dict[str, float] = {}
        self._problems: dict[Part, dict[str, float]] = {part: {} for part in get_args(Part)}
        self._counts: Counter[str] = Counter()
        self._frames_at: deque[float] = deque(maxlen=30)
        self._timings: deque[_Timing] = deque(maxlen=30)
        self._last_map: LocalMap | None = None
        self._last_cleared = ""
        self._dropped_at = -math.inf

    def _warn(self, message: str) -> None:
        """Logs a message, at most once a minute."""
        with self._lock:
            now = time.monotonic()
            if now - self._logged_at.get(message, -math.inf) >= _REPEAT_S:
                self._logged_at = {logged: at for logged, at in self._logged_at.items() if now - at < _REPEAT_S}
                self._logged_at[message] = now
                self._node.get_logger().warning(message)

    def problem(self, part: Part, message: str) -> None:
        """Logs it, and shows it in at least the next report, however soon it ends."""
        with self._lock:
            problems = self._problems[part]
            problems.pop(message, None)
            problems[message] = time.monotonic()
            if len(problems) > _MOST_PROBLEMS:
                del problems[next(iter(problems))]
            self._warn(message)

    def received(self) -> None:
        with self._lock:
            self._frames_at.append(time.monotonic())

    def dropped(self, cause: str) -> None:
        """For images that could not be used."""
        with self._lock:
            self._counts["dropped"] += 1
            self._dropped_at = time.monotonic()
            self.problem("mapping", f"dropping images: {cause}")

    def skipped(self) -> None:
        """For a frame that there was no time for."""
        with self._lock:
            self._counts["skipped"] += 1
            self.problem(
                "mapping", "skipping frames: they come faster than the network maps them, so it takes the newest"
            )

    def mapped(self, local_map: LocalMap, received_at: float, started_at: float) -> None:
        with self._lock:
            now, age_ns = time.monotonic(), self._node.get_clock().now().nanoseconds - local_map.stamp_ns
            self._timings.append(_Timing(now, 1e3 * (now - started_at), 1e3 * (now - received_at), age_ns / 1e6))
            before, self._last_map = self._last_map, local_map
            self._report_calibration(local_map, before)
            self._counts["maps"] += 1
            if local_map.masked:
                self._counts["masked"] += 1
                self.problem("cameras", f"masking {describe_masked(local_map.masked)}")
            if local_map.unfamiliar:
                self.problem("cameras", describe_unfamiliar(local_map.unfamiliar))
            if local_map.memory_cleared:
                self._counts["cleared"] += 1
                self._last_cleared = local_map.memory_cleared
                self.problem("memory", f"memory cleared: {local_map.memory_cleared}")
            if not local_map.has_pose:
                self.problem("memory", f"no pose, so mapping from single frames: {local_map.no_pose_cause}")

    def _report_calibration(self, local_map: LocalMap, before: LocalMap | None) -> None:
        if before is None or before.calibration != local_map.calibration:
            for finding in local_map.calibration.findings():
                self._warn(f"corrected: {finding}")
            self._calibrations.publish(self._calibration(local_map))

    def publish(self, awaited: str) -> None:
        """`awaited` says what the next map needs."""
        with self._lock:
            now = time.monotonic()
            # A large model on a CPU takes seconds a frame, and is not silent for that.
            fresh = any(now - each.published_at < _RECENT_S + each.step_ms / 500 for each in self._timings)
            last_map = self._last_map if fresh else None
            if now - self._dropped_at < _RECENT_S:
                awaited = ""  # Images do come, and the cause of their dropping is among the problems.
            statuses = [self._mapping(last_map, awaited, now), self._cameras(last_map), self._memory(last_map)]
            statuses.append(self._calibration(last_map))
            if awaited and not fresh and now - self._started_at > _RECENT_S:
                self._warn(f"no maps: {awaited}")
            for part, problems in self._problems.items():
                self._problems[part] = {message: at for message, at in problems.items() if now - at < _RECENT_S}
        report = DiagnosticArray(status=statuses)
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)

    def _mapping(self, last_map: LocalMap | None, awaited: str, now: float) -> DiagnosticStatus:
        values: dict[str, object] = {name: self._counts[name] for name in ("maps", "dropped", "skipped")}
        values["input_hz"] = _rate(list(self._frames_at), now)
        values["output_hz"] = _rate([each.published_at for each in self._timings], now)
        if last_map is None:
            return self._status("mapping", DiagnosticStatus.ERROR, awaited, values)
        for name in ("step_ms", "latency_ms", "age_ms"):
            values[name] = f"{getattr(self._timings[-1], name):.1f}"
        values["worst_latency_ms"] = f"{max(each.latency_ms for each in self._timings):.1f}"
        if not last_map.cameras:
            return self._status("mapping", DiagnosticStatus.ERROR, "every camera is masked: the maps are empty", values)
        return self._status("mapping", DiagnosticStatus.OK, "mapping", values)

    def _cameras(self, last_map: LocalMap | None) -> DiagnosticStatus:
        values: dict[str, object] = {"maps_with_masked": self._counts["masked"]}
        if last_map is None:
            return self._status("cameras", DiagnosticStatus.STALE, "no recent map", values)
        values |= dict.fromkeys(last_map.cameras, "used") | last_map.masked
        level = DiagnosticStatus.OK if last_map.cameras else DiagnosticStatus.ERROR
        return self._status("cameras", level, f"{len(last_map.cameras)} in use", values)

    def _memory(self, last_map: LocalMap | None) -> DiagnosticStatus:
        values: dict[str, object] = {"times_cleared": self._counts["cleared"], "last_cleared": self._last_cleared}
        if last_map is None:
            return self._status("memory", DiagnosticStatus.STALE, "no recent map", values)
        values |= {"memory_frames": last_map.memory_frames, "fixed_frame": last_map.fixed_frame}
        return self._status("memory", DiagnosticStatus.OK, f"{last_map.memory_frames} frames in memory", values)

    def _calibration(self, last_map: LocalMap | None) -> DiagnosticStatus:
        if last_map is None:
            return self._status("calibration", DiagnosticStatus.STALE, "no recent map", {})
        values = last_map.calibration.model_dump()
        values |= {f"{name}/{key}": value for name, own in values.pop("cameras").items() for key, value in own.items()}
        if findings := " | ".join(last_map.calibration.findings()):
            return self._status("calibration", DiagnosticStatus.WARN, f"corrected: {findings}", values)
        return self._status("calibration", DiagnosticStatus.OK, last_map.calibration.state, values)

    def _status(self, part: Part, level: bytes, message: str, values: dict[str, object]) -> DiagnosticStatus:
        """Recent problems raise `level` to WARN, and take the place of a `message` that all is well."""
        problems = list(reversed(self._problems[part]))
        if problems and level == DiagnosticStatus.OK:
            level, message = DiagnosticStatus.WARN, ""
        return DiagnosticStatus(
            level=level,
            name=f"{self._node.get_fully_qualified_name().lstrip('/')}: {part}",
            message=" | ".join(filter(None, [*problems, message])),
            hardware_id="none",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )


def _rate(times: list[float], now: float) -> str:
    """Falls towards zero once the events stop."""
    if len(times) < 2 or times[0] == times[-1]:
        return "0.0"
    return f"{min((len(times) - 1) / (times[-1] - times[0]), len(times) / (now - times[0])):.1f}"
