"""What fine-tuning learns from and is scored on: the user's roads, and rendered ones that keep others in mind."""

import logging
from pathlib import Path

import numpy as np

from mambamap_ros.errors import InputError
from mambamap_ros.labelling.places import Use, split_by_place
from mambamap_ros.model.config import ModelConfig
from mambamap_ros.sources.datasets import open_dataset
from mambamap_ros.sources.datasets.drives import is_drives
from mambamap_ros.sources.datasets.scene import FirstFrames, Scene
from mambamap_ros.sources.datasets.site.lines import runs
from mambamap_ros.synth.dataset import Variety, write_drives

_MOST_VALIDATION_FRAMES, _CLIP_FRAMES = 500, 7
_FRAMES, _REHEARSED_SHARE, _DRIVES_A_MINUTE = 6, 1 / 3, 4
_SEED = 170_000  # Far from those that the shipped models were trained on.
_log = logging.getLogger(__name__)


def own_roads(root: Path) -> tuple[list[Scene], list[Scene]]:
    """For training and for validation. A folder of drives with no lists is split by place."""
    root = root.expanduser()
    has_lists = [not is_drives(root) or (root / f"{name}.txt").is_file() for name in ("train", "validation")]
    if not has_lists[0]:
        train, validation = _by_place(open_dataset(root))
    else:
        train, validation = open_dataset(root, split="train"), open_dataset(root, split="val") if has_lists[1] else []
        if both := {scene.name for scene in train} & {scene.name for scene in validation}:
            raise InputError(f"{root}: {min(both)} is listed for training and for validation; take it off one list")
    for scene in (*train, *validation):
        scene.require_map()
    if not validation:
        _log.warning("%s has no place for validation, so what the model gains there is not measured", root)
    # A batch follows a few clips, so long ones would show it the same few places step after step.
    clips = [FirstFrames(scene, _CLIP_FRAMES, start) for scene in train for start in range(0, len(scene), _CLIP_FRAMES)]
    return [*clips], validation[:: 1 + sum(map(len, validation)) // _MOST_VALIDATION_FRAMES]


def _by_place(scenes: list[Scene]) -> tuple[list[Scene], list[Scene]]:
    positions = [[scene.stamp_and_pose(index)[1][:2, 3] for index in range(len(scene))] for scene in scenes]
    uses, _ = split_by_place(np.concatenate(positions), np.zeros((sum(map(len, scenes)), 1)))
    by_use: dict[int, list[Scene]] = {use: [] for use in Use}
    for scene, own in zip(scenes, np.split(uses, np.cumsum([*map(len, scenes)])), strict=False):
        for use in (Use.TRAIN, Use.VALIDATION):
            by_use[use] += [FirstFrames(scene, run.stop - run.start, run.start) for run in runs(own == use)]
    return by_use[Use.TRAIN], by_use[Use.VALIDATION]


def other_roads(folder: Path, model: ModelConfig, own_frames: int, minutes: float) -> tuple[list[Scene], list[Scene]]:
    """Generated roads, half of them through random rigs: some to learn from, and some to be scored on."""
    drives = max(1, round(min(_REHEARSED_SHARE * own_frames / _FRAMES, _DRIVES_A_MINUTE * minutes)))
    width, scenes = max(400, model.images.size[1]), []
    for seed, count in enumerate((drives, min(12, drives)), _SEED):
        write_drives(folder / str(seed), count, _FRAMES, seed, width, variety=Variety(random_rigs=0.5))
        scenes.append(open_dataset(folder / str(seed)))
    return scenes[0], scenes[1]
