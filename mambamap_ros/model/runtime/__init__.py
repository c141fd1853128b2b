"""Chooses how a network's stages run."""

from contextlib import nullcontext
from typing import NamedTuple

import torch

from mambamap_ros.errors import InputError
from mambamap_ros.model.config import PRECISIONS, ModelConfig
from mambamap_ros.model.files.trained_rigs import TrainedRigs
from mambamap_ros.model.network import Network
from mambamap_ros.model.runtime.cpu import specialise_for_cpu
from mambamap_ros.model.runtime.cuda_graph import Captured
from mambamap_ros.model.runtime.folding import fold
from mambamap_ros.model.runtime.stages import Stage, Tensors, stages_of

_TIMED = ("image_encoder", "bev_encoder", "bev_fusion", "dense_head", "decoder", "instance_fusion")


class Runtime(NamedTuple):
    config: ModelConfig
    device: torch.device
    precision: str
    stages: list[Stage]
    parts: dict[str, torch.nn.Module]
    """Those that are worth timing one by one."""
    licence: str = ""
    rigs: TrainedRigs | None = None


def choose_precision(name: str, device: torch.device) -> str:
    if name not in PRECISIONS:
        raise InputError(f"there is no precision {name!r}; choose from {', '.join(PRECISIONS)}")
    return name if name != "auto" else "float16" if device.type == "cuda" else "float32"


def torch_runtime(network: Network, precision: str) -> Runtime:
    """Takes the network over."""
    device, modules = network.device, [*stages_of(network.eval()).values()]
    precision = choose_precision(precision, device)
    parts = {name: part for name, part in network.named_children() if name in _TIMED}
    if precision == "plain":
        plain = [_plainly(module) for module in modules]
        return Runtime(network.config, device, precision, plain, parts, network.licence, network.rigs)
    dtype: torch.dtype = getattr(torch, precision)
    fold(network, dtype)
    stages: list[Stage]
    if device.type == "cpu":
        specialise_for_cpu(network)
        stages = [*modules]
    else:
        stages = [Captured(mixed(module, dtype, device), module.inputs, device) for module in modules]
    return Runtime(network.config, device, precision, stages, parts, network.licence, network.rigs)


def mixed(stage: Stage, dtype: torch.dtype, device: torch.device) -> Stage:
    def run(tensors: Tensors) -> Tensors:
        # A cache of rounded weights would be freed under a captured graph.
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32, cache_enabled=False):
            return {name: tensor.float() for name, tensor in stage(tensors).items()}

    return run


def _plainly(stage: Stage) -> Stage:
    """As in training, with no TF32 either."""

    def run(tensors: Tensors) -> Tensors:
        on_gpu = tensors["pixels"].is_cuda
        exact = torch.backends.cudnn.flags(enabled=True, allow_tf32=False) if on_gpu else nullcontext()
        with exact:
            return stage(tensors)

    return run
