"""Groups the cameras' images into rounds by their stamps.

A round starts at the oldest image and takes one from each camera within the window after it. Pairing by nearest stamp
would mix the rounds of cameras that fire in turn, where the last of one round is closest to the first of the next.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mambamap_ros.sources.stamps import stamp_of

Round = dict[str, Any]
"""Image messages by topic."""

_BACKLOG = 16  # Images kept per camera while another camera is silent.
_JITTER_NS = 2_000_000


class CameraSync:
    def __init__(self, topics: Sequence[str], window_ns: int, drop: Callable[[str], None]) -> None:
        self._queues: dict[str, deque[Any]] = {topic: deque() for topic in topics}
        self._latest_ns: dict[str, int] = {}
        self._window_ns = window_ns
        self._drop = drop

    def add(self, topic: str, image: Any) -> None:
        stamp_ns, latest_ns = stamp_of(image), self._latest_ns.get(topic, 0)
        if stamp_ns in (0, latest_ns):
            self._drop(f"the stamps on {topic} are zero or repeat; each image needs its capture time in its header")
            return
        if stamp_ns < latest_ns:  # A bag has started over.
            for queue in self._queues.values():
                while queue and stamp_of(queue[-1]) > stamp_ns + self._window_ns:
                    queue.pop()
            self._queues[topic].clear()
        self._latest_ns[topic] = stamp_ns
        self._queues[topic].append(image)

    def awaited(self) -> list[str]:
        """The topics that the next round still needs."""
        return [topic for topic, queue in self._queues.items() if not queue]

    def rounds(self, final: bool = False) -> Iterator[Round]:
        """The complete rounds so far. `final` says that no more images will come."""
        queues = self._queues
        while all(queues.values()) or max(map(len, queues.values())) > (0 if final else _BACKLOG):
            oldest = {topic: stamp_of(queue[0]) for topic, queue in queues.items() if queue}
            deadline = min(oldest.values()) + self._window_ns
            images = {topic: queues[topic].popleft() for topic, stamp_ns in oldest.items() if stamp_ns <= deadline}
            if missing := [topic for topic in queues if topic not in images]:
                self._drop(
                    f"no image on {', '.join(missing)} within {self._window_ns / 1e6:g} ms of the other cameras; if "
                    "this goes on, check the camera, raise sync_window, or list the other cameras in image_topics"
                )
                continue
            # Otherwise one lost image would leave fast cameras a frame apart for good.
            end_ns = max(oldest.values()) + _JITTER_NS
            for topic, queue in queues.items():
                while queue and stamp_of(queue[0]) <= end_ns:
                    images[topic] = queue.popleft()
            yield images
