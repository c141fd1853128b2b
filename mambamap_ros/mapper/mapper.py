"""The one path from pixels to polylines, for the node, the command line and the evaluator."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from mambamap_ros.data.calibration import OFF
from mambamap_ros.data.frame import Frame
from mambamap_ros.data.local_map import DEFAULT_MIN_SCORE, LocalMap
from mambamap_ros.errors import InputError
from mambamap_ros.geometry.drive_breaks import NO_POSE, DriveWatch
from mambamap_ros.geometry.polylines import MapRange
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.calibration.calibrator import Calibrator
from mambamap_ros.mapper.checks import with_checked_pose
from mambamap_ros.mapper.coverage import Coverage, without
from mambamap_ros.mapper.elements import detections
from mambamap_ros.mapper.images.camera_reader import CameraReader
from mambamap_ros.mapper.images.preprocess import Resized, Views, checked_sightlines, join_views
from mambamap_ros.mapper.lanes.dense_reading import with_dense_output
from mambamap_ros.mapper.lanes.finder import LaneFinder
from mambamap_ros.mapper.one_blas_thread import one_blas_thread
from mambamap_ros.mapper.tracking.shapes import valid_shapes
from mambamap_ros.mapper.tracking.tracker import Tracker
from mambamap_ros.model.files.model_file import find_model, load_model
from mambamap_ros.model.fusion.memory import Memory, MemoryBank, State, empty_state, recall
from mambamap_ros.model.network import Network
from mambamap_ros.model.onnx_runtime import is_export, onnx_runtime
from mambamap_ros.model.runtime import Runtime, torch_runtime
from mambamap_ros.model.runtime.device import choose_device
from mambamap_ros.model.runtime.stages import Tensors, blank_inputs, name_inputs, run_stages
from mambamap_ros.model.sightlines import Sightlines


class Mapper:
    """Maps one stream of frames. Not for several threads at once."""

    def __init__(
        self,
        network: Network | Runtime,
        min_score: float = DEFAULT_MIN_SCORE,
        tracking: bool = True,
        calibration: bool = True,
    ) -> None:
        """Takes the network over and freezes it. Without `tracking`, an element's id is its query's index.

        Without `calibration`, mountings, poses and stamps are taken as they are stated.
        """
        if not 0 <= min_score <= 1:
            raise InputError(f"the minimum score must be between 0 and 1, not {min_score}")
        self.runtime = network if isinstance(network, Runtime) else torch_runtime(network, "float32")
        self.config, self.min_score = network.config, min_score
        self.bank = MemoryBank(self.config)
        self._cameras = CameraReader(self.runtime)
        self._calibrator = Calibrator() if calibration else None
        self._drive = DriveWatch()
        self._coverage = Coverage(self.map_range)
        self._cleared = ""
        """Why the memory was cleared, until a map has said so."""
        self._tracker = Tracker(self.map_range) if tracking else None
        self._lanes = LaneFinder()
        self.finds_lanes = True
        """While it is false, maps have no `lanes`."""
        self.on_stage: Callable[[str], None] = lambda name: None
        """Called as each stage of a step ends."""

    @classmethod
    def load(
        cls,
        model: str | Path | None = None,
        device: str | None = None,
        min_score: float = DEFAULT_MIN_SCORE,
        tracking: bool = True,
        precision: str = "auto",
        calibration: bool = True,
    ) -> "Mapper":
        """`model` is a file, the name of a shipped one, or a folder that `export` wrote. The default is `small`."""
        on, path = choose_device(device), find_model(model)
        if path.suffix == ".onnx":
            raise InputError(f"give the folder that `mambamap export` wrote, not the file {path}")
        if not is_export(path):
            return cls(torch_runtime(load_model(path).to(on), precision), min_score, tracking, calibration)
        if device not in (None, "", "auto", "cpu") or precision not in ("auto", "float32"):
            raise InputError("exported files run here on the CPU in float32; give the model file for anything else")
        return cls(onnx_runtime(path), min_score, tracking, calibration)

    @property
    def map_range(self) -> MapRange:
        return self.config.map_range

    @property
    def licence(self) -> str:
        return self.runtime.licence

    @property
    def device(self) -> torch.device:
        return self.runtime.device

    def reset(self) -> None:
        """Forget earlier frames, and what they showed of the calibration."""
        self._start_anew("")
        self._cameras.reset()
        self._calibrator = self._calibrator and Calibrator()

    @torch.inference_mode()
    def warm_up(self) -> None:
        """Runs the image decoder and the network once, since their first run is slow. Leaves no trace."""
        self._cameras.warm_up()
        run_stages(self.runtime.stages, blank_inputs(self.config, self.device), self.config)

    @torch.inference_mode()
    @one_blas_thread()
    def step(self, frame: Frame) -> LocalMap:
        """Raises `InputError` for a frame that cannot be used, and then leaves the memory as it was."""
        frame, images, local_map = self._read(with_checked_pose(frame))
        if not images:
            return replace(local_map, unseen=self._coverage.everywhere, out_of_view=self._coverage.everywhere)
        views = join_views(frame, list(images.values()), self.config)
        sight = checked_sightlines(views, self.config)

        # Each step from here on changes what is remembered, and adds its fields to the map.
        local_map = self._follow_drive(local_map, frame)
        local_map, dense = self._detect(local_map, views, sight)
        local_map = self._keep_to_what_was_seen(local_map, list(images.values()))
        local_map = self._track(local_map)
        local_map = self._find_lanes(local_map, dense)
        return replace(local_map, elements=[line for line in local_map.elements if line.score >= self.min_score])

    def _read(self, stated: Frame) -> tuple[Frame, dict[str, Resized], LocalMap]:
        """The frame as it really is, its usable images, and a map that has only what is known of those."""
        frame = self._calibrator.correct(stated) if self._calibrator else stated
        images, masked = self._cameras.read(frame)
        self.on_stage("images")
        calibration = OFF
        if self._calibrator:
            samples = {name: image.sample for name, image in images.items()}
            frame, swapped, calibration, news = self._calibrator.check(stated, frame, samples)
            images, masked = {name: images[name] for name in images if name not in swapped}, masked | swapped
            if news:
                self._start_anew(news)
            self.on_stage("calibration")
        rigs = self.runtime.rigs
        unfamiliar = rigs.unfamiliar(each.image.camera for each in images.values()) if rigs else {}
        local_map = self._empty_map(frame, tuple(images), masked)
        return frame, images, replace(local_map, calibration=calibration, unfamiliar=unfamiliar)

    def _empty_map(self, frame: Frame, cameras: tuple[str, ...], masked: dict[str, str]) -> LocalMap:
        blank = LocalMap(frame.stamp_ns, frame.frame_id, "", np.eye(4), self.map_range, cameras, 0, [], masked, False)
        if frame.ego_pose is None:
            return replace(blank, no_pose_cause=frame.no_pose_cause or NO_POSE)
        blank = replace(blank, global_frame=frame.global_frame, global_from_fixed=frame.global_from_fixed)
        return replace(blank, fixed_frame=frame.fixed_frame, ego_pose=frame.ego_pose, has_pose=True)

    def _follow_drive(self, local_map: LocalMap, frame: Frame) -> LocalMap:
        """Moves the memory to this frame. It is cleared unless the frame follows on from the last."""
        cause = self._drive.add(frame.stamped_pose)
        if cause == NO_POSE:
            cause = frame.no_pose_cause or cause
        if self._drive.previous is None:
            self._forget()
        self.bank.advance(local_map.stamp_ns, local_map.ego_pose)
        cause, self._cleared = cause or self._cleared, ""
        return replace(local_map, memory_frames=len(self.bank.entries), memory_cleared=cause)

    def _recall(self) -> Memory:
        return recall([self.bank], empty_state(self.config, self.device))

    def _infer(self, views: Views, sight: Sightlines) -> Tensors:
        inputs = name_inputs(views.pixels.to(self.device), sight.to(self.device), self._recall())
        self.on_stage("geometry and memory")
        return run_stages(self.runtime.stages, inputs, self.config)

    def _detect(self, local_map: LocalMap, views: Views, sight: Sightlines) -> tuple[LocalMap, Array | None]:
        """Runs the network, and remembers the frame. With the dense output, where the model has one."""
        answer = self._infer(views, sight)
        try:
            found = detections(answer, self.config)
        except InputError as error:
            self._start_anew(str(error))
            advice = "; try the precision float32" if self.runtime.precision == "float16" else ""
            raise InputError(f"{error}{advice}") from None
        self.bank.admit(State(*(answer[name][0] for name in State._fields)))
        dense = answer["dense"][0].cpu().numpy() if "dense" in answer else None
        self.on_stage("network")
        return replace(local_map, elements=found), dense

    def _keep_to_what_was_seen(self, local_map: LocalMap, images: list[Resized]) -> LocalMap:
        out_of_view, unseen = self._coverage.update(images, local_map.ego_pose)
        elements = without(unseen, local_map.elements, id_step=self.config.decoder.queries)
        return replace(local_map, elements=elements, unseen=unseen, out_of_view=out_of_view)

    def _track(self, local_map: LocalMap) -> LocalMap:
        if self._tracker is None:
            return local_map
        tracked = valid_shapes(self._tracker.update(local_map.elements, local_map.stamp_ns, local_map.ego_pose))
        self.on_stage("tracking")
        return replace(local_map, elements=tracked)

    def _find_lanes(self, local_map: LocalMap, dense: Array | None) -> LocalMap:
        local_map = self._lanes.follow(local_map if dense is None else with_dense_output(local_map, dense))
        if self.finds_lanes:
            local_map = self._lanes.with_lanes(local_map, self.min_score)
        self.on_stage("lanes")
        return local_map

    def _start_anew(self, cause: str) -> None:
        """The next map reports `cause`."""
        self._drive, self._cleared = DriveWatch(), cause
        self._forget()

    def _forget(self) -> None:
        self.bank.clear()
        self._coverage.reset()
        self._lanes.reset()
        if self._tracker:
            self._tracker.reset()
