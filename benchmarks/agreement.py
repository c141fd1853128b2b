"""Each faster path against plain float32, and raw images against their JPEGs, over whole drives. From the root:

python -m benchmarks.agreement DATASET [--scene NAME] [--model M]

A CPU without float16 or bfloat16 emulates them, slowly.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import torch
import typer

from dev.agreement import as_on_a_gpu, compare, map_drives
from dev.spoilt_drives import with_images
from mambamap_ros import Mapper
from mambamap_ros.data.decoding import decode
from mambamap_ros.model.files.model_file import find_model, load_model
from mambamap_ros.model.runtime.onnx_export import write_onnx
from mambamap_ros.sources.datasets import open_dataset


def main(
    dataset: Path,
    scene: Annotated[list[str] | None, typer.Option()] = None,
    model: str | None = None,
    only: Annotated[str, typer.Option(help="The paths with this in their name.")] = "",
) -> None:
    scenes, folder = open_dataset(dataset, scene or ()), TemporaryDirectory()

    def exported():
        write_onnx(load_model(find_model(model)), Path(folder.name))
        return Mapper.load(folder.name, min_score=0)

    def given_raw_images():
        mapper = Mapper.load(model, "cpu", 0)
        step = mapper.step
        mapper.step = lambda frame: step(with_images(frame, lambda image: replace(image, data=decode(image))))
        return mapper

    paths = {
        "CPU, float32": lambda: Mapper.load(model, "cpu", 0, precision="float32"),
        "CPU, bfloat16": lambda: Mapper.load(model, "cpu", 0, precision="bfloat16"),
        "CPU, float32, raw images": given_raw_images,
        "ONNX Runtime": exported,
        "float16 as on a GPU": lambda: as_on_a_gpu(load_model(find_model(model)), torch.float16),
    }
    reference = map_drives(Mapper.load(model, "cpu", 0, precision="plain"), scenes)
    print(f"plain float32: {reference.mean_ap:.2f} mAP on {len(reference.frames)} frames")
    for name, make in paths.items():
        if only in name:
            print(f"{name}: {compare(reference, map_drives(make(), scenes))}", flush=True)


if __name__ == "__main__":
    typer.run(main)
