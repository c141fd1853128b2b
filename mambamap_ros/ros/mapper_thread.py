"""Runs the mapper on its own thread, so that images and transforms keep arriving while the network works."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from mambamap_ros.data.frame import Frame
from mambamap_ros.data.local_map import LocalMap
from mambamap_ros.errors import InputError
from mambamap_ros.ros.health import Health
from mambamap_ros.ros.work_thread import WorkThread

if TYPE_CHECKING:
    from mambamap_ros.mapper.mapper import Mapper

_SLOW_S = 3.0


class MapperThread:
    def __init__(
        self,
        mapper: "Mapper",
        queue_size: int,
        health: Health,
        on_map: Callable[[Frame, LocalMap], None],
        wants_lanes: Callable[[], bool],
    ) -> None:
        """Returns once the network is warm."""
        self._mapper, self._health, self._on_map, self._wants_lanes = mapper, health, on_map, wants_lanes
        self._failure: Exception | None = None
        self._busy_since: float | None = None
        self._thread = WorkThread("mapper", self._map, queue_size, self._on_error)
        self._thread.call(mapper.warm_up).result()  # On that thread, since torch keeps pools for each.

    def submit(self, frame: Frame) -> None:
        self._health.received()
        if not self._thread.submit((frame, time.monotonic())):
            self._health.skipped()

    async def reset(self) -> None:
        await self._thread.run(self._mapper.reset)

    def awaited(self) -> str:
        """Empty unless it is the network that keeps the next map waiting."""
        since = self._busy_since
        slow = since is not None and time.monotonic() - since > _SLOW_S
        return f"the network has been on one frame for over {_SLOW_S:g} s" if slow else ""

    def check(self) -> None:
        """Raises any failure that was not the input's fault."""
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        self._thread.stop()

    def _map(self, waiting: tuple[Frame, float]) -> None:
        frame, received_at = waiting
        self._busy_since = started_at = time.monotonic()
        self._mapper.finds_lanes = self._wants_lanes()
        try:
            local_map = self._mapper.step(frame)
        finally:
            self._busy_since = None
        self._on_map(frame, local_map)
        self._health.mapped(local_map, received_at, started_at)

    def _on_error(self, error: Exception) -> None:
        if isinstance(error, InputError):
            self._health.dropped(str(error))
        else:
            self._failure = error
