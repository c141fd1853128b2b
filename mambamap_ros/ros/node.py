"""Cameras and TF in, maps and markers out."""

import os

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

import mambamap_ros
from mambamap_ros.mapper.local_map import LocalMap
from mambamap_ros.msg import VectorMap
from mambamap_ros.ros import backends
from mambamap_ros.ros.health import Health
from mambamap_ros.ros.inputs import Inputs
from mambamap_ros.ros.markers import to_markers
from mambamap_ros.ros.messages import to_message
from mambamap_ros.ros.parameters import declare_parameters
from mambamap_ros.ros.worker import Worker

NAME = "mambamap"


def _leave_a_core_for_ros() -> None:
    """torch's threads wait for each other after every operation, so all stall while one makes way for a callback."""
    import torch

    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(max(1, torch.get_num_threads() - 1))


class MambaMapNode(Node):
    def __init__(self) -> None:
        super().__init__(NAME)
        parameters = declare_parameters(self)
        # Imports torch only now, so that a wrong parameter is reported at once.
        mapper = mambamap_ros.Mapper.load(parameters.model, parameters.device, parameters.min_score)
        _leave_a_core_for_ros()
        self._marker_lifetime = parameters.marker_lifetime
        self._maps = self.create_publisher(VectorMap, "~/map", max(10, parameters.queue_size))
        self._markers = self.create_publisher(MarkerArray, "~/markers", 1)
        self._health = Health(self)
        self._inputs = Inputs(self, parameters, self._health, lambda frame: self._worker.submit(frame))
        self.create_service(Trigger, "~/reset", self._reset)

        # Not the node's clock, which stands still under use_sim_time until a bag plays.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(0.2, self._inputs.poll, clock=steady)
        self.create_timer(1.0, self._report, clock=steady)
        self.get_logger().info(f"model {parameters.model or 'small'} on {mapper.device}, with {backends.DESCRIPTION}")
        # Last, because a failure above would leave its thread running.
        self._worker: Worker = Worker(mapper, parameters.queue_size, self._health, self._publish)

    def destroy_node(self) -> None:
        self._worker.stop()
        super().destroy_node()

    def _publish(self, local_map: LocalMap) -> None:
        message = to_message(local_map)
        self._maps.publish(message)
        if self._markers.get_subscription_count():
            self._markers.publish(to_markers(message, self._marker_lifetime))

    def _reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._worker.reset()
        response.success, response.message = True, "memory cleared"
        return response

    def _report(self) -> None:
        self._worker.check()
        self._health.publish(self._inputs.awaited())
