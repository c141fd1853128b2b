"""Finding a model, and reading what it was trained with. Neither needs torch, whose import takes seconds."""

from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open

from mambamap_ros.model.files.trained_rigs import TrainedRigs
from mambamap_ros.resources import shipped


def find_model(model: str | Path | None) -> Path:
    """A path, or the name of a shipped model. The default is `small`."""
    named = shipped("models") / f"{model or 'small'}.safetensors"
    return named if not model or (named.parent == shipped("models") and named.is_file()) else Path(model).expanduser()


def trained_rigs_of(model: str | Path | None) -> TrainedRigs | None:
    path = find_model(model)
    with suppress(SafetensorError, OSError), safe_open(path, "np") as file:
        return TrainedRigs.stored(file.metadata() or {}, path)
    from mambamap_ros.mapper.mapper import Mapper  # It opens exports too, and says what is wrong with anything else.

    return Mapper.load(path, "cpu").runtime.rigs
