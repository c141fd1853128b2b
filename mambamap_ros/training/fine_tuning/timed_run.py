"""One phase of training whose learning rate has run its course when the time is up, on whatever machine."""

import logging
from collections.abc import Callable, Sequence
from time import monotonic

import torch

from mambamap_ros.model.network import Network
from mambamap_ros.sources.datasets.scene import Scene
from mambamap_ros.training.batches.samples import ImageBatches
from mambamap_ros.training.config import TrainConfig
from mambamap_ros.training.learner import Learner
from mambamap_ros.training.optimiser import Optimiser
from mambamap_ros.training.phase_run import PhaseRun
from mambamap_ros.training.processes import Processes
from mambamap_ros.training.train import training_precision

_TICKS, _WARMUP_TICKS = 10_000, 400
_log = logging.getLogger(__name__)


class _TimedOptimiser(Optimiser):
    def __init__(self, learner: Learner, config: TrainConfig, progress: Callable[[int], float]) -> None:
        super().__init__(learner, config, config.phases[0].model_copy(update={"warmup_steps": _WARMUP_TICKS}), _TICKS)
        self._progress = progress

    def step(self, step: int) -> dict[str, float]:
        return super().step(int(_TICKS * self._progress(step)))


def train_until(
    network: Network,
    config: TrainConfig,
    scenes: Sequence[Scene],
    device: torch.device,
    seconds: float,
    show: Callable[[str, float], object],
) -> float:
    """Returns the epochs that were done. Ctrl-C ends it early, and keeps what was learnt."""
    phase, frames, began = config.phases[0], [len(scene) for scene in scenes], monotonic()
    torch.manual_seed(config.seed)
    learner = Learner(network, config, training_precision(config, device))
    learner.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    run, done = PhaseRun(learner, config, 0, frames, Processes(device)), 0

    def progress(step: int) -> float:
        return min(1, max(step / run.steps, (monotonic() - began) / seconds))

    run.optimiser = _TimedOptimiser(learner, config, progress)
    batches = ImageBatches(scenes, config.model, config.augmentation, phase)
    try:
        for done, _ in enumerate(run.run(batches, config.workers, 0), 1):
            show("Training", progress(done))
            if progress(done) == 1:
                break
    except KeyboardInterrupt:
        if not done:
            raise
        _log.warning("Interrupted, so the model is saved as it is now. Ctrl-C again skips its scores")
    return done * phase.batch_size / sum(frames)
