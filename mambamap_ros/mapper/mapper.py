"""The one path from pixels to polylines, for the node, the command line and the evaluator."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from mambamap_ros.errors import InputError
from mambamap_ros.geometry.polylines import MapRange
from mambamap_ros.geometry.poses import planar_pose
from mambamap_ros.mapper.camera_watch import CameraWatch
from mambamap_ros.mapper.continuity import Moment, why_broken
from mambamap_ros.mapper.elements import detections
from mambamap_ros.mapper.frame import CameraImage, Frame
from mambamap_ros.mapper.local_map import DEFAULT_MIN_SCORE, LocalMap, MapElement, describe_masked
from mambamap_ros.mapper.preprocess import Fitted, Views, fit_image, join_views, normalise_pixels
from mambamap_ros.mapper.tracking import Tracker
from mambamap_ros.model.constants import freeze
from mambamap_ros.model.files import find_model, load_model
from mambamap_ros.model.memory import MemoryBank
from mambamap_ros.model.network import Network, Output
from mambamap_ros.model.sightlines import Sightlines, find_sightlines


def choose_device(name: str | None) -> torch.device:
    """The named device, or CUDA where there is one."""
    if not name or name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    usable = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if ("cuda:0" if name == "cuda" else name) not in usable:
        raise InputError(f"device {name!r} is not available; choose from auto, {', '.join(usable)}")
    return torch.device(name)


class Mapper:
    """Maps one stream of frames. Not for several threads at once."""

    def __init__(self, network: Network, min_score: float = DEFAULT_MIN_SCORE, tracking: bool = True) -> None:
        """Takes the network over and freezes it. Without `tracking`, an element's id is its query's index."""
        if not 0 <= min_score <= 1:
            raise InputError(f"the minimum score must be between 0 and 1, not {min_score}")
        freeze(network.to(memory_format=torch.channels_last))  # type: ignore[call-overload]
        network.image_encoder.streamline()
        self.network, self.config, self.min_score = network, network.config, min_score
        self.bank = MemoryBank(self.config)
        self._past: list[Moment] = []
        self._cleared = ""
        self._watch = CameraWatch()
        self._tracker = Tracker(self.map_range) if tracking else None
        self._decoders = ThreadPoolExecutor(min(8, os.cpu_count() or 1), "mambamap-decode")

    @classmethod
    def load(
        cls,
        model: str | Path | None = None,
        device: str | None = None,
        min_score: float = DEFAULT_MIN_SCORE,
        tracking: bool = True,
    ) -> "Mapper":
        """`model` is a file, or the name of a shipped one. The default is `small`."""
        on = choose_device(device)
        return cls(load_model(find_model(model)).to(on), min_score, tracking)

    @property
    def map_range(self) -> MapRange:
        return self.config.map_range

    @property
    def device(self) -> torch.device:
        return self.network.device

    def reset(self) -> None:
        """Forget earlier frames."""
        self._forget("")
        self._watch = CameraWatch()

    @torch.inference_mode()
    def warm_up(self) -> None:
        """Runs the network once, since its first run is several times slower than the rest. Leaves no trace."""
        headings = np.radians(self.config.images.headings_deg)
        pixels = torch.zeros(len(headings), *self.config.images.size, 3, dtype=torch.uint8)
        # Level cameras 1.5 m up, with a view of 64 degrees.
        optics = np.array([[0.5, -0.8, 0, 0], [0.2, 0, -1, 1.5], [1, 0, 0, 0]])
        views = Views(pixels, np.stack([optics @ planar_pose(0, 0, -heading) for heading in headings]), headings)
        self._infer(views, self._sightlines(views))

    @torch.inference_mode()
    def step(self, frame: Frame) -> LocalMap:
        """Raises `InputError` for a frame that cannot be used, and then leaves the memory as it was."""
        frame = _with_checked_pose(frame)
        fitted, masked = self._fit_readable(frame)
        pose = np.eye(4) if frame.ego_pose is None else frame.ego_pose
        now = Moment(frame.stamp_ns, (frame.frame_id, "" if frame.ego_pose is None else frame.fixed_frame), pose)
        broken = self._why_broken(frame, now)
        if broken:
            self._watch.forget_poses()
        masked |= self._watch.faults({each.image.camera.name: each.sample for each in fitted}, frame.ego_pose)
        fitted = [each for each in fitted if each.image.camera.name not in masked]
        cameras, has_pose = tuple(each.image.camera.name for each in fitted), frame.ego_pose is not None
        empty = LocalMap(frame.stamp_ns, *now.frames, pose, self.map_range, cameras, 0, [], masked, has_pose)
        if not fitted:
            return empty

        views = join_views(frame, fitted, self.config)
        sight = self._sightlines(views)
        if broken:
            self._forget(broken)
        self.bank.advance(frame.stamp_ns, pose)
        remembered = len(self.bank.entries)
        found = self._detect(self._infer(views, sight))
        if self._tracker:
            found = self._tracker.update(found, frame.stamp_ns, pose)
        cleared, self._cleared = self._cleared, ""
        if has_pose:
            self._past = [*self._past[-1:], now]
        else:
            self._forget("")
        elements = [line for line in found if line.score >= self.min_score]
        return replace(empty, memory_frames=remembered, elements=elements, memory_cleared=cleared)

    def _fit_readable(self, frame: Frame) -> tuple[list[Fitted], dict[str, str]]:
        """The images that can be decoded, and what is wrong with each other camera."""

        def fit(image: CameraImage) -> Fitted | str:
            try:
                return fit_image(image, self.config)
            except InputError as error:
                return str(error)

        names = [image.camera.name for image in frame.images]
        if len(set(names)) < len(names):
            raise InputError(f"each camera needs a name of its own, and these are {', '.join(names)}")
        results = dict(zip(names, self._decoders.map(fit, frame.images), strict=True))
        causes = {**frame.missing, **{name: cause for name, cause in results.items() if isinstance(cause, str)}}
        masked = {name: cause.removeprefix(f"camera {name}: ") for name, cause in causes.items()}
        fitted = [result for result in results.values() if isinstance(result, Fitted)]
        if not fitted:
            raise InputError(describe_masked(masked) or "the frame has no images")
        return fitted, masked

    def _why_broken(self, frame: Frame, now: Moment) -> str:
        if frame.ego_pose is None:
            return (frame.no_pose_cause or "the frame has no pose") if self._past else ""
        return why_broken(self._past, now)

    def _sightlines(self, views: Views) -> Sightlines:
        sight = find_sightlines(views.projections, views.headings, self.config)
        if not sight.share.any():
            raise InputError("no camera sees the mapped ground; check the camera poses, which are of optical frames")
        return sight

    def _infer(self, views: Views, sight: Sightlines) -> Output:
        images = normalise_pixels(views.pixels.to(self.device), self.config)
        output: Output = self.network(images[None], sight.to(self.device), self.network.recall([self.bank]))
        return output

    def _detect(self, output: Output) -> list[MapElement]:
        """Also remembers the frame."""
        try:
            found = detections(output, self.config)
        except InputError as error:
            self._forget(str(error))
            raise
        self.bank.admit(output.state.of_sample(0))
        return found

    def _forget(self, cause: str) -> None:
        """The next map reports `cause`."""
        self.bank.clear()
        self._past, self._cleared = [], cause
        if self._tracker:
            self._tracker.reset()


def _with_checked_pose(frame: Frame) -> Frame:
    """With a float64 copy of its pose, or with no pose if any of its poses is not finite."""
    if frame.ego_pose is None:
        return frame
    pose = np.array(frame.ego_pose, dtype=np.float64)
    poses = [pose, *(np.asarray(image.ego_pose) for image in frame.images if image.ego_pose is not None)]
    if any(each.shape != (4, 4) for each in poses):
        raise InputError("an ego pose must be a 4x4 matrix")
    if not np.isfinite(poses).all():
        return replace(frame, ego_pose=None, no_pose_cause="the pose is not finite")
    if not np.allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=0.01):
        raise InputError("the ego pose's upper left 3x3 must be a rotation")
    return replace(frame, ego_pose=pose)
