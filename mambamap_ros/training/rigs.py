"""A trained model knows the cameras of its data, and those that the model it starts from knew."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mambamap_ros.errors import InputError
from mambamap_ros.model.files.model_file import find_model, load_model
from mambamap_ros.model.files.trained_rigs import TrainedRigs
from mambamap_ros.sources.datasets.scene import Scene


def rigs_of_run(scenes: Iterable[Scene], start_from: Path | None = None) -> TrainedRigs:
    earlier = None
    if start_from:
        with suppress(InputError):  # It may have gone by the time that a run is resumed.
            earlier = load_model(find_model(start_from)).rigs
    return TrainedRigs.of((image.camera for scene in scenes if len(scene) for image in scene.frame(0).images), earlier)
