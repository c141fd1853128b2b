"""A training run: its phases in turn, with checkpoints and validation."""

import logging
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import torch
from torch.utils.data import Dataset

from mambamap_ros.atomic import locking, writing
from mambamap_ros.errors import InputError
from mambamap_ros.evaluation.average_precision import Evaluator
from mambamap_ros.model.files.model_file import save_model
from mambamap_ros.model.network import Network
from mambamap_ros.sources.datasets import open_dataset
from mambamap_ros.sources.datasets.scene import FirstFrames, Scene
from mambamap_ros.training.batches.moved_scene import MovedScene
from mambamap_ros.training.batches.photos import Photos
from mambamap_ros.training.batches.samples import Batch, ImageBatches
from mambamap_ros.training.batches.stored_bevs import StoredBevs
from mambamap_ros.training.checkpoint import FORMAT_VERSION, Checkpoint, read_checkpoint, write_checkpoint
from mambamap_ros.training.config import Data, TrainConfig
from mambamap_ros.training.first_weights import first_network
from mambamap_ros.training.learner import Learner
from mambamap_ros.training.licences import licence_of_run
from mambamap_ros.training.monitor import Monitor
from mambamap_ros.training.phase_run import PhaseRun, step_count
from mambamap_ros.training.processes import Processes, join_processes, share_batch_statistics
from mambamap_ros.training.rigs import rigs_of_run

_log = logging.getLogger(__name__)


def train(config: TrainConfig) -> Path:
    """Trains, or resumes from the checkpoint in `config.out`. Returns the model file."""
    out = config.out.expanduser()
    with join_processes(config.device) as processes, locking(out) if processes.leads else nullcontext(), writing(out):
        run = _Run(config, processes)
        with Monitor(run.out, processes.leads) as monitor:
            for index in range(run.resumed["phase"] if run.resumed else 0, len(config.phases)):
                run.train_phase(index, monitor)
    return run.model_file


class _Run:
    def __init__(self, config: TrainConfig, processes: Processes) -> None:
        """Checks all that it can before it writes or trains anything."""
        self.config, self.processes, self.out = config, processes, config.out.expanduser()
        self.model_file, self.checkpoint_file = self.out / "model.safetensors", self.out / "checkpoint.pt"
        for index, phase in enumerate(config.phases):
            if phase.batch_size % (processes.count * phase.accumulation):
                raise InputError(
                    f"phases.{index}.batch_size {phase.batch_size} does not divide among {processes.count} processes "
                    f"and an accumulation of {phase.accumulation}"
                )
        self.scenes = [scene for data in (config.data, *config.more_data) for scene in self._open(data)]
        self.photos = Photos(config.photos)
        self.frames = [len(scene) for scene in self.scenes]
        self.validation = self._open(config.validation) if config.validation else []
        if self.validation:
            Evaluator(config.model.map_range)  # Refuses a range for which AP is not defined.

        self.resumed = None
        if self.checkpoint_file.exists():
            self.resumed = read_checkpoint(self.checkpoint_file, config, self.frames)
        elif self.model_file.exists():
            raise InputError(f"{self.model_file} exists without its checkpoint and would be lost; choose another `out`")
        torch.manual_seed(config.seed)
        network = Network(config.model) if self.resumed else first_network(config)
        network.licence = licence_of_run(config, self.resumed)
        network.rigs = rigs_of_run(self.scenes, config.start_from)
        self.learner = Learner(network, config, training_precision(config, processes.device))
        self.learner.to(processes.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for phase in config.phases:
            self.learner.begin(phase)  # Refuses a mistyped pattern.
        if processes.count > 1 and processes.device.type == "cuda":
            share_batch_statistics(network)
        if self.resumed:
            self.learner.load_state_dict(self.resumed["learner"])
            _log.info("Resuming after step %d of phase %d", self.resumed["step"], self.resumed["phase"] + 1)
        self.out.mkdir(parents=True, exist_ok=True)

    def _open(self, data: Data) -> list[Scene]:
        scenes = open_dataset(data.root, data.scenes, data.split)
        for scene in scenes:
            scene.require_map()  # Now, not hours in.
        if data.first_frames:
            scenes = [FirstFrames(scene, data.first_frames) for scene in scenes]
        return scenes + [MovedScene(scene, seed) for seed, scene in enumerate(scenes * data.moved_copies)]

    def train_phase(self, index: int, monitor: Monitor) -> None:
        config, start = self.config, 0
        run = PhaseRun(self.learner, config, index, self.frames, self.processes)
        if self.resumed and self.resumed["phase"] == index:
            start = self.resumed["step"]
            for key, part in run.optimiser.parts.items():
                part.load_state_dict(self.resumed[key])  # type: ignore[literal-required]
            if self.resumed["scaler"]:
                run.optimiser.scaler.load_state_dict(self.resumed["scaler"])
            for slot, saved in zip(run.slots, self.resumed["streams"][run.own_slots], strict=True):
                slot.load_state_dict(saved, self.processes.device)

        title = f"Phase {index + 1}/{len(config.phases)}"
        earlier = sum(step_count(phase, self.frames) for phase in config.phases[:index])

        def save(done: int, validate: bool) -> None:
            self._save(run, index, done)
            _log.info("%s, saved step %d/%d %s", title, done, run.steps, monitor.latest)
            if validate and self.validation and run.phase.trains in ("all", "decoder") and self.processes.leads:
                monitor.validate(earlier + done, self.model_file, str(self.processes.device), self.validation)

        steps = run.run(*self._batches(run, monitor), start) if start < run.steps else ()
        for done, figures in enumerate(steps, start + 1):
            monitor.record(earlier + done, figures)
            monitor.show(title, done, run.steps)
            validate = done % config.validation_steps == 0
            if done < run.steps and (validate or done % config.checkpoint_steps == 0):
                save(done, validate)
        save(run.steps, validate=True)  # Also when only this was left to do.

    def _batches(self, run: PhaseRun, monitor: Monitor) -> tuple[Dataset[Batch | InputError], int]:
        """With the number of loader workers that suits them."""
        config, phase = self.config, run.phase
        augmentation = config.augmentation_in(phase)
        images = ImageBatches(self.scenes, config.model, augmentation, phase, self.photos)
        if phase.trains == "decoder":
            return StoredBevs(
                self.learner, images, self.out, self.processes.count, partial(monitor.show, "Storing BEVs")
            ), 0
        return images, config.workers

    def _save(self, run: PhaseRun, index: int, done: int) -> None:
        slots = self.processes.gather([slot.state_dict() for slot in run.slots])
        if not self.processes.leads:
            return
        weights = self.learner.state_dict()
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise InputError(
                f"a weight is not finite after step {done} of phase {index + 1}. The last checkpoint is kept"
            )
        checkpoint = Checkpoint(
            format=FORMAT_VERSION,
            config=self.config.model_dump_json(),
            licence=self.learner.network.licence,
            phase=index,
            step=done,
            frames=self.frames,
            learner=weights,
            scaler=run.optimiser.scaler.state_dict(),
            streams=slots,
            **{key: part.state_dict() for key, part in run.optimiser.parts.items()},  # type: ignore[typeddict-item]
        )
        write_checkpoint(checkpoint, self.checkpoint_file)
        save_model(self.learner.network, self.model_file)


def training_precision(config: TrainConfig, device: torch.device) -> torch.dtype:
    if config.precision != "auto":
        precision: torch.dtype = getattr(torch, config.precision)
        return precision
    if device.type != "cuda":  # The second also says no if ONEDNN_MAX_CPU_ISA rules it out.
        native = torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        return torch.bfloat16 if native else torch.float32
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
