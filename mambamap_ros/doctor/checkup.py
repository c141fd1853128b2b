"""Sends messages the way that the node does, and notes what goes wrong on it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from mambamap_ros.data.frame import CameraImage, Frame
from mambamap_ros.data.local_map import describe_unfamiliar
from mambamap_ros.doctor.findings import Finding
from mambamap_ros.doctor.motion import Motion
from mambamap_ros.doctor.mountings import describe, mounting_findings
from mambamap_ros.errors import InputError
from mambamap_ros.geometry.camera import Camera
from mambamap_ros.mapper.calibration.survey import Survey
from mambamap_ros.mapper.images.camera_watch import BLANK, COVERED
from mambamap_ros.model.files.trained_rigs import TrainedRigs
from mambamap_ros.sources.topics.cameras.camera_topics import CameraTopics
from mambamap_ros.sources.topics.frame_assembler import FrameAssembler
from mambamap_ros.sources.topics.inputs import Inputs, find_inputs, inputs_for
from mambamap_ros.sources.topics.stamps import SECOND, stamp_of
from mambamap_ros.sources.topics.topic_settings import TopicSettings

Finder = Callable[[TopicSettings, Callable[[str], None]], Inputs]

_UNMEASURED = "too little driving to check the calibration against the images; that takes about 50 m"


class Checkup:
    """Call `start`, then `add` for each message on the topics that it returns, then `finish`."""

    def __init__(self, settings: TopicSettings, rigs: TrainedRigs | None = None) -> None:
        """`rigs` are those that the model was trained with."""
        self.cameras: list[CameraTopics] = []
        self.views: dict[str, tuple[Frame, CameraImage]] = {}
        """Each camera's first image that could be decoded, with the lens that it turned out to have."""
        self._settings = settings
        self._notes: dict[Finding, None] = {}
        try:
            self._assembler = FrameAssembler(settings, self.warn, self._drop)
        except InputError as error:  # Without the rig, all else can still be examined.
            self.fail(str(error))
            self._settings = settings.model_copy(update={"rig": ""})
            self._assembler = FrameAssembler(self._settings, self.warn, self._drop)
        self.transforms = self._assembler.transforms
        self._motion, self._survey, self._rigs = Motion(), Survey(), rigs
        self._frames = 0
        self._frame_names = ""
        self._messages: Counter[str] = Counter()
        self._stamps: dict[str, tuple[int, int]] = {}
        self._drops: Counter[str] = Counter()
        self._faults: Counter[str] = Counter()

    def warn(self, message: str) -> None:
        self._notes[Finding.of(message, serious=False)] = None

    def fail(self, message: str) -> None:
        self._notes[Finding.of(message, serious=True)] = None

    def start(self, types: Mapping[str, str], find: Finder | None = None) -> Inputs:
        """Takes the type of each topic there is."""
        try:
            inputs = (find or partial(find_inputs, types))(self._settings, self.warn)
        except InputError as error:
            self.fail(str(error))
            inputs = inputs_for([], types, self._settings)
        self.cameras = inputs.cameras
        self._assembler.follow(inputs)
        return inputs

    def add(self, topic: str, now_ns: int, message: Any) -> None:
        self._messages[topic] += 1
        if hasattr(message, "data"):
            self._stamps[topic] = self._stamps.get(topic, (stamp_of(message),))[0], stamp_of(message)
        self._assembler.add(topic, message, now_ns)

    def catch_up(self, now_ns: int) -> None:
        """Call it whenever all that came before `now_ns` has been added."""
        self._examine_frames(now_ns, final=False)

    def finish(self, now_ns: int) -> list[Finding]:
        """The serious ones first."""
        self._examine_frames(now_ns, final=True)
        cameras = [image.camera for _, image in self.views.values()]
        findings = [*self._notes, *self._stream_findings(), *mounting_findings(cameras), *self._motion.findings()]
        findings += self._calibration_findings(cameras)
        return sorted(findings, key=lambda finding: not finding.serious)

    def facts(self) -> Iterator[str]:
        for camera in self.cameras:
            count, (first_ns, last_ns) = self._messages[camera.image], self._stamps.get(camera.image, (0, 0))
            rate = f" at {(count - 1) * SECOND / (last_ns - first_ns):.1f} Hz" if last_ns > first_ns else ""
            yield f"camera {camera.name}: {count} images{rate} on {camera.image}"
            if camera.name in self.views:
                yield f"   {describe(self.views[camera.name][1].camera)}"
        if self._frames:
            source = self._assembler.pose_source
            yield f"{self._frames} frames; {self._frame_names}" + f"; poses from {source}" * bool(source)
            if (state := self._survey.calibrator.calibration.state) != "corrected":
                yield _UNMEASURED if state == "measuring" else "the images bear the calibration out"

    def _drop(self, cause: str) -> None:
        self._drops[cause] += 1

    def _examine_frames(self, now_ns: int, final: bool) -> None:
        for frame in self._assembler.frames(now_ns, final):
            self._frames += 1
            self._frame_names = f"vehicle frame {frame.frame_id}, fixed frame {frame.fixed_frame or 'none'}"
            self._frame_names += f", global map in {frame.global_frame}" * bool(frame.global_frame)
            self._faults.update(frame.missing.values())
            if frame.stamped_pose:
                self._motion.add(frame.stamped_pose)
            self._examine(frame)

    def _examine(self, frame: Frame) -> None:
        checked = self._survey.add(frame)
        self._assembler.retime(checked.calibration.clock_offset_s)
        if checked.frame.ego_pose is None:
            self._faults[f"no pose, so no memory: {checked.frame.no_pose_cause}"] += 1
        for name, cause in checked.masked.items():
            self._faults[f"camera {name}: {cause}" + "; check the camera and its driver" * ("; " not in cause)] += 1
        for image in frame.images:
            first = self.views.get(image.camera.name)
            is_new = not first or first[1].camera.is_distorted != image.camera.is_distorted
            if is_new and checked.masked.get(image.camera.name) in (None, BLANK, COVERED):
                self.views[image.camera.name] = replace(frame, images=[image]), image

    def _calibration_findings(self, cameras: list[Camera]) -> Iterator[Finding]:
        calibration = self._survey.calibrator.calibration
        for message in calibration.findings():
            yield Finding.of(message, False, "corrected while driving")
        if self._rigs and (unfamiliar := self._rigs.unfamiliar(map(calibration.mounted, cameras))):
            yield Finding.of(describe_unfamiliar(unfamiliar), serious=False)

    def _stream_findings(self) -> Iterator[Finding]:
        for camera in self.cameras:
            if not any(self._messages[each.image] for each in (camera, *camera.spares)):
                fix = "check the camera's driver; DDS also loses large images unless both ends use config/fastdds.xml"
                yield Finding(True, f"no image has come on {camera.image}", fix)
        if not self.transforms.frames and not (self._faults or self._drops):
            yield Finding.of(str(self.transforms.lacks("frames", "")), serious=True)
        for cause, count in self._drops.most_common():
            yield Finding.of(cause, count > self._frames / 2, f"{count} {'time' if count == 1 else 'times'}")
        for cause, count in self._faults.most_common():
            yield Finding.of(cause, count > self._frames / 2, f"{count} of {self._frames} frames")
