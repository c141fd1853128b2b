"""What pictures add to `mambamap run`, in time and on the disk. From the repository's root:

python -m benchmarks.pictures DATASET --scene NAME [--frames 200] [--rounds 3] [--model FILE]

The scene's images repeat at 10 Hz, with poses that go round a circuit. Runs with and without pictures take turns, and
the quickest of each counts. A run of two frames is subtracted, so that the start does not.
"""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from benchmarks.commands import cost_of
from benchmarks.soak import on_circuit
from mambamap_ros.atomic import files_under
from mambamap_ros.sources.bags.writer import records_of, write_bag
from mambamap_ros.sources.datasets import open_dataset

CIRCUIT_KM, FEW = 2, 2


def main(dataset: Path, scene: str = typer.Option(), frames: int = 200, rounds: int = 3, model: str = "small") -> None:
    images = list(open_dataset(dataset, [scene])[0].frames())
    options, seconds = ("--no-pictures", "--pictures"), {}
    with TemporaryDirectory() as name:
        scratch, sizes = Path(name), Counter()
        for count in (FEW, frames):
            write_bag(records_of(on_circuit(images, index, CIRCUIT_KM) for index in range(count)), scratch / str(count))
            for turn in range(rounds):
                for option in options:
                    out = scratch / f"{count}{option}-{turn}"
                    took = cost_of("run", scratch / str(count), "--out", out, "--model", model, option).seconds
                    seconds[count, option] = min(took, seconds.get((count, option), took))
        for path in files_under(out):
            sizes[path.relative_to(out).parts[0]] += path.stat().st_size / frames / 1e3
    without, with_them = (1e3 * (seconds[frames, each] - seconds[FEW, each]) / (frames - FEW) for each in options)
    print(f"A frame: {without:.1f} ms without pictures, {with_them:.1f} ms with: {with_them / without:.2f} times")
    print(f"It writes {sizes.total():.0f} kB:", ", ".join(f"{name} {size:.1f}" for name, size in sizes.most_common(5)))


if __name__ == "__main__":
    typer.run(main)
