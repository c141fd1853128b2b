"""Fine-tuning with no config: a model and a dataset in, a better model and its scores out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

import torch

from mambamap_ros.atomic import TakenError, locking, writing
from mambamap_ros.evaluation.average_precision import THRESHOLDS
from mambamap_ros.evaluation.result import Result
from mambamap_ros.evaluation.scenes import evaluate_mapper
from mambamap_ros.mapper.mapper import Mapper
from mambamap_ros.model.files.model_file import find_model, load_model, save_model
from mambamap_ros.model.runtime.device import choose_device
from mambamap_ros.sources.datasets.scene import Scene
from mambamap_ros.training.fine_tuning.data import other_roads, own_roads
from mambamap_ros.training.fine_tuning.recipe import NEW_SHARE, recipe
from mambamap_ros.training.fine_tuning.timed_run import train_until
from mambamap_ros.training.licences import licence_of_run
from mambamap_ros.training.rigs import rigs_of_run

OWN, OTHER = "validation places", "other roads, rendered"


@dataclass(frozen=True)
class Outcome:
    model: Path
    licence: str
    epochs: float
    scores: dict[str, tuple[Result, Result]]
    """Before and after, for `OWN` if the dataset has such places, and for `OTHER`."""


def fine_tune(
    dataset: Path,
    out: Path,
    model: str | None = None,
    minutes: float = 30,
    epochs: float = 20,
    licence: str | None = None,
    device: str | None = None,
    show: Callable[[str, float], object] = lambda stage, share: None,
) -> Outcome:
    """Ends after `epochs`, or sooner so as to take `minutes` in all. `show` hears how far each stage has come."""
    started, start_file, model_file = monotonic(), find_model(model), out / "model.safetensors"
    network, on = load_model(start_file), choose_device(device)
    train, validation = own_roads(dataset)
    config = recipe(network.config, start_file, dataset, licence, epochs)
    with locking(out), writing(out), TemporaryDirectory(dir=out, prefix=".rendered-") as scratch:
        if model_file.exists():
            raise TakenError(f"{model_file} exists already and would be lost; choose another folder")
        show("Rendering other roads", 0)
        rehearsed, unseen = other_roads(Path(scratch), network.config, sum(map(len, train)), minutes)
        tests = {OWN: validation, OTHER: unseen} if network.config.map_range in THRESHOLDS else {}

        def scores(file: Path, stage: str) -> dict[str, Result]:
            show(stage, 0)
            return {name: _score(file, device, scenes) for name, scenes in tests.items() if scenes}

        scoring_began = monotonic()
        before = scores(start_file, "Scoring before")
        left_s = 60 * minutes - (monotonic() - started) - (monotonic() - scoring_began)
        first = {name: weight.clone() for name, weight in network.state_dict().items()}
        network.licence = licence_of_run(config, None)
        network.rigs = rigs_of_run(train, config.start_from)
        done = train_until(network, config, [*train, *rehearsed], on, max(left_s, 30 * minutes), show)
        with torch.no_grad():
            for name, weight in network.cpu().state_dict().items():
                if weight.is_floating_point():
                    weight.lerp_(first[name], 1 - NEW_SHARE)
        save_model(network, model_file)
        after = scores(model_file, "Scoring after")
    return Outcome(model_file, network.licence, done, {name: (before[name], after[name]) for name in before})


def _score(file: Path, device: str | None, scenes: Sequence[Scene]) -> Result:
    return evaluate_mapper(Mapper.load(file, device, min_score=0), scenes)
