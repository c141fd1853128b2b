"""The one path from pixels to polylines, for the node, the command line and the evaluator."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from mambamap_ros.errors import InputError
from mambamap_ros.geometry.polylines import MapRange
from mambamap_ros.mapper.elements import detections
from mambamap_ros.mapper.frame import Frame
from mambamap_ros.mapper.local_map import DEFAULT_MIN_SCORE, LocalMap
from mambamap_ros.mapper.preprocess import fit_views, normalise_pixels
from mambamap_ros.mapper.tracking import Tracker
from mambamap_ros.model.constants import freeze
from mambamap_ros.model.files import find_model, load_model
from mambamap_ros.model.memory import MemoryBank
from mambamap_ros.model.network import Network
from mambamap_ros.model.sightlines import find_sightlines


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
        self._frames = ("", "")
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
        self.bank.clear()
        if self._tracker:
            self._tracker.reset()

    @torch.inference_mode()
    def step(self, frame: Frame) -> LocalMap:
        """Raises `InputError` for a frame that cannot be used, and then leaves the memory as it was."""
        pose = np.array(frame.ego_pose, dtype=np.float64)
        if pose.shape != (4, 4) or not np.isfinite(pose).all():
            raise InputError("the ego pose must be a finite 4x4 matrix")
        views = fit_views(frame, self.config, self._decoders.map)
        images = normalise_pixels(views.pixels.to(self.device), self.config)
        sight = find_sightlines(views.projections, views.headings, self.config)
        if not sight.share.any():
            raise InputError("no camera sees the mapped ground; check the camera poses, which are of optical frames")

        if self._frames != (frame.frame_id, frame.fixed_frame):
            self._frames = (frame.frame_id, frame.fixed_frame)
            self.reset()
        self.bank.advance(frame.stamp_ns, pose)
        remembered = len(self.bank.entries)
        output = self.network(images[None], sight.to(self.device), self.network.recall([self.bank]))
        try:
            found = detections(output, self.config)
        except InputError:
            self.reset()
            raise
        self.bank.admit(output.state.of_sample(0))
        if self._tracker:
            found = self._tracker.update(found, frame.stamp_ns, pose)
        elements = [line for line in found if line.score >= self.min_score]

        cameras = tuple(image.camera.name for image in frame.images)
        return LocalMap(frame.stamp_ns, *self._frames, pose, self.map_range, cameras, remembered, elements)
