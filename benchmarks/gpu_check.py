"""Compares a GPU's maps with the CPU's, takes a few training steps on it, and times it: `make gpu-check`."""

import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import typer

from dev.agreement import compare, map_drives
from mambamap_ros import Mapper
from mambamap_ros.bench import camera_frames, preset_mapper, time_mapper
from mambamap_ros.sources.datasets import open_dataset
from mambamap_ros.synth.dataset import write_drives
from mambamap_ros.training.config_file import read_config
from mambamap_ros.training.train import train

MOST_BEV_ERROR = 0.003  # float16 gives about 0.001, and deformable taps that are one pixel off 0.007.
NO_FUSION = ("model.fusion.bev='off'", "model.fusion.instance='off'")
LARGE = ("model.images.size=[900, 1600]", "model.bev.grid=[200, 200]", "model.fusion.memory_size=8")


def third_bev(preset: str, scene, device: str, precision: str) -> torch.Tensor:
    """An untrained decoder magnifies any rounding, so models with random weights are compared before it."""
    mapper = preset_mapper(preset, (), device, precision)
    for index in range(3):
        mapper.step(scene.frame(index))
    return mapper.bank.entries[-1].state.bev.cpu()


def agrees(scenes, device: str, presets: list[str]) -> bool:
    reference, verdicts = map_drives(Mapper.load(None, "cpu", 0, precision="plain"), scenes), []
    for precision in ("plain", "float32", "auto"):
        agreement = compare(reference, map_drives(Mapper.load(None, device, 0, precision=precision), scenes))
        print(f"small, {precision}: {agreement}", flush=True)
        verdicts.append(agreement.holds)
    for preset in presets:
        expected, found = (third_bev(preset, scenes[0], *way) for way in (("cpu", "plain"), (device, "auto")))
        error = float((found - expected).norm() / expected.norm())
        print(f"{preset}, auto: the fused BEV is off by {error:.2%}", flush=True)
        verdicts.append(error <= MOST_BEV_ERROR)
    return all(verdicts)


def train_briefly(drives: Path, out: Path, device: str) -> None:
    """`train` raises if a loss or a weight is not finite."""
    changes = [f"data.root={drives}", "data.first_frames=2", f"out={out}", f"device={device}", "validation=null"]
    phases = "phases=[{epochs: 1, batch_size: 2, dense_weight: 1, road_weight: 1}, {trains: decoder, epochs: 1}]"
    train(read_config("small", [*changes, "start_from=small", phases]))
    print("small trains", flush=True)


def time_rows(device: str, preset: str, seconds: float, large: bool) -> None:
    frames, medians = camera_frames(), {}
    rows = {"fast": ((), "auto"), "no fusion": (NO_FUSION, "auto"), "plain": ((), "plain")}
    for name, (changes, precision) in (
        rows | ({"900x1600, 200x200, 8 frames": (LARGE, "auto")} if large else {})
    ).items():
        torch.cuda.empty_cache()
        timing = time_mapper(preset_mapper(preset, changes, device, precision), frames, seconds)
        medians[name] = timing.median_ms
        stages = {stage: float(np.round(milliseconds, 1)) for stage, milliseconds in timing.stages_ms.items()}
        print(f"{preset}, {name}: median {timing.median_ms:.1f} ms, p99 {timing.p99_ms:.1f} ms on {timing.device}")
        print(f"  {timing.peak_gpu_memory_gb or timing.peak_memory_gb:.1f} GB; {stages}", flush=True)
    print(f"{medians['plain'] / medians['fast']:.1f}x plain float32")
    print(f"fusion adds {medians['fast'] / medians['no fusion'] - 1:.1%}")


def main(
    device: str = "cuda", preset: str = "paper", drives: int = 24, seconds: float = 10, large: bool = True
) -> None:
    if device.startswith("cuda") and not torch.cuda.is_available():
        sys.exit("torch finds no CUDA device")
    warnings.filterwarnings("error", "decoding on the host")
    with TemporaryDirectory() as scratch:
        write_drives(Path(scratch) / "drives", drives, frames=12, seed=5, width=400)
        good = agrees(open_dataset(Path(scratch) / "drives"), device, [preset, "streammapnet"][: 1 + large])
        train_briefly(Path(scratch) / "drives", Path(scratch) / "run", device)
    time_rows(device, preset, seconds, large)
    sys.exit(0 if good else "a faster path does not agree with plain float32")


if __name__ == "__main__":
    typer.run(main)
