"""The figures of docs/lanes.md.

python -m benchmarks.lanes maps FILE…                 Argoverse 2 or Lanelet2 maps: lanes from their true lines
python -m benchmarks.lanes model DATASET [--model M]  as `eval` scores the ego lane, with its steadiness and its time
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks import true_lanes
from mambamap_ros.evaluation.lanes import LaneScorer, centre_error, next_stop_line
from mambamap_ros.geometry.poses import relative, transform_points
from mambamap_ros.mapper.lanes.finder import LaneFinder
from mambamap_ros.sources.datasets import open_dataset


def score_maps(files: list[Path]) -> None:
    hits, seconds = defaultdict(list), []
    for file in files:
        true_map = (true_lanes.lanelet2 if file.suffix == ".osm" else true_lanes.argoverse)(file)
        for drive in true_lanes.drives(true_map):
            finder = LaneFinder()
            for case in drive:
                start = time.thread_time()
                lane = finder.with_lanes(finder.follow(case.local_map)).ego_lane
                seconds.append(time.thread_time() - start)
                for name, hit in _judged(lane, case) if case.centres else ():
                    hits[name].append(hit)
    for name, each in sorted(hits.items()):
        print(f"{name}: {np.mean(each):.1%} of {len(each)}")
    _print_times(seconds)


def _judged(lane, case):
    error = min(centre_error(lane, centre, true_lanes.AHEAD_M) for centre in case.centres)
    yield "centre within 0.3 m", error < 0.3
    yield "centre within 0.5 m", error < 0.5
    yield f"centre within 0.3 m, {'with' if case.marked else 'without'} a line on both sides", error < 0.3
    for side, kind, neighbour in zip(
        lane.sides_at() if lane else (None, None), case.kinds, case.neighbours, strict=True
    ):
        yield "neighbours", side is not None and (side.neighbour is not None) == neighbour
        if kind:  # Ground truth has no divider along a kerb.
            yield "solid or dashed", side is not None and side.kind.value.replace("kerb", "solid") == kind
    if (found := next_stop_line(lane)) or case.stop_line:
        yield "stop lines within 1 m", bool(found and case.stop_line and abs(found - case.stop_line) < 1)


def score_model(dataset: Path, names: list[str], most: int | None, model: str | None) -> None:
    from mambamap_ros import Mapper

    mapper, scorer, moments, seconds, moves = Mapper.load(model), LaneScorer(), {}, [], []
    mapper.on_stage = lambda name: moments.update({name: time.thread_time()})
    for scene in open_dataset(dataset, names)[:most]:
        mapper.reset()
        scorer.start_scene()
        last = None
        for index, frame in enumerate(scene.frames()):
            now = mapper.step(frame)
            seconds.append(moments["lanes"] - moments["tracking"])
            scorer.add(now, scene.ground_truth(index, now.map_range), scene.stop_lines(index, now.map_range))
            if last and last.ego_lane and now.ego_lane:
                before = transform_points(relative(now.ego_pose, last.ego_pose), last.ego_lane.centre)[:, :2]
                moves.append(centre_error(now.ego_lane, before, 10))
            last = now
    for measure, (hits, of) in scorer.result().items():
        print(f"{measure.value}: {hits / of:.1%} of {of}")
    print(f"the next 10 m move by at most {np.median(moves):.2f} m from frame to frame (median)")
    _print_times(seconds)


def _print_times(seconds: list[float]) -> None:
    median, high = 1000 * np.percentile(seconds, [50, 95])
    print(f"CPU time a frame: median {median:.1f} ms, 95th percentile {high:.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["maps", "model"])
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--model")
    parser.add_argument("--scene", action="append", default=[])
    parser.add_argument("--scenes", type=int, help="only the first so many")
    given = parser.parse_args()
    if given.what == "maps":
        score_maps(given.paths)
    else:
        score_model(given.paths[0], given.scene, given.scenes, given.model)
