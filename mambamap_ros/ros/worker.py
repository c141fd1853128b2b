"""Runs the mapper on its own thread, so that images and transforms keep arriving while the network works."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Condition, Lock
from typing import TYPE_CHECKING

from mambamap_ros.errors import InputError
from mambamap_ros.mapper.frame import Frame
from mambamap_ros.mapper.local_map import LocalMap
from mambamap_ros.ros.health import Health

if TYPE_CHECKING:
    from mambamap_ros.mapper.mapper import Mapper


class Worker:
    def __init__(self, mapper: "Mapper", queue_size: int, health: Health, on_map: Callable[[LocalMap], None]) -> None:
        self._mapper, self._health, self._on_map = mapper, health, on_map
        self._frames: deque[Frame] = deque(maxlen=queue_size)
        self._changed = Condition()
        self._stepping = Lock()
        self._stopped = False
        self._thread = ThreadPoolExecutor(1, "mambamap-worker")
        self._outcome = self._thread.submit(self._work)

    def submit(self, frame: Frame) -> None:
        with self._changed:
            if len(self._frames) == self._frames.maxlen:
                self._health.dropped("they come faster than the network maps them, so it takes the newest")
            self._frames.append(frame)
            self._changed.notify()

    def reset(self) -> None:
        with self._stepping:
            self._mapper.reset()

    def check(self) -> None:
        """Raises whatever ended the thread."""
        if self._outcome.done():
            self._outcome.result()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()
        self._thread.shutdown()

    def _work(self) -> None:
        while (frame := self._next_frame()) is not None:
            started = time.perf_counter()
            try:
                with self._stepping:
                    local_map = self._mapper.step(frame)
            except InputError as error:
                self._health.dropped(str(error))
            else:
                self._health.mapped(local_map, time.perf_counter() - started)
                self._on_map(local_map)

    def _next_frame(self) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._frames or self._stopped)
            return None if self._stopped else self._frames.popleft()
