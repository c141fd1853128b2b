"""`~/global_map` and `~/global_markers`, and the services that save and clear that map."""

import math
import time
from collections.abc import Awaitable, Callable
from functools import partial

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from mambamap_ros.data.local_map import LocalMap
from mambamap_ros.errors import InputError
from mambamap_ros.msg import VectorMap
from mambamap_ros.ros.global_map.keeper import MapKeeper
from mambamap_ros.ros.global_map.process import KeeperProcess
from mambamap_ros.ros.health import Health
from mambamap_ros.ros.parameters import Parameters
from mambamap_ros.ros.work_thread import WorkThread

_WAITING_MAPS = 600  # A minute at 10 Hz, for while a long drive is saved.


class GlobalMapPublisher:
    def __init__(self, node: Node, parameters: Parameters, health: Health) -> None:
        self._node, self._health, self._radius = node, health, parameters.global_map_radius
        self._autosave_period = parameters.autosave_period
        self._autosave_at = time.monotonic() + self._autosave_period
        self._changed = True  # So that the process starts at once.
        self._unsaved = False
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._publishers = [
            node.create_publisher(VectorMap, "~/global_map", latched),
            node.create_publisher(MarkerArray, "~/global_markers", latched),
        ]
        group = MutuallyExclusiveCallbackGroup()  # Not the subscriptions', which would wait for the answer.
        node.create_service(Trigger, "~/save_global_map", self._service(self._save), callback_group=group)
        node.create_service(Trigger, "~/clear_global_map", self._service(self._clear), callback_group=group)
        self._keeper = KeeperProcess(MapKeeper(parameters), self._report)
        self._thread = WorkThread("global-map", self._merge, _WAITING_MAPS, self._report)

    def add(self, local_map: LocalMap) -> None:
        matters = local_map.has_pose or local_map.memory_cleared  # The cause may be a stall.
        if matters and local_map.cameras and not self._thread.submit(local_map):
            self._report("it cannot keep up, and leaves frames out")

    def update(self) -> None:
        """Call it once a second. Publishes the map if it has changed, and autosaves it when that is due."""
        if self._changed:
            self._changed = False
            self._thread.call(self._publish)
        if time.monotonic() >= self._autosave_at:
            self._autosave_at = math.inf
            self._thread.call(self._autosave)

    def stop(self) -> None:
        """Merges the maps that wait, and autosaves. Raises `InputError` if that fails."""
        last_save = self._thread.call(partial(self._keeper.call, "autosave", True))
        try:
            if folder := last_save.result():
                self._node.get_logger().info(f"global map saved in {folder}")
            elif self._unsaved:
                self._node.get_logger().warning("the global map is not saved, since autosave_limit_mb is 0")
        except InputError as error:
            raise InputError(f"the global map is not saved: {error}") from None
        finally:
            self._thread.stop()
            self._keeper.stop()

    def _merge(self, local_map: LocalMap) -> None:
        self._keeper.add(local_map)
        self._changed = self._unsaved = True

    def _autosave(self) -> None:
        try:
            self._keeper.take_snapshot()
            self._keeper.call("autosave")
        except InputError as error:
            self._report(f"not autosaved: {error}")
        finally:
            self._autosave_at = time.monotonic() + self._autosave_period

    def _publish(self) -> None:
        try:
            for publisher, message in zip(self._publishers, self._keeper.call("messages", self._radius), strict=False):
                publisher.publish(message)
        except InputError as error:
            self._report(error)

    def _report(self, problem: object) -> None:
        self._health.problem("mapping", f"global map: {problem}")

    def _save(self) -> str:
        try:
            folder = self._keeper.call("save")
        except InputError as error:
            self._node.get_logger().warning(f"global map not saved: {error}")
            raise
        self._node.get_logger().info(f"global map saved in {folder}")
        self._unsaved = False
        return str(folder)

    def _clear(self) -> str:
        self._keeper.call("clear")
        self._keeper.take_snapshot()
        self._changed, self._unsaved = True, False
        return ""

    def _service(self, job: Callable[[], str]) -> Callable[..., Awaitable[Trigger.Response]]:
        async def answer(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                response.success, response.message = True, await self._thread.run(job)
            except InputError as error:
                response.success, response.message = False, str(error)
            return response

        return answer
