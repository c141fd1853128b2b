"""Model files: one safetensors file with the format version, `ModelConfig`, licence and trained rigs as metadata."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from mambamap_ros.atomic import replacing
from mambamap_ros.errors import InputError
from mambamap_ros.model.config import ModelConfig
from mambamap_ros.model.files.licence import of_an_older_file
from mambamap_ros.model.files.model_index import find_model as find_model
from mambamap_ros.model.files.trained_rigs import TrainedRigs, as_metadata
from mambamap_ros.model.network import Network

FORMAT_VERSION = "1"
_WHERE_MODELS_COME_FROM = "Use a file written by `mambamap train` or `mambamap import-streammapnet`"


def save_model(network: Network, path: Path) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    metadata = {
        "mambamap_format": FORMAT_VERSION,
        "config": network.config.model_dump_json(),
        "licence": network.licence,
        **as_metadata(network.rigs),
    }
    with replacing(path) as file:
        file.write(save(tensors, metadata))


def load_model(path: Path) -> Network:
    """On the CPU. Every weight comes from the file, or it is refused."""
    if not path.is_file():
        raise InputError(f"there is no model file at {path}. {_WHERE_MODELS_COME_FROM}, or the default model")
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if "mambamap_format" not in metadata:
                raise InputError(f"{path} holds the weights of some other network. {_WHERE_MODELS_COME_FROM}")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(f"{path} is cut short or is not a model file ({error}). {_WHERE_MODELS_COME_FROM}") from None
    if metadata["mambamap_format"] != FORMAT_VERSION:
        raise InputError(
            f"{path} has model format {metadata['mambamap_format']} and this release reads {FORMAT_VERSION}; "
            "upgrade mambamap_ros"
        )
    network = Network(ModelConfig.checked(metadata.get("config", ""), path))
    if problems := mismatches(tensors, {name: t.shape for name, t in network.state_dict().items()}):
        raise InputError(
            f"{path} does not match the architecture that it describes: {problems}. {_WHERE_MODELS_COME_FROM}"
        )
    network.load_state_dict(tensors)
    network.licence = metadata["licence"] if "licence" in metadata else of_an_older_file(path, network.config)
    network.rigs = TrainedRigs.stored(metadata, path)
    return network


def mismatches(tensors: Mapping[str, Tensor], shapes: Mapping[str, torch.Size]) -> str:
    """What keeps `tensors` from being exactly the weights that `shapes` lists. Empty if nothing does."""
    shared = [name for name in shapes if name in tensors]
    problems = {
        "missing": [name for name in shapes if name not in tensors],
        "unexpected": [name for name in tensors if name not in shapes],
        "wrong shape": [
            f"{name} is {list(tensors[name].shape)}, not {list(shapes[name])}"
            for name in shared
            if tensors[name].shape != shapes[name]
        ],
        "not finite": [name for name in shared if not tensors[name].isfinite().all()],
    }
    return "; ".join(
        f"{kind}: {', '.join(names[:3])}" + (f" and {len(names) - 3} more" if len(names) > 3 else "")
        for kind, names in problems.items()
        if names
    )
