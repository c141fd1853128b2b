"""Times each command on a short rendered drive and on a long one. From the repository's root:

python -m benchmarks.commands [--short 10] [--long 100] [--width 1600] [--rate 2]

It imports nothing heavy, since Linux counts a parent's memory in the peak of its child.
"""

import json
import math
import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import typer

from mambamap_ros.resources import shipped
from mambamap_ros.sources.yaml_text import parse_yaml

FRAMES_A_TRAINING_STEP = 5


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost_of(*arguments: object) -> Cost:
    """The wall time and peak memory of a `mambamap` command. Its output is shown only if it fails."""
    command, started = ["mambamap", *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed:\n{output}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def training(drive: Path, frames: int, steps: int, out: Path) -> list[str]:
    """The first phase of `small`, which trains the image encoder. Random weights need no download."""
    preset = shipped("config") / "small.yaml"
    phase = parse_yaml(preset, preset)["phases"][0]
    phase["epochs"] = (steps - 0.5) * phase["batch_size"] / frames  # Steps are rounded up.
    changes = {"data.root": drive, "out": out, "validation": None, "backbone_weights": "random", "phases": [phase]}
    return ["train", "small", *(f"--set={key}={json.dumps(value, default=str)}" for key, value in changes.items())]


def time_commands(folder: Path, frames: int, width: int, rate: int, warm_up: bool) -> dict[str, tuple[Cost, int]]:
    """Each command's cost, with the number of frames or training steps that it went through."""
    drive, bag, maps = folder / "drive", folder / "bag", folder / "maps"
    commands: dict[str, list[object]] = {
        "`synth`": ["synth", "--out", drive, "--drives", 1, "--frames", frames, "--width", width, "--rate", rate],
        "`convert`": ["convert", drive, "--out", bag],
        "`doctor`": ["doctor", bag, "--picture", folder / "doctor.jpg"],
        "`run --no-pictures`": ["run", bag, "--no-pictures", "--out", maps],
        "`eval`": ["eval", drive],
        "`eval --maps`": ["eval", drive, "--maps", maps / "maps.jsonl"],
    }
    costs = {}
    for name, arguments in commands.items():
        if warm_up and "--no-pictures" in arguments:
            cost_of(*arguments)  # Or only the short drive would pay for reading torch from the disk.
        costs[name] = cost_of(*arguments), frames
    steps = math.ceil(frames / FRAMES_A_TRAINING_STEP)
    costs["`train small`, by the step"] = cost_of(*training(drive, frames, steps, folder / "training")), steps
    return costs


def main(short: int = 10, long: int = 100, width: int = 1600, rate: int = 2) -> None:
    if long < short + FRAMES_A_TRAINING_STEP:
        raise typer.BadParameter(f"--long must be at least {FRAMES_A_TRAINING_STEP} frames more than --short")
    with TemporaryDirectory() as scratch:
        of_short, of_long = (time_commands(Path(scratch) / str(n), n, width, rate, n == short) for n in (short, long))

    print(f"| Command | {short} frames | {long} frames | Each further frame | Peak memory, short and long |")
    print("|---|---|---|---|---|")
    for name, (first, fewer) in of_short.items():
        second, more = of_long[name]
        marginal_ms = 1e3 * (second.seconds - first.seconds) / (more - fewer)
        memory = f"{first.megabytes:.0f} and {second.megabytes:.0f} MB"
        print(f"| {name} | {first.seconds:.1f} s | {second.seconds:.1f} s | {marginal_ms:.0f} ms | {memory} |")
    seconds, megabytes = sorted(cost_of("--help") for _ in range(5))[2]
    print(f"| `--help`, the median of five | {seconds:.2f} s | | | {megabytes:.0f} MB |")
    steps = " and ".join(str(math.ceil(frames / FRAMES_A_TRAINING_STEP)) for frames in (short, long))
    print(f"\n`train` takes {steps} steps of its first phase.")


if __name__ == "__main__":
    typer.run(main)
