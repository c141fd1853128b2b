"""Checks and calibrates one stream of frames. The mapper, the doctor and `calibrate` all come through here."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mambamap_ros.data.calibration import CAMERAS_SWAPPED, CLOCK_CHANGED, RIG_CHANGED, STALLED, Calibration
from mambamap_ros.data.frame import Frame, Pixels
from mambamap_ros.geometry.camera import Camera
from mambamap_ros.geometry.drive_breaks import DriveWatch
from mambamap_ros.geometry.poses import Array, metres_apart, relative, turn_deg
from mambamap_ros.mapper.calibration.clock import ClockWatch
from mambamap_ros.mapper.calibration.faults import LEAST_EXPLAINED, LEAST_MATCHES, StallWatch, SwapWatch
from mambamap_ros.mapper.calibration.flow import Fit, Flow, Pair, fit_motion, on_road, search_motion
from mambamap_ros.mapper.calibration.glances import Glance
from mambamap_ros.mapper.calibration.rig_fit import Equations, as_calibration
from mambamap_ros.mapper.calibration.rig_watch import RigWatch

# A pair ends after this many camera heights, or else after this long.
_PAIR_HEIGHTS, _PAIR_S, _STANDING_PAIR_S = 1.3, 0.9, 0.4
_LEAST_HEIGHTS, _STILL_HEIGHTS, _STILL_DEG = 0.3, 0.02, 0.3
# From the start of one pair to that of the next: while something is in doubt, and when nothing is.
_BUSY_PERIOD_S, _RESTING_PERIOD_S = 0.3, 1.4
_LEAST_SUPPORT = 2 * LEAST_MATCHES
_WELL_EXPLAINED = 0.5
_AGREES_DEG = 1.5


class Checked(NamedTuple):
    frame: Frame
    """Without its pose, if that has stalled."""
    masked: dict[str, str]
    """The cameras to leave out, each with the cause."""
    calibration: Calibration
    """What was applied to this frame."""
    news: str
    """Why earlier frames should be forgotten, if they should."""


class _Start(NamedTuple):
    stamp_ns: int
    pose: Array
    glances: dict[str, Glance]
    is_timely: bool
    """False where the pose is known to be that of another moment."""


class Calibrator:
    """For each frame call `correct`, and then `check` with its usable images."""

    def __init__(self, archive: list[Equations] | None = None, clock_offset_s: float = 0.0) -> None:
        """With an `archive` it never rests, and keeps there all that it measures of the rig."""
        self.calibration = Calibration(state="measuring")
        self.rig, self._archive = RigWatch(archive), archive
        self._clock, self._stall, self._swaps = ClockWatch(clock_offset_s), StallWatch(), SwapWatch()
        self._drive = DriveWatch()
        self._start: _Start | None = None
        self._started_ns: int | None = None
        self._news = ""

    @property
    def swapped(self) -> dict[str, str]:
        """Each such camera, with the cause."""
        return self._swaps.causes()

    def correct(self, stated: Frame) -> Frame:
        return self.calibration.applied_to(self._clock.corrected(stated))

    def check(self, stated: Frame, corrected: Frame, samples: Mapping[str, Pixels]) -> Checked:
        """`samples` has the grey sample of each usable camera."""
        applied, news, self._news = self.calibration, self._news, ""
        known_swaps = set(self._swaps.swapped)
        # Where the clock's offset leaves no pose, the stated one is still needed to notice that it has ended.
        timed = stated if corrected.ego_pose is None else corrected
        if self._drive.add(timed.stamped_pose):
            self._start = self._started_ns = None
        if timed.ego_pose is not None and samples:
            images = (replace(a, camera=b.camera) for a, b in zip(timed.images, stated.images, strict=True))
            glances = {
                name: Glance(timed, image, samples[name]) for image in images if (name := image.camera.name) in samples
            }
            self._advance(_Start(timed.stamp_ns, timed.ego_pose, glances, timed is corrected))
        if timed.ego_pose is not None and self._stall.is_stalled(timed.ego_pose):
            corrected = replace(corrected, ego_pose=None, no_pose_cause=STALLED)
        if set(self._swaps.swapped) - known_swaps:
            news = CAMERAS_SWAPPED
        swapped = {name: cause for name, cause in self.swapped.items() if name in samples}
        return Checked(corrected, swapped, applied, news)

    def _advance(self, now: _Start) -> None:
        if self._stall.is_stalled(now.pose):
            self._start = None
            return
        if start := self._start:
            seconds, heights = (now.stamp_ns - start.stamp_ns) / 1e9, _heights_apart(start, now)
            stands = heights < _STILL_HEIGHTS and turn_deg(start.pose, now.pose) < _STILL_DEG
            if heights < _PAIR_HEIGHTS and seconds < (_STANDING_PAIR_S if stands else _PAIR_S):
                return
            self._start = None
            if stands or heights > _LEAST_HEIGHTS:
                self._measure(start, now, stands)
        in_doubt = self._stall.is_suspected or self._swaps.is_suspected or self._clock.is_suspected
        rests = self._archive is None and not in_doubt and (self.rig.is_settled or (start is not None and stands))
        waited_s = np.inf if self._started_ns is None else (now.stamp_ns - self._started_ns) / 1e9
        if waited_s >= (_RESTING_PERIOD_S if rests else _BUSY_PERIOD_S):
            self._start, self._started_ns = now, now.stamp_ns

    def _measure(self, start: _Start, now: _Start, stands: bool) -> None:
        pairs = [
            Pair.of(before, after)
            for name, after in now.glances.items()
            if (before := start.glances.get(name)) and _is_same(before.camera, after.camera)
        ]
        trusted = [index for index, pair in enumerate(pairs) if pair.after.camera.name not in self._swaps.swapped]
        cameras = self.rig.best_guess([pair.after.camera for pair in pairs])
        if stands:
            self._stall.add([pairs[i] for i in trusted], [cameras[i] for i in trusted], now.pose)
        if stands or not pairs:
            return
        told = np.array([on_road(relative(pair.before.pose, pair.after.pose)) for pair in pairs])
        flow = Flow.of(pairs, cameras)
        trusted_flow = flow.of_cameras(trusted)
        fit = self._fit(trusted_flow, told)
        self._swaps.add(pairs, cameras, flow, told if fit is None else fit.steps)
        if fit is None:
            return
        metres = None
        if now.is_timely and turn_deg(told[0], fit.steps[0]) < _AGREES_DEG and not self._swaps.is_suspected:
            metres = self.rig.add(pairs, cameras, trusted_flow, fit)
        first = pairs[0]
        if self._clock.add(first.before.stamp_ns, first.after.stamp_ns, fit.steps[0], fit.turn_sigma, metres):
            self._news, self._drive = CLOCK_CHANGED, DriveWatch()
            # What was measured, and the poses of these glances, went by the old offset.
            self.rig = RigWatch(self._archive)
            now.glances.clear()
        if not self._clock.is_suspected and self.rig.decide():
            self._news = self._news or RIG_CHANGED
        self._sum_up()

    def _fit(self, flow: Flow, told: Array) -> Fit | None:
        """From the poses' motion, or where the images do not bear that out, from a search."""
        if flow.moved.sum() < _LEAST_SUPPORT:
            return None
        fit = fit_motion(flow, told, self.rig.tilt_sigma)
        if fit.support < _WELL_EXPLAINED * flow.moved.sum():
            searched = search_motion(flow, np.copysign(np.hypot(*told[0, :2, 3]), told[0, 0, 3]))
            if turn_deg(searched[0], fit.steps[0]) > _AGREES_DEG:
                other = fit_motion(flow, searched, self.rig.tilt_sigma)
                fit = other if other.support > 1.3 * fit.support else fit
        return fit if fit.support >= max(_LEAST_SUPPORT, LEAST_EXPLAINED * flow.moved.sum()) else None

    def _sum_up(self) -> None:
        found = as_calibration(self.rig.applied, self.rig.names)
        measured = "confirmed" if self.rig.is_measured else "measuring"
        state = "corrected" if self.rig.is_wrong or self._clock.offset_s else measured
        self.calibration = found.model_copy(update={"state": state, "clock_offset_s": self._clock.offset_s})


def _heights_apart(start: _Start, now: _Start) -> float:
    height = max(glance.camera.vehicle_from_camera[2, 3] for glance in now.glances.values())
    return float(metres_apart(start.pose, now.pose) / max(height, 0.1))


def _is_same(one: Camera, other: Camera) -> bool:
    same_lens = (one.width, one.height, one.distortion) == (other.width, other.height, other.distortion)
    return same_lens and abs(one.vehicle_from_camera - other.vehicle_from_camera).max() < 1e-3
