"""The node: `CamerasAndTf` makes frames, `MapperThread` maps them, and `_publish` hands each map to the publishers."""

import logging
import os
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_srvs.srv import Trigger

import mambamap_ros
from mambamap_ros.data.frame import Frame
from mambamap_ros.data.local_map import LocalMap
from mambamap_ros.model.files.licence import notice
from mambamap_ros.ros.health import Health
from mambamap_ros.ros.mapper_thread import MapperThread
from mambamap_ros.ros.parameter_files import check_parameter_file
from mambamap_ros.ros.parameters import Parameters, declare_parameters, follow_min_score
from mambamap_ros.ros.publishers.global_map import GlobalMapPublisher
from mambamap_ros.ros.publishers.lanes import LanePublisher
from mambamap_ros.ros.publishers.local_map import LocalMapPublisher
from mambamap_ros.ros.publishers.overlay import OverlayPublisher
from mambamap_ros.ros.subscribers import backends
from mambamap_ros.ros.subscribers.cameras_and_tf import CamerasAndTf

NAME = "mambamap"


def _leave_a_core_for_ros() -> None:
    """torch's threads wait for each other after every operation, so all stall while one makes way for a callback.

    Of only two cores, it is still faster to take both.
    """
    import torch

    if "OMP_NUM_THREADS" not in os.environ and torch.get_num_threads() > 2:
        torch.set_num_threads(torch.get_num_threads() - 1)


class _ToRosLog(logging.Handler):
    def __init__(self, log: Any) -> None:
        super().__init__(logging.WARNING)
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        self._log.warning(record.getMessage())


class MambaMapNode(Node):
    def __init__(self, parameter_files: list[Path]) -> None:
        super().__init__(NAME)
        log = self.get_logger()
        logging.getLogger("mambamap_ros").addHandler(_ToRosLog(log))
        for path in parameter_files:
            check_parameter_file(path, self.get_fully_qualified_name(), Parameters.model_fields, log.warning)
        parameters = declare_parameters(self)
        # Imports torch only now, so that a wrong parameter is reported at once.
        mapper = mambamap_ros.Mapper.load(
            parameters.model,
            parameters.device,
            parameters.min_score,
            precision=parameters.precision,
            calibration=parameters.calibration,
        )
        _leave_a_core_for_ros()
        follow_min_score(self, partial(setattr, mapper, "min_score"))
        self._health, self._has_lanes = Health(self), False
        self._mapper = MapperThread(mapper, parameters.queue_size, self._health, self._publish, self._wants_lanes)

        self._local_map = LocalMapPublisher(self, parameters)
        self._lanes = LanePublisher(self, parameters)
        self._overlay = OverlayPublisher(self, self._health)
        # Only now that the network is warm, so that the first frames do not queue up behind it.
        self._subscribers = CamerasAndTf(self, parameters, self._health, self._mapper.submit)
        self._global_map = GlobalMapPublisher(self, parameters, self._health) if parameters.global_map_radius else None
        self.create_service(Trigger, "~/reset", self._reset, callback_group=MutuallyExclusiveCallbackGroup())

        # Not the node's clock, which stands still under use_sim_time until a bag plays.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(0.2, self._subscribers.poll, clock=steady)
        self.create_timer(1.0, self._report, clock=steady)
        model = parameters.model or "small"
        log.info(f"model {model} on {mapper.device} in {mapper.runtime.precision}, with {backends.DESCRIPTION}")
        if restriction := notice(mapper.licence):
            log.warning(restriction)
        log.info(f"parameters that are not at their defaults: {parameters.model_dump_json(exclude_defaults=True)}")

    def stop(self) -> None:
        """Ends the threads that publish, and saves the global map. Call it before any part of ROS is destroyed."""
        self._mapper.stop()  # First, since it feeds the others.
        self._overlay.stop()
        if self._global_map:
            self._global_map.stop()

    def _wants_lanes(self) -> bool:
        self._has_lanes = self._lanes.is_watched() or self._local_map.is_watched() or self._overlay.is_watched()
        return self._has_lanes

    def _publish(self, frame: Frame, local_map: LocalMap) -> None:
        self._local_map.publish(local_map)
        if self._has_lanes:  # Or a subscriber that came during this frame would be told that there are none.
            self._lanes.publish(local_map)
        self._overlay.add(frame, local_map)
        self._subscribers.retime(local_map.calibration.clock_offset_s)
        if self._global_map:
            self._global_map.add(local_map)

    async def _reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        await self._mapper.reset()
        response.success, response.message = True, "memory cleared"
        return response

    def _report(self) -> None:
        self._mapper.check()
        self._health.publish(self._mapper.awaited() or self._subscribers.awaited())
        if self._global_map:
            self._global_map.update()
