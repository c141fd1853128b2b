"""What docs/own-data.md says of `label`, `eval --map` and `merge`, on one nuScenes scene.

From the repository's root: python -m benchmarks.labelling speed|agreement|merging NUSCENES --scene NAME
                            python -m benchmarks.labelling large-map MAP.osm
"""

import json
import re
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import typer

from benchmarks.commands import cost_of
from benchmarks.run_memory import repeated
from dev.map_scores import RANGE, doubled_metres, score_windows
from dev.osm_files import OsmFile, osm_of
from mambamap_ros.data.frame import Frame
from mambamap_ros.data.local_map import Label, LocalMap, MapElement
from mambamap_ros.evaluation.scenes import evaluate_mapper
from mambamap_ros.export import jsonl
from mambamap_ros.export.global_map.drives import merge_runs
from mambamap_ros.geometry.polylines import resample
from mambamap_ros.geometry.poses import planar_pose, transform_points
from mambamap_ros.labelling.bag_scene import BagScene
from mambamap_ros.labelling.survey import survey
from mambamap_ros.sources.bags.writer import records_of, write_bag
from mambamap_ros.sources.datasets import open_dataset
from mambamap_ros.sources.datasets.site import read_site
from mambamap_ros.sources.datasets.truth.nuscenes_map import NuScenesMap
from mambamap_ros.sources.topics.topic_settings import TopicSettings

app = typer.Typer()


@app.command()
def speed(dataset: Path, scene: str = typer.Option()) -> None:
    """The scene's images, driven along a straight street."""
    frames = list(open_dataset(dataset, [scene])[0].frames())
    for times in (1, 10):
        with TemporaryDirectory() as scratch:
            bag, site, out = (Path(scratch) / name for name in ("bag", "site.osm", "out"))
            OsmFile().street((-50, 0), (2500, 0), pieces=100).save(site)
            write_bag(records_of(map(_along_the_street, count(), repeated(frames, times))), bag)
            print(f"{len(frames) * times / 2:.0f} s of bag:", cost_of("label", bag, "--map", site, "--out", out))


def _along_the_street(index: int, frame: Frame) -> Frame:
    images = [replace(image, ego_pose=None) for image in frame.images]
    return replace(frame, ego_pose=planar_pose(5 * index, -1.75, 0), images=images)


@app.command()
def agreement(dataset: Path, scene: str = typer.Option(), model: str = "small") -> None:
    """The scene scored as it is, and as a bag with its map as Lanelet2."""
    from mambamap_ros import Mapper

    (opened,) = open_dataset(dataset, [scene])
    middle = planar_pose(*opened.positions().mean(axis=0)[:2], 0)
    lines = NuScenesMap(json.loads(opened.map_file().read_bytes())).lines(middle, (400, 400))
    in_world = {label: [transform_points(middle, line) for line in lines[label]] for label in Label}
    mapper = Mapper.load(model, min_score=0)
    with TemporaryDirectory() as scratch:
        write_bag(records_of(opened.frames()), bag := Path(scratch) / "bag")
        site = osm_of(*map(in_world.get, (Label.DIVIDER, Label.BOUNDARY, Label.CROSSING)))
        (fit,) = survey([bag], site.save(Path(scratch) / "site.osm"), None, TopicSettings(), print)
        for name, each in (("dataset", opened), ("bag", BagScene(fit))):
            result = evaluate_mapper(mapper, [each])
            print(
                f"{name}: {result.frames} frames, {result.mean_ap:.1f} mAP, true lines", *result.truth_counts.values()
            )


@app.command()
def merging(dataset: Path, scene: str = typer.Option(), localisation_m: float = 0.5, trials: int = 5) -> None:
    """Three drives whose lines are the ground truth, with noise."""
    (opened,) = open_dataset(dataset, [scene])
    truths = [
        LocalMap(stamp_ns, "base_link", "map", pose, RANGE, (), 0, opened.ground_truth(index, RANGE))
        for index, (stamp_ns, pose) in enumerate(map(opened.stamp_and_pose, range(len(opened))))
    ]
    for trial in range(trials):
        with TemporaryDirectory() as scratch:
            files = [Path(scratch) / f"{day}.jsonl" for day in range(3)]
            for day, file in enumerate(files):
                maps = _noisy(truths, np.random.default_rng([trial, day]), localisation_m)
                file.write_text("".join(jsonl.to_line(each) + "\n" for each in maps))
            *alone, merged = (merge_runs(runs).elements() for runs in (*([file] for file in files), files))
            *scores, together = (f"{score_windows(each, truths).mean_ap:.1f}" for each in (*alone, merged))
            print(f"alone {', '.join(scores)}; merged {together}, with {doubled_metres(merged, 1):.0f} m doubled")


def _noisy(truths: list[LocalMap], rng: np.random.Generator, localisation_m: float) -> list[LocalMap]:
    """The pose drifts. A tenth of the lines are hidden throughout, a fifth are missed in a frame, and one is false."""
    drift = rng.normal(0, localisation_m, 2) + np.cumsum(rng.normal(0, localisation_m / 12, (len(truths), 2)), axis=0)
    hidden, maps = rng.random(10_000) < 0.1, []
    for truth, offset in zip(truths, drift, strict=True):
        lines = [
            replace(each, score=rng.uniform(0.5, 1), points=resample(each.points, 20) + rng.normal(0, 0.3, 2))
            for each in truth.elements
            if not hidden[each.id] and rng.random() > 0.2
        ]
        anywhere = rng.uniform(-12, 12, 2) + np.array([[0, 0], [15, 0]])
        false = MapElement(10_000 + len(maps), Label.DIVIDER, 0.4, anywhere)
        maps.append(replace(truth, ego_pose=planar_pose(*offset, 0) @ truth.ego_pose, elements=[*lines, false]))
    return maps


@app.command()
def large_map(site: Path, megabytes: int = 100) -> None:
    """Copies of a map with local_x and local_y, side by side."""
    text = site.read_text()
    body = text[text.index("<node") : text.rindex("</osm>")]
    with TemporaryDirectory() as scratch, (path := Path(scratch) / "large.osm").open("w") as file:
        file.write("<osm>")
        for copy in range(megabytes * 10**6 // len(body) + 1):
            renumbered = re.sub(r'\b(id|ref)="', rf'\1="{copy + 1}000', body)
            file.write(
                re.sub(r'(?<=k="local_x" v=")[^"]+', lambda x, by=2000 * copy: f"{float(x[0]) + by:.4f}", renumbered)
            )
        print("</osm>", file=file, flush=True)
        began = process_time()
        large = read_site(path)
        large.around(large.lanes[0].centre)
        print(
            f"{path.stat().st_size / 1e6:.0f} MB, {len(large.lanes)} lanes: {process_time() - began:.1f} s of CPU time"
        )


if __name__ == "__main__":
    app()
