"""The vehicle's poses for one round after another, and whether those that are missing are worth waiting for."""

from contextlib import suppress
from dataclasses import replace

from mambamap_ros.data.frame import Frame
from mambamap_ros.geometry.poses import Array
from mambamap_ros.sources.topics import clocks
from mambamap_ros.sources.topics.camera_sync import Round, Shot
from mambamap_ros.sources.topics.poses import transform_roles
from mambamap_ros.sources.topics.poses.pose_sources import PoseSource, PoseSources
from mambamap_ros.sources.topics.poses.transforms import RESTART_NS, NotYet, Span, Transforms
from mambamap_ros.sources.topics.poses.vehicle import Vehicle
from mambamap_ros.sources.topics.stamps import SECOND
from mambamap_ros.sources.topics.topic_settings import TopicSettings

# History would answer for images this far behind, with where the vehicle was then. GPS time is 18 s from UTC.
_TOO_LATE_NS = 10 * SECOND


class Locator:
    """Call `locate` for a round until it answers, and then `advance`."""

    def __init__(self, transforms: Transforms, settings: TopicSettings) -> None:
        self.sources = PoseSources(transforms, settings)
        self.clock_offset_s = 0.0
        """What the mapper has found: poses are looked up this much after the stamps. Any thread may set it."""
        self._transforms, self._settings = transforms, settings
        self._timeout_ns = round(settings.tf_timeout * SECOND)
        self._given_up = False
        self._previous_ns = 0
        self._previous_arrival_ns: int | None = None
        self._previous_span: Span | None = None
        self._ahead_ns = 0
        """Of the images' clock."""
        self._placed: tuple[str, str, Array | None] = ("", "", None)

    def locate(self, current: Round, newest: Shot, vehicle: Vehicle, overdue: bool) -> tuple[Frame, dict[int, Array]]:
        """The frame without images, and the vehicle's pose at each of their stamps. Raises `NotYet` to wait.

        Clocks are compared by the `newest` image, since after a stall old rounds arrive together with new poses.
        """
        offset_s, fixed, span = self.clock_offset_s, self._settings.fixed_frame.lstrip("/"), None
        stamp_ns, offset_ns = current.stamp_ns, round(offset_s * SECOND)
        try:
            source = self.sources.choose(vehicle, stamp_ns, overdue)
            fixed, span = source.fixed, source.span()
            self._compare_clocks(newest, span)
            if not overdue and self._is_still_before_restart(stamp_ns, span):
                raise NotYet("time went backwards in the images but not in TF; check that they use one clock")
            poses = self._poses(current, source, offset_ns, overdue)
        except NotYet as error:
            if not overdue and self._is_expected(stamp_ns + offset_ns, span):
                raise
            return Frame(stamp_ns, [], None, vehicle.frame, fixed, no_pose_cause=str(error)), {}
        name, placed = self._global_frame(fixed, stamp_ns + offset_ns)
        frame = Frame(stamp_ns, [], poses[stamp_ns], vehicle.frame, fixed, global_frame=name, global_from_fixed=placed)
        return replace(frame, clock_offset_s=offset_s), poses

    def advance(self, current: Round, frame: Frame) -> None:
        self._given_up = frame.ego_pose is None
        self._previous_ns, self._previous_arrival_ns = current.stamp_ns, current.last.arrival_ns
        self._previous_span = self.sources.in_use.span() if self.sources.in_use else None

    def _poses(self, current: Round, source: PoseSource, offset_ns: int, overdue: bool) -> dict[int, Array]:
        if self._ahead_ns < -_TOO_LATE_NS and not self._settings.clock_offset:
            raise NotYet(self._other_clock(source))
        try:
            newest_first = sorted({shot.stamp_ns for shot in current.shots.values()}, reverse=True)
            poses = {each: source.pose(each + offset_ns, overdue) for each in newest_first}
        except NotYet:
            if abs(self._ahead_ns) > clocks.OTHER_CLOCK_NS:
                raise NotYet(self._other_clock(source)) from None
            raise
        if self._ahead_ns < -clocks.OTHER_CLOCK_NS and not self._settings.clock_offset:
            self._transforms.warn(self._other_clock(source))
        return poses

    def _compare_clocks(self, shot: Shot, span: Span | None) -> None:
        """Only while poses keep coming. A value stands until it is well off, so that the cause reads the same."""
        since_ns = shot.arrival_ns if self._previous_arrival_ns is None else self._previous_arrival_ns
        if span and span.heard_ns > since_ns:
            ahead_ns = (shot.stamp_ns - shot.arrival_ns) - (span.last_ns - span.heard_ns)
            if abs(ahead_ns - self._ahead_ns) > SECOND:
                self._ahead_ns = ahead_ns

    def _other_clock(self, source: PoseSource) -> str:
        difference, offset = clocks.described(self._ahead_ns, f"those of the poses from {source.name}")
        fix = f"add {offset} to clock_offset" if any(self._settings.clock_offset) else f"set clock_offset to {offset}"
        if 0 < self._ahead_ns < 20 * SECOND:
            fix += ", or raise tf_timeout if the poses only come that late"
        elif -30 * SECOND < self._ahead_ns < 0:
            fix += ", or to 0 if the images only come that late"
        return f"the images' stamps are {difference}; use one clock, or {fix}"

    def _global_frame(self, fixed: str, stamp_ns: int) -> tuple[str, Array | None]:
        """A localiser's corrections are not waited for: its last one holds."""
        if not self._settings.fixed_frame and (name := transform_roles.map_frame(self._transforms, fixed)):
            with suppress(NotYet):
                self._placed = fixed, name, self._transforms.mounting(name, fixed, stamp_ns)
        return self._placed[1:] if self._placed[0] == fixed else ("", None)

    def _is_still_before_restart(self, stamp_ns: int, span: Span | None) -> bool:
        """Its history would then answer with the poses of the last pass."""
        went_back = stamp_ns < self._previous_ns - RESTART_NS
        return went_back and span is not None and span.last_ns >= self._previous_ns

    def _is_expected(self, stamp_ns: int, span: Span | None) -> bool:
        if not self._given_up:
            return True
        alive = span is not None and (self._previous_span is None or span.last_ns != self._previous_span.last_ns)
        return alive and span is not None and abs(stamp_ns - span.last_ns) <= self._timeout_ns
