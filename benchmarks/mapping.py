"""Times one scene through `Mapper.step`, `mambamap run` and the node. From the repository's root:

python -m benchmarks.mapping DATASET --scene NAME [--model M] [--hz 10]
"""

import resource
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from dev.live_node import MAMBAMAP, LiveNode
from mambamap_ros import Mapper
from mambamap_ros.allocator import keep_freed_memory
from mambamap_ros.sources.datasets import open_dataset


def seconds_for(*arguments: object) -> float:
    started = time.perf_counter()
    subprocess.run([*MAMBAMAP, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main(dataset: Path, scene: str = typer.Option(), model: str = "small", hz: float = 10) -> None:
    keep_freed_memory()  # As the command and the node do.
    frames = list(open_dataset(dataset, [scene])[0].frames())
    mapper, times = Mapper.load(model), []
    for frame in frames:
        started = time.perf_counter()
        mapper.step(frame)
        times.append(1e3 * (time.perf_counter() - started))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    first, *later = times
    print(f"{len(frames)} frames on {mapper.device}, {peak:.1f} GB at the peak")
    print(f"Mapper.step: median {np.median(later):.0f} ms, worst {max(later):.0f} ms, first {first:.0f} ms")

    with TemporaryDirectory() as scratch:
        bag = Path(scratch) / "bag"
        print(f"--help: {seconds_for('--help'):.2f} s")
        print(f"convert: {seconds_for('convert', dataset, '--scene', scene, '--out', bag):.1f} s")
        for pictures in ("--no-pictures", "--pictures"):
            seconds = seconds_for("run", bag, "--model", model, pictures, "--out", Path(scratch) / "maps")
            print(f"run {pictures}: {seconds:.1f} s, start-up included")

        recorded_hz = (len(frames) - 1) * 1e9 / (frames[-1].stamp_ns - frames[0].stamp_ns)
        with LiveNode(Path(scratch) / "node.log", model=model) as node:
            node.replay(bag, "--rate", str(hz / recorded_hz))
            node.wait_until(lambda: node.maps and node.maps[-1].stamp_ns > frames[-2].stamp_ns + 1e8 / recorded_hz)
            steps = [float(v.value) for status in node.statuses for v in status.values if v.key == "step_ms"]
        print(
            f"node at {hz:g} Hz: {len(node.maps)} of {len(frames)} frames mapped, median step {np.median(steps):.0f} ms"
        )


if __name__ == "__main__":
    typer.run(main)
