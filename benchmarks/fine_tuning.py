"""The commands of docs/own-data.md, on bags that are rendered on a Lanelet2 map with an unfamiliar rig and look.

From the repository's root: python -m benchmarks.fine_tuning MAP.osm FOLDER [--model FILE] [--minutes 30] [--no-map]
FOLDER keeps the bags and the dataset for the next time. With --no-map the labels are what `run` and `merge` make of the
bags, uncorrected, and the score is still against the true map. --negative makes the images look far stranger.
"""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from time import process_time

import cv2
import numpy as np
import typer
from scipy.spatial.transform import Rotation

from mambamap_ros.cli.app import app
from mambamap_ros.cli.console import show_log
from mambamap_ros.data.decoding import decode
from mambamap_ros.data.frame import CameraImage
from mambamap_ros.geometry.camera import BODY_FROM_OPTICAL
from mambamap_ros.geometry.poses import make_pose
from mambamap_ros.sources.bags.writer import records_of, write_bag
from mambamap_ros.sources.datasets import open_dataset

# A shuttle's: on the roof, with 104° lenses that look 15° down.
_MOUNTS = {"front": (2.2, 0, 0), "left": (0.7, 0.9, 90), "rear": (-0.8, 0, 180), "right": (0.7, -0.9, -90)}
_LENS = {"width": 512, "height": 320, "intrinsics": [[200, 0, 256], [0, 200, 160], [0, 0, 1]]}
# A sensor with no infrared filter and no gamma: plants turn pink, and all but the highlights is dark.
_COLOURS = np.array([[0.5, 0.5, 0.0], [0.45, -0.1, 0.35], [-0.7, 1.9, -0.1]])
_TONES = (255 * np.linspace(0, 1, 256) ** 2.2).astype(np.uint8)


def mambamap(*arguments: object) -> None:
    began = process_time()
    print("$ mambamap", *arguments, flush=True)
    app(list(map(str, arguments)), standalone_mode=False)
    print(f"({process_time() - began:.0f} s of CPU time)", file=sys.stderr, flush=True)


def with_the_look(image: CameraImage) -> CameraImage:
    pixels = cv2.GaussianBlur(cv2.LUT(cv2.transform(decode(image), _COLOURS), _TONES), (0, 0), 0.8)
    return replace(image, data=cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, 70))[1].tobytes())


def as_negatives(dataset: Path, folder: Path) -> Path:
    """Grey, with dark paint on a light road, as a thermal camera shows it."""
    if not folder.exists():
        for file in shutil.copytree(dataset, folder).glob("*/*/*.jpg"):
            cv2.imwrite(str(file), 255 - cv2.imread(str(file), cv2.IMREAD_GRAYSCALE))
    return folder


def record(site: Path, folder: Path, drives: int) -> None:
    cameras = {}
    for name, (x, y, heading) in _MOUNTS.items():
        turn = Rotation.from_euler("ZY", (heading, 15), degrees=True).as_matrix()
        cameras[name] = _LENS | {"vehicle_from_camera": (make_pose((x, y, 2.6), turn) @ BODY_FROM_OPTICAL).tolist()}
    folder.mkdir(parents=True, exist_ok=True)
    (rig := folder / "rig.yaml").write_text(json.dumps({"cameras": cameras}))
    options = ("--maps", site, "--rig", rig, "--drives", drives, "--frames", 20, "--conditions", "day")
    mambamap("synth", "--out", folder / "rendered", *options)
    for scene in open_dataset(folder / "rendered"):
        frames = (replace(frame, images=list(map(with_the_look, frame.images))) for frame in scene.frames())
        write_bag(records_of(frames), folder / "bags" / scene.name)
    shutil.rmtree(folder / "rendered")


def main(
    site: Path,
    folder: Path,
    model: str = "small",
    minutes: float = 30,
    epochs: float = 20,
    drives: int = 40,
    negative: bool = False,
    with_map: bool = typer.Option(True, "--map/--no-map"),
) -> None:
    show_log()
    dataset, run = folder / "dataset", folder / ("tuned" if with_map else "loop")
    if not dataset.exists():
        record(site, folder, drives)
        mambamap("label", *sorted((folder / "bags").iterdir()), "--map", site, "--out", dataset)
    shutil.rmtree(run, ignore_errors=True)
    budget = ("--model", model, "--minutes", minutes, "--epochs", epochs)
    if with_map:
        labelled = as_negatives(dataset, folder / "negatives") if negative else dataset
        mambamap("finetune", labelled, "--out", run, *budget)
        return
    held_out = {name.split("-", 1)[1] for name in (dataset / "validation.txt").read_text().split()}
    bags = [bag for bag in sorted((folder / "bags").iterdir()) if bag.name not in held_out]
    for bag in bags:
        mambamap("run", bag, "--out", run / "runs" / bag.name, "--model", model, "--no-pictures")
    mambamap("merge", *(run / "runs" / bag.name for bag in bags), "--out", run / "map")
    mambamap("label", *bags, "--map", run / "map" / "lanelet2_map.osm", "--out", run / "dataset")
    mambamap("finetune", run / "dataset", "--out", run, *budget)
    for each in (model, run / "model.safetensors"):
        mambamap("eval", dataset, "--split", "validation", "--model", each)


if __name__ == "__main__":
    typer.run(main)
