"""The mapper's checks without a model, for the doctor and for calibrating over a whole drive."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mambamap_ros.data.calibration import STALLED, Calibration
from mambamap_ros.data.decoding import decode_sample
from mambamap_ros.data.frame import Frame, retime
from mambamap_ros.errors import InputError
from mambamap_ros.geometry.camera import Camera
from mambamap_ros.geometry.drive_breaks import DriveWatch
from mambamap_ros.geometry.poses import metres_apart
from mambamap_ros.mapper.calibration import rig_fit
from mambamap_ros.mapper.calibration.calibrator import Calibrator, Checked
from mambamap_ros.mapper.calibration.rig_fit import HEIGHT, Equations, Estimate, by_unknown
from mambamap_ros.mapper.checks import with_checked_pose
from mambamap_ros.mapper.images.camera_watch import CameraWatch

_LEAST_PAIRS = 6
_STRETCHES = 6
_HEIGHT_BIAS_M = 0.03  # From the odometry's scale and the road's crown, which no length of drive averages out.
_LEAST = by_unknown((0.8, 0.25, 0.7, 0.06), (0.7, 0.6, 0.8))
_LEAST_SIGMAS = np.array(2.0)
_STALL_UNNOTICED_NS = 2_500_000_000


class Survey:
    def __init__(self, archive: list[Equations] | None = None) -> None:
        self.calibrator = Calibrator(archive)
        self._watch = CameraWatch()

    def add(self, stated: Frame) -> Checked:
        """Its `masked` has every camera that the mapper would leave out. Raises `InputError` for a malformed pose."""
        stated = with_checked_pose(stated)
        frame, samples, masked = self.calibrator.correct(stated), {}, {}
        for image in frame.images:
            try:
                samples[image.camera.name] = decode_sample(image)
            except InputError as error:
                masked[image.camera.name] = str(error).removeprefix(f"camera {image.camera.name}: ")
        masked |= self._watch.faults(frame, samples)
        checked = self.calibrator.check(stated, frame, {n: each for n, each in samples.items() if n not in masked})
        return checked._replace(masked=masked | checked.masked)


class DriveCalibration(NamedTuple):
    calibration: Calibration
    """What is sure enough to be corrected. Its state is `measuring` if the drive shows too little."""
    estimate: Calibration
    """All that was measured, however unsure."""
    sigmas: Calibration
    """The standard deviation of each figure in `estimate`."""
    cameras: dict[str, Camera]
    """As they were stated."""
    swapped: dict[str, str]
    """The cameras that still showed another's view at the end, each with the cause."""
    stalls: list[tuple[int, int]]
    """From and to which stamp the pose cannot be trusted."""
    metres: float
    pairs: int
    """Of frames, in which the rig was measured."""

    def corrected(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """The same drive again, right from its first frame: without swapped cameras, and without stalled poses."""
        clock = Calibrator(clock_offset_s=self.calibration.clock_offset_s)
        retime(frames, self.calibration.clock_offset_s)
        for stated in frames:
            frame = self.calibration.applied_to(clock.correct(stated))
            if any(first <= frame.stamp_ns <= last for first, last in self.stalls):
                frame = replace(frame, ego_pose=None, no_pose_cause=STALLED)
            images = [image for image in frame.images if image.camera.name not in self.swapped]
            yield replace(frame, images=images, missing={**frame.missing, **self.swapped})


def calibrate(frames: Iterable[Frame], on_frame: Callable[[Frame], None] = lambda frame: None) -> DriveCalibration:
    """Reads a whole drive once. Every part of it counts alike, so the load should not change on the way."""
    pairs: list[Equations] = []
    cameras: dict[str, Camera] = {}
    stalls: dict[int, int] = {}
    survey, drive, metres, moved_ns, was_stalled = Survey(pairs), DriveWatch(), 0.0, 0, False
    for stated in frames:
        frame = survey.add(stated).frame
        retime(frames, survey.calibrator.calibration.clock_offset_s)
        cameras |= {image.camera.name: image.camera for image in stated.images}
        drive.add(frame.stamped_pose)
        metres += metres_apart(drive.previous.pose, drive.latest.pose) if drive.previous and drive.latest else 0
        if frame.no_pose_cause == STALLED:
            moved_ns = moved_ns if was_stalled else frame.stamp_ns - _STALL_UNNOTICED_NS
            stalls[moved_ns] = frame.stamp_ns
        was_stalled = frame.no_pose_cause == STALLED
        on_frame(stated)

    names, offset = survey.calibrator.rig.names, survey.calibrator.calibration.clock_offset_s
    is_measured = len(pairs) >= _LEAST_PAIRS
    estimate = _over_the_drive(pairs, len(names)) if is_measured else rig_fit.NO_ESTIMATE
    found = rig_fit.as_calibration(estimate.beyond(_LEAST, _LEAST_SIGMAS).round(3), names)
    state = "measuring" if not is_measured else "corrected" if found.moves_cameras or offset else "confirmed"
    return DriveCalibration(
        found.model_copy(update={"state": state, "clock_offset_s": offset}),
        estimate=rig_fit.as_calibration(estimate.values, names),
        sigmas=rig_fit.as_calibration(estimate.sigmas, names),
        cameras=cameras,
        swapped=survey.calibrator.swapped,
        stalls=list(stalls.items()),
        metres=metres,
        pairs=len(pairs),
    )


def _over_the_drive(pairs: list[Equations], camera_count: int) -> Estimate:
    """Neighbouring pairs share their road's faults, so it is no surer than the drive's stretches agree."""
    values, covariance = rig_fit.solve(pairs, np.ones(len(pairs)), camera_count)
    count = min(_STRETCHES, len(pairs) // _LEAST_PAIRS)
    if count > 2:
        stretch = np.arange(len(pairs)) * count // len(pairs)
        without = [rig_fit.solve(pairs, 1.0 * (stretch != left_out), camera_count).values for left_out in range(count)]
        scale = np.sqrt(np.maximum(1, (count - 1) * np.var(without, axis=0) / covariance.diagonal()))  # A jackknife.
        covariance = covariance * np.outer(scale, scale)
    covariance[HEIGHT, HEIGHT] += _HEIGHT_BIAS_M**2
    return Estimate(values, covariance)
