"""AdamW with warm-up, cosine decay, clipping and loss scaling."""

import math

import torch
from torch import Tensor

from mambamap_ros.training.config import Phase, TrainConfig
from mambamap_ros.training.learner import Learner

_FIRST_FACTOR, _LAST_FACTOR = 1 / 3, 0.003
# Decay would pull a state space layer's frequencies and time steps towards meaningless values.
_DYNAMICS = ("log_decay", "frequency", "log_step", "to_step.bias")


def rate_factor(step: int, steps: int, warmup_steps: int) -> float:
    cosine = _LAST_FACTOR + (1 - _LAST_FACTOR) * (1 + math.cos(math.pi * step / steps)) / 2
    return cosine * (_FIRST_FACTOR + (1 - _FIRST_FACTOR) * step / warmup_steps if step < warmup_steps else 1)


class Optimiser:
    def __init__(self, learner: Learner, config: TrainConfig, phase: Phase, steps: int) -> None:
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, parameter in learner.named_parameters():
            if parameter.requires_grad:
                rate = phase.backbone_learning_rate if ".backbone." in name else phase.learning_rate
                groups.setdefault((rate, 0 if name.endswith(_DYNAMICS) else config.weight_decay), []).append(parameter)
        self.adam = torch.optim.AdamW(
            [{"params": group, "peak_lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()],
            fused=True,
        )
        self.scaler = torch.amp.GradScaler(learner.network.device.type, enabled=learner.precision == torch.float16)
        self._parameters = [parameter for group in groups.values() for parameter in group]
        self._clip, self._steps, self._warmup_steps = config.gradient_clip, steps, phase.warmup_steps

    def step(self, step: int) -> dict[str, float]:
        """Applies the gradients that have been gathered, and gives figures for the curves."""
        factor = rate_factor(step, self._steps, self._warmup_steps)
        for group in self.adam.param_groups:
            group["lr"] = group["peak_lr"] * factor
        self.scaler.unscale_(self.adam)
        norm = torch.nn.utils.clip_grad_norm_(self._parameters, self._clip)
        self.scaler.step(self.adam)
        self.scaler.update()
        return {"gradient_norm": float(norm), "rate_factor": factor}
