"""Turns picks into batches of tensors. Runs in the loader's workers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from mambamap_ros.errors import InputError
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.preprocess import fit_views, normalise_pixels
from mambamap_ros.model.config import ModelConfig
from mambamap_ros.model.sightlines import Sightlines, find_sightlines, join_sightlines
from mambamap_ros.sources.scene import Scene
from mambamap_ros.training import augment
from mambamap_ros.training.config import Augmentation
from mambamap_ros.training.dense import dense_targets
from mambamap_ros.training.sequences import Pick
from mambamap_ros.training.targets import Targets, make_targets


class Moment(NamedTuple):
    """What a memory bank needs to know of a frame."""

    first: bool
    stamp_ns: int
    pose: Array


class Batch(NamedTuple):
    inputs: Tensor
    """Images [B, N, 3, height, width] or, without `sight`, stored BEVs [B, C, H, W]."""
    sight: Sightlines | None
    moments: list[Moment]
    targets: list[Targets]
    dense: Tensor | None

    def to(self, device: torch.device) -> "Batch":
        return Batch(
            self.inputs.to(device, non_blocking=True),
            self.sight and self.sight.to(device),
            self.moments,
            [targets.to(device) for targets in self.targets],
            None if self.dense is None else self.dense.to(device, non_blocking=True),
        )


class ImageBatches(Dataset[Batch | InputError]):
    def __init__(self, scenes: Sequence[Scene], model: ModelConfig, augmentation: Augmentation, dense: bool) -> None:
        self.scenes, self.model, self.augmentation, self.dense = scenes, model, augmentation, dense

    def __getitem__(self, picks: Sequence[Pick]) -> Batch | InputError:
        """An error is handed over, since raising it in a worker would bury its message in a traceback."""
        try:
            images, sights, moments, targets, dense = zip(*map(self._sample, picks), strict=True)
        except InputError as error:
            return error
        # Rigs with fewer cameras get blank images, which no cell reads. Channels stay last in memory.
        inputs = pad_sequence([frame.movedim(1, -1) for frame in images], batch_first=True).movedim(-1, 2)
        return Batch(
            inputs, join_sightlines(sights), [*moments], [*targets], torch.stack(dense) if self.dense else None
        )

    def _sample(self, pick: Pick) -> tuple[Tensor, Sightlines, Moment, Targets, Tensor | None]:
        scene, model, rng = self.scenes[pick.scene], self.model, np.random.default_rng(pick.seed)
        frame, truth = scene.frame(pick.frame), scene.ground_truth(pick.frame, model.map_range)
        try:
            views, pose = fit_views(frame, model), frame.ego_pose
        except InputError as error:
            raise InputError(f"{scene.name}, frame {pick.frame}: {error}") from None
        if pick.mirrored:
            views, pose, truth = (
                augment.mirror_views(views, model),
                augment.mirror_pose(pose),
                augment.mirror_truth(truth),
            )
        pixels = augment.jitter_colours(views.pixels, rng) if self.augmentation.colour_jitter else views.pixels
        images = normalise_pixels(pixels, model)
        return (
            augment.mask_grid(images, rng) if rng.random() < self.augmentation.grid_mask else images,
            find_sightlines(views.projections, views.headings, model),
            Moment(pick.first, frame.stamp_ns, pose),
            make_targets(truth, model.map_range, model.decoder.points),
            dense_targets(truth, model) if self.dense else None,
        )


def checked(batch: Batch | InputError) -> Batch:
    if isinstance(batch, InputError):
        raise batch
    return batch
