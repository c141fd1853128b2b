"""A network's stages as ONNX files."""

import hashlib
import logging
import warnings
from pathlib import Path

import torch

from mambamap_ros.atomic import has_mark, writing
from mambamap_ros.errors import InputError, require_extra, require_torch
from mambamap_ros.model.files.trained_rigs import as_metadata
from mambamap_ros.model.fusion.state_space import ConvolutionLayer
from mambamap_ros.model.network import Network
from mambamap_ros.model.runtime.fft_free import ByProducts
from mambamap_ros.model.runtime.folding import fold
from mambamap_ros.model.runtime.stages import VARYING, Detect, Fuse, Tensors, blank_inputs, run_stages, stages_of
from mambamap_ros.output_folder import OutputFolder

OPSET = 18
_NAMES = ("detect.onnx", "fuse.onnx")


def write_onnx(network: Network, folder: Path, overwrite: bool = False) -> list[Path]:
    """Takes the network over. Returns the files in the order in which they run."""
    require_torch("2.7", "export")
    require_extra("onnx", "onnxscript")
    with OutputFolder(folder, _NAMES, _recognise) as output, writing(folder):
        if output.has_earlier and not overwrite:
            raise InputError(f"{folder} holds an earlier export; give --overwrite, or choose another folder")
        return [folder / path.name for path in _write_stages(network, output.draft)]


def _recognise(folder: Path) -> list[Path]:
    return [folder / name for name in _NAMES if has_mark(folder / name, b"weights_sha256")]


@torch.no_grad()
def _write_stages(network: Network, folder: Path) -> list[Path]:
    weights = hashlib.sha256(b"".join(t.numpy().tobytes() for t in network.state_dict().values())).hexdigest()
    made_from = {"config": network.config.model_dump_json(), "weights_sha256": weights, "licence": network.licence}
    made_from |= as_metadata(network.rigs)
    stages = stages_of(network)
    for module in network.modules():
        if isinstance(module, ConvolutionLayer):
            vars(module)["convolution"] = lambda length, layer=module: ByProducts(layer.kernel(length))
    fold(network)
    # This run also works out all that depends on the weights alone, which the files then hold as constants.
    tensors = run_stages([*stages.values()], blank_inputs(network.config, network.device), network.config)
    return [_write(stage, tensors, made_from, folder / f"{name}.onnx") for name, stage in stages.items()]


def _write(stage: Detect | Fuse, tensors: Tensors, made_from: dict[str, str], path: Path) -> Path:
    inputs = {name: tensors[name].contiguous() for name in stage.inputs}
    for library in ("torch.onnx", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            stage.eval(),
            kwargs={"tensors": inputs},
            input_names=[*inputs],
            output_names=[*stage(inputs)],
            dynamic_shapes={"tensors": {name: dict([VARYING[name]]) if name in VARYING else None for name in inputs}},
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = program.model.graph
    for unused in [value for value in graph.inputs if not value.uses()]:
        graph.inputs.remove(unused)
    for node in graph:
        node.metadata_props.clear()  # Stack traces, with the paths of this installation.
    program.model.metadata_props.update(made_from)
    path.write_bytes(program.model_proto.SerializeToString())
    return path
