"""The settings with which each kind of model is fine-tuned."""

import os
from pathlib import Path
from typing import Any

from mambamap_ros.model.config import DEFORMABLE_RESNET, ModelConfig
from mambamap_ros.training.config import TrainConfig

NEW_SHARE = 0.8
"""The result lies this far along the way from the first weights to the trained ones, and so forgets less."""
_AUGMENTATION = {"grid_mask": 0, "mirror": True, "lost_camera": 0.05, "calibration_noise": (0.03, 0.3), "degrade": 0.2}


def recipe(model: ModelConfig, start: Path, dataset: Path, licence: str | None, epochs: float) -> TrainConfig:
    phase: dict[str, Any] = {"epochs": epochs, "batch_size": 4, "single_frame_share": 0, "dense_weight": 100}
    has_surfaces = model.bev.lift == "surfaces"
    if has_surfaces:
        # The rendered drives have image labels, which keep each surface meaning what it did.
        phase |= {"learning_rate": 1e-3, "backbone_learning_rate": 3e-4, "road_weight": 30}
        if model.backbone.name.startswith("mobilenetv4"):  # Their gradients are slow on a CPU.
            phase["frozen"] = ["*.blocks.2.0.dw_*.conv.*", "*.blocks.3.*.dw_*.conv.*"]
    elif model.backbone.name == DEFORMABLE_RESNET:  # The paper's size, whose frames fit in memory one at a time.
        phase |= {"learning_rate": 1e-4, "backbone_learning_rate": 1e-5, "dense_weight": 0, "accumulation": 4}
    else:
        phase |= {"learning_rate": 5e-4, "backbone_learning_rate": 2e-4}
    values = {
        "model": model,
        "data": {"root": dataset, "licence": licence},
        "out": Path(),
        "start_from": start,
        "muon": has_surfaces,
        "augmentation": _AUGMENTATION,
        "workers": min(4, (len(os.sched_getaffinity(0)) - 1) // 2),
        "phases": [phase],
    }
    return TrainConfig.checked(values, "the options")
