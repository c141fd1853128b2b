"""What the tracker does to a model's lines, and what it costs: python -m benchmarks.tracking DATASET [--model M]"""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer

from mambamap_ros import Mapper
from mambamap_ros.data.local_map import MapElement
from mambamap_ros.evaluation.average_precision import Evaluator
from mambamap_ros.evaluation.result import Result
from mambamap_ros.geometry.polylines import MapRange, resample
from mambamap_ros.geometry.poses import Array, planar_pose, relative
from mambamap_ros.mapper.tracking.shapes import valid_shapes
from mambamap_ros.mapper.tracking.tracker import Tracker
from mambamap_ros.sources.datasets import open_dataset
from mambamap_ros.sources.datasets.scene import Scene

POSE_ERROR_M, POSE_ERROR_DEG = 0.2, 0.5


class Step(NamedTuple):
    stamp_ns: int
    pose: Array
    lines: list[MapElement]
    truth: list[MapElement]


Drive = list[Step]


def detect(mapper: Mapper, scene: Scene) -> Drive:
    mapper.reset()
    maps = map(mapper.step, scene.frames())
    return [Step(m.stamp_ns, m.ego_pose, m.elements, scene.ground_truth(i, m.map_range)) for i, m in enumerate(maps)]


def as_detected(truth: list[MapElement], mapper: Mapper) -> list[MapElement]:
    """As a perfect model would give it: with no ids, and with the model's number of points."""
    return [replace(line, id=0, points=resample(line.points, mapper.config.decoder.points)) for line in truth]


def odometry_error(rng: np.random.Generator) -> Array:
    """Of one step: a shift in a random direction, and a turn either way."""
    shift = POSE_ERROR_M * np.exp(2j * np.pi * rng.random())
    return planar_pose(shift.real, shift.imag, np.radians(POSE_ERROR_DEG) * rng.choice([-1, 1]))


def track(drives: list[Drive], map_range: MapRange, pose_errors: bool = False) -> tuple[list[Drive], list[float]]:
    """The tracked drives, and each frame's CPU seconds. Pose errors add up, as odometry's do."""
    rng, tracked, seconds = np.random.default_rng(0), [], []
    for drive in filter(None, drives):
        tracker, steps = Tracker(map_range), []
        believed = previous = drive[0].pose
        for step in drive:
            believed, previous = believed @ relative(previous, step.pose) @ odometry_error(rng), step.pose
            start = time.process_time()
            lines = valid_shapes(tracker.update(step.lines, step.stamp_ns, believed if pose_errors else step.pose))
            seconds.append(time.process_time() - start)
            steps.append(step._replace(lines=lines))
        tracked.append(steps)
    return tracked, seconds


def score(name: str, drives: list[Drive], map_range: MapRange) -> Result:
    evaluator = Evaluator(map_range)
    for drive in drives:
        evaluator.start_scene()
        for step in drive:
            evaluator.add(step.lines, step.truth, step.pose)
    result = evaluator.result()
    switches = f"{result.id_switches}/{result.repeated_matches}"
    print(
        f"{name:24}{result.mean_ap:6.1f}{result.mean_consistent_ap:7.1f}{switches:>13}"
        f"{shown(result.jitter, 3):>11}{shown(result.coverage, 1):>15}"
    )
    return result


def shown(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


def ratio(a: float | None, b: float | None) -> str:
    return shown(a / b if a is not None and b else None, 3)


def main(
    dataset: Path,
    model: str | None = None,
    scene: Annotated[list[str] | None, typer.Option(help="Repeat for more. Default: all.")] = None,
    split: str | None = None,
    device: str | None = None,
) -> None:
    mapper = Mapper.load(model, device, min_score=0, tracking=False)
    drives, map_range = [detect(mapper, each) for each in open_dataset(dataset, scene or (), split)], mapper.map_range
    truths = [[step._replace(lines=as_detected(step.truth, mapper)) for step in drive] for drive in drives]
    tracked, seconds = track(drives, map_range)

    print(f"{len(drives)} drives, {len(seconds)} frames")
    print(f"{'':24}{'mAP':>6}{'C-mAP':>7}{'id switches':>13}{'jitter, m':>11}{'in 90% bounds':>15}")
    before = score("untracked, query ids", drives, map_range)
    after = score("tracked", tracked, map_range)
    score("tracked, pose errors", track(drives, map_range, pose_errors=True)[0], map_range)
    score("ground truth, tracked", track(truths, map_range)[0], map_range)
    print(f"C-mAP / mAP: {ratio(after.mean_consistent_ap, after.mean_ap)} (target: 0.92 or more)")
    print(f"jitter, tracked / untracked: {ratio(after.jitter, before.jitter)} (target: 0.5 or less)")
    print(f"mAP, tracked - untracked: {after.mean_ap - before.mean_ap:+.1f} (target: 0 or more)")
    mean, high = 1e3 * np.mean(seconds), 1e3 * np.percentile(seconds, 95)
    print(f"CPU time a frame: mean {mean:.2f} ms, 95th percentile {high:.2f} ms (target: a mean under 2)")


if __name__ == "__main__":
    typer.run(main)
