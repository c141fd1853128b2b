"""Runs exported files with ONNX Runtime on the CPU, so that they can be checked and scored like any model."""

import os
from pathlib import Path
from typing import Any

import torch

from mambamap_ros.errors import InputError, require_extra
from mambamap_ros.model.config import ModelConfig
from mambamap_ros.model.files.trained_rigs import TrainedRigs
from mambamap_ros.model.runtime import Runtime
from mambamap_ros.model.runtime.stages import Stage, Tensors, needs_the_host


def is_export(path: Path) -> bool:
    return (path / "detect.onnx").is_file()


def onnx_runtime(folder: Path) -> Runtime:
    sessions = [_open(folder / "detect.onnx")]
    made_from = sessions[0].get_modelmeta().custom_metadata_map
    if "config" not in made_from or sessions[0].get_inputs()[0].name != "pixels":
        raise InputError(f"{folder / 'detect.onnx'} is not as `mambamap export` wrote it; run that again")
    config = ModelConfig.checked(made_from["config"], folder / "detect.onnx")
    if needs_the_host(config):
        sessions.append(_open(folder / "fuse.onnx"))
        if sessions[1].get_modelmeta().custom_metadata_map != made_from:
            raise InputError(f"the files in {folder} are of different models; run `mambamap export` again")
    stages = [session_stage(session) for session in sessions]
    rigs = TrainedRigs.stored(made_from, folder / "detect.onnx")
    return Runtime(config, torch.device("cpu"), "float32", stages, {}, made_from.get("licence", ""), rigs)


def _open(path: Path) -> Any:
    require_extra("onnx", "onnxruntime")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is on by default, and read at import.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # Otherwise one session's idle threads take the cores from the other and from the image decoders.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its errors share no other base.
        raise InputError(f"ONNX Runtime cannot open {path} ({error}); run `mambamap export` again") from None


def session_stage(session: Any) -> Stage:
    inputs, outputs = ([each.name for each in side] for side in (session.get_inputs(), session.get_outputs()))

    def run(tensors: Tensors) -> Tensors:
        arrays = session.run(outputs, {name: tensors[name].contiguous().numpy() for name in inputs})
        return dict(zip(outputs, map(torch.from_numpy, arrays), strict=True))

    return run
