"""BEVs computed once, so that the decoder can train on them many times faster than on images."""

import shutil
from collections.abc import Callable, Sequence
from itertools import accumulate
from math import prod
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import torch
from torch.utils.data import Dataset

from mambamap_ros.errors import InputError
from mambamap_ros.training.batches.samples import Batch, ImageBatches, Position, checked
from mambamap_ros.training.batches.sequences import Pick
from mambamap_ros.training.batches.slots import Slot
from mambamap_ros.training.learner import Learner
from mambamap_ros.training.losses.targets import Targets

_SLOTS = 4


class StoredBevs(Dataset[Batch]):
    """Every frame, and its mirror image if that is on, in float16 in a file that goes when this object does."""

    def __init__(
        self, learner: Learner, images: ImageBatches, folder: Path, copies: int, on_frames: Callable[[int, int], object]
    ) -> None:
        config = learner.network.config
        mirrors = range(1 + images.augmentation.mirror)
        self._starts = [0, *accumulate(map(len, images.scenes))]
        shape = (self._starts[-1], len(mirrors), *config.bev.grid, config.bev.channels)
        size = 2 * prod(shape) * copies  # Each process stores its own.
        if size > shutil.disk_usage(folder).free:
            raise InputError(f"a phase that trains `decoder` needs {size / 1e9:.1f} GB free in {folder}")
        with TemporaryFile(dir=folder) as file:
            self._bevs = np.memmap(file, np.float16, "w+", shape=shape)
        self._labels: dict[tuple[int, int], tuple[Position, Targets]] = {}

        encoder = learner.for_inference()
        clips = [(scene, bool(mirrored)) for scene in range(len(images.scenes)) for mirrored in mirrors]
        for start in range(0, len(clips), _SLOTS):
            slots = {clip: Slot(config) for clip in clips[start : start + _SLOTS]}
            for frame in range(max(len(images.scenes[scene]) for scene, _ in slots)):
                playing = [clip for clip in slots if frame < len(images.scenes[clip[0]])]
                picks = [
                    Pick(s, frame, frame == 0, m, 2 * (self._starts[s] + frame) + m, 2 * s + m) for s, m in playing
                ]
                batch = checked(images[picks])
                with torch.inference_mode():
                    there = batch.to(learner.network.device)
                    bevs = encoder.lift(encoder.encode(there), there, [slots[clip] for clip in playing])
                for pick, bev, position, targets in zip(picks, bevs, batch.positions, batch.targets, strict=True):
                    self._bevs[self._place(pick)] = bev.permute(1, 2, 0).half().cpu().numpy()
                    self._labels[self._place(pick)] = position, targets
                on_frames(len(self._labels), prod(shape[:2]))

    def _place(self, pick: Pick) -> tuple[int, int]:
        return self._starts[pick.scene] + pick.frame, int(pick.mirrored)

    def __getitem__(self, picks: Sequence[Pick]) -> Batch:
        places = [self._place(pick) for pick in picks]
        bevs = torch.from_numpy(np.stack([self._bevs[place] for place in places])).float().permute(0, 3, 1, 2)
        labels = [self._labels[place] for place in places]
        positions = [position._replace(first=pick.first) for pick, (position, _) in zip(picks, labels, strict=True)]
        return Batch(bevs, None, positions, [targets for _, targets in labels])
