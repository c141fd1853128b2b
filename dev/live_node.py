"""The real node in a process of its own, and a subscriber to it. For the demo and the tests."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from mambamap_ros.msg import VectorMap
from rclpy.executors import SingleThreadedExecutor
from visualization_msgs.msg import MarkerArray

from dev.loopback import ENVIRONMENT
from mambamap_ros.mapper.local_map import LocalMap
from mambamap_ros.ros.messages import from_message

NODE = [sys.executable, "-m", "mambamap_ros.ros"]
MAMBAMAP = [sys.executable, "-m", "mambamap_ros.cli"]


class LiveNode:
    """Use it in a `with` block. Messages are collected during `wait_until` and `replay`."""

    def __init__(self, log: Path, **parameters: object) -> None:
        os.environ.update(ENVIRONMENT)
        self.maps: list[LocalMap] = []
        self.markers: list[MarkerArray] = []
        self.statuses: list[DiagnosticStatus] = []
        self._log = log

        self._context = rclpy.Context()
        self._context.init(args=[])
        self.peer = rclpy.create_node("peer", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.peer)
        self.peer.create_subscription(VectorMap, "/mambamap/map", lambda got: self.maps.append(from_message(got)), 100)
        self.peer.create_subscription(MarkerArray, "/mambamap/markers", self.markers.append, 100)
        self.peer.create_subscription(DiagnosticArray, "/diagnostics", lambda got: self.statuses.extend(got.status), 10)

        arguments = [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]
        with log.open("w") as output:
            self.process = subprocess.Popen([*NODE, "--ros-args", *arguments], stdout=output, stderr=output)

    def __enter__(self) -> "LiveNode":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(60)
        finally:
            self.process.kill()
            self._executor.shutdown()
            self.peer.destroy_node()
            self._context.shutdown()

    @property
    def log(self) -> str:
        return self._log.read_text()

    def wait_until(self, condition: Callable[[], object], timeout: float = 300) -> None:
        deadline = time.monotonic() + timeout
        while not condition():
            if self.process.poll() is not None:
                raise RuntimeError(f"the node has exited:\n{self.log}")
            if time.monotonic() > deadline:
                raise TimeoutError(f"gave up after {timeout} s and {len(self.maps)} maps. The node's log:\n{self.log}")
            self._executor.spin_once(0.05)

    def replay(self, bag: Path, *options: str, until: Callable[[], bool] = lambda: False) -> None:
        """Plays the bag, once the node is heard."""
        self.wait_until(lambda: self.statuses)
        player = subprocess.Popen([*MAMBAMAP, "replay", str(bag), "--wait", "120", *options])
        try:
            self.wait_until(lambda: player.poll() is not None or until())
            failed = player.poll()
        finally:
            player.terminate()
            player.wait()
        if failed:
            raise subprocess.CalledProcessError(player.returncode, player.args)
