"""The TF stream: kept usable when time starts over, and explained when a lookup fails."""

import math
from collections.abc import Callable
from typing import Any, Protocol

from mambamap_ros.errors import InputError
from mambamap_ros.geometry.poses import Array
from mambamap_ros.sources.stamps import SECOND, stamp_of
from mambamap_ros.sources.transform_tree import NotConnected, OutOfRange, components_of

TF_TOPIC = "/tf"
TF_STATIC_TOPIC = "/tf_static"

# odom comes first because it is continuous, while map may jump (REP 105).
_FIXED_FRAMES = ("odom", "map", "world")
# Some converters write a pose half a second early, so a smaller step back is only disorder.
_RESTART_NS = SECOND


class NotYet(InputError):
    """Something is missing that a later message may bring."""


class TransformStore(Protocol):
    """Our `TransformTree`, or tf2's buffer."""

    def add(self, transform: Any, static: bool) -> None: ...

    def clear(self) -> None: ...

    def lookup(self, target: str, source: str, stamp_ns: int) -> Array: ...


class Transforms:
    def __init__(self, store: TransformStore, warn: Callable[[str], None]) -> None:
        self._store = store
        self._warn = warn
        self._frames: set[str] = set()
        self._latest_ns: dict[str, int] = {}

    def add(self, message: Any, static: bool) -> None:
        """Takes a tf2_msgs/TFMessage."""
        for transform in message.transforms:
            parent, child = transform.header.frame_id.lstrip("/"), transform.child_frame_id.lstrip("/")
            components = components_of(transform.transform)
            if not (all(map(math.isfinite, components)) and abs(math.hypot(*components[3:]) - 1) < 0.005):
                self._warn(
                    f"ignoring transforms from {parent} to {child} that are not finite or lack a unit quaternion"
                )
                continue
            if not static:
                stamp_ns = stamp_of(transform)
                if stamp_ns < self._latest_ns.get(child, stamp_ns) - _RESTART_NS:
                    self._store.clear()
                    self._latest_ns.clear()
                self._latest_ns[child] = stamp_ns
            self._frames.update((parent, child))
            self._store.add(transform, static)

    def usual_fixed_frame(self) -> str:
        for frame in _FIXED_FRAMES:
            if frame in self._frames:
                return frame
        raise self._lacks(f"fixed frame ({', '.join(_FIXED_FRAMES)})", "publish the vehicle's pose, or set fixed_frame")

    def lookup(self, target: str, source: str, stamp_ns: int) -> Array:
        """`target_from_source`."""
        target, source = target.lstrip("/"), source.lstrip("/")
        for frame in (target, source):
            if frame not in self._frames:
                raise self._lacks(f"frame '{frame}'", "publish it, or check vehicle_frame and fixed_frame")
        try:
            return self._store.lookup(target, source, stamp_ns)
        except NotConnected:
            raise NotYet(f"TF does not connect {target} and {source}; publish the transform between them") from None
        except OutOfRange:
            raise NotYet(
                f"TF has no transform from {target} to {source} at the images' stamps; if this goes on, check that "
                "images and TF use one clock, or raise tf_timeout"
            ) from None

    def _lacks(self, what: str, fix: str) -> NotYet:
        if not self._frames:
            return NotYet(f"no transforms on {TF_TOPIC} or {TF_STATIC_TOPIC}; publish the vehicle's and cameras' poses")
        return NotYet(f"TF has no {what}, only {', '.join(sorted(self._frames))}; {fix}")
