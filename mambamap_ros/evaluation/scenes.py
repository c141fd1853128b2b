"""Scores a mapper, or maps that were saved, on a dataset's scenes."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mambamap_ros.data.local_map import LocalMap, MapElement
from mambamap_ros.errors import InputError
from mambamap_ros.evaluation.average_precision import Evaluator
from mambamap_ros.evaluation.lanes import LaneScorer
from mambamap_ros.evaluation.result import Result
from mambamap_ros.geometry.polylines import MapRange
from mambamap_ros.geometry.poses import Array, metres_apart, relative, transform_points
from mambamap_ros.sources.datasets.scene import Scene

if TYPE_CHECKING:  # Scoring a file needs no torch.
    from mambamap_ros.mapper.mapper import Mapper

OnFrame = Callable[[str, Sequence[MapElement]], None]
"""Is given each frame's token and predictions, once they are scored."""
_Predictions = Iterator[tuple[list[MapElement], Array | None, LocalMap | None]]
"""A scene's predictions for each frame, the dataset's ego pose, and the map whose lanes are scored."""

_SAME_FRAME_NS, _FARTHEST_M = 100_000_000, 5.0
_log = logging.getLogger(__name__)


def evaluate_mapper(mapper: "Mapper", scenes: Sequence[Scene], on_frame: OnFrame | None = None) -> Result:
    """Feeds each scene whole and in order, from an empty memory. AP wants a mapper with `min_score=0`."""

    def predict(scene: Scene) -> _Predictions:
        mapper.reset()
        for index, frame in enumerate(scene.frames()):
            try:
                local_map = mapper.step(frame)
            except InputError as error:
                raise InputError(f"{scene.name}, frame {index} ({scene.token(index)}): {error}") from error
            yield local_map.elements, frame.ego_pose, local_map

    return _evaluate(predict, scenes, mapper.map_range, on_frame)


def evaluate_maps(maps: Iterable[LocalMap], scenes: Sequence[Scene], on_frame: OnFrame | None = None) -> Result:
    """Maps are paired with frames by their stamps. A frame that has no map has no predictions.

    A bag's frame has the stamp of one of its images, so a map that is a moment off is moved to the frame's pose.
    """
    by_stamp: dict[int, list[LocalMap]] = defaultdict(list)
    for local_map in maps:
        by_stamp[local_map.stamp_ns].append(local_map)
    ranges = {local_map.map_range for same_stamp in by_stamp.values() for local_map in same_stamp}
    if len(ranges) != 1:
        raise InputError(
            f"the maps have the ranges {sorted(ranges)}; score each alone" if ranges else "no maps to score"
        )
    unmapped, stamps = 0, np.array(sorted(by_stamp))
    has_lanes = any(local_map.lanes for same_stamp in by_stamp.values() for local_map in same_stamp)

    def predict(scene: Scene) -> _Predictions:
        nonlocal unmapped
        frames = list(map(scene.stamp_and_pose, range(len(scene))))
        slack_ns = (abs(np.diff([stamp_ns for stamp_ns, _ in frames])) // 2).min(initial=_SAME_FRAME_NS)
        for stamp_ns, pose in frames:
            around = stamps[max(0, np.searchsorted(stamps, stamp_ns) - 1) :][:2].tolist()
            nearest_ns = min(around, key=lambda each: abs(each - stamp_ns))
            # Drives whose clocks start alike share stamps: then the pose tells them apart, or failing that the order.
            candidates = by_stamp[nearest_ns] if abs(nearest_ns - stamp_ns) <= slack_ns else []
            gaps = [np.abs(candidate.ego_pose - pose).max() for candidate in candidates]
            unmapped += not candidates
            found = candidates.pop(int(np.argmin(gaps))) if candidates else None
            yield _seen_from(pose, stamp_ns, found) if found else [], pose, found if has_lanes else None

    result = _evaluate(predict, scenes, ranges.pop(), on_frame)
    if unmapped == result.frames:
        raise InputError("no map has the stamp of a frame of these scenes; make them by `mambamap run` on this dataset")
    if unmapped:
        _log.warning("%d of the %d frames have no map, and count as empty; see --scene", unmapped, result.frames)
    return result


def _seen_from(pose: Array, stamp_ns: int, local_map: LocalMap) -> list[MapElement]:
    local_map = local_map.in_global_frame()
    if local_map.stamp_ns == stamp_ns or not local_map.has_pose or metres_apart(pose, local_map.ego_pose) > _FARTHEST_M:
        return local_map.elements
    move = relative(pose, local_map.ego_pose)
    return [replace(each, points=transform_points(move, each.points)[:, :2]) for each in local_map.elements]


def _evaluate(
    predict: Callable[[Scene], _Predictions],
    scenes: Sequence[Scene],
    map_range: MapRange,
    on_frame: OnFrame | None,
) -> Result:
    evaluator, lanes = Evaluator(map_range), LaneScorer()
    for scene in filter(len, scenes):
        scene.ground_truth(0, map_range)  # A missing map should stop the run now, not an hour into it.
    for scene in scenes:
        evaluator.start_scene()
        lanes.start_scene()
        for index, (predicted, ego_pose, local_map) in enumerate(predict(scene)):
            truth = scene.ground_truth(index, map_range)
            evaluator.add(predicted, truth, ego_pose)
            if local_map:
                lanes.add(local_map, truth, scene.stop_lines(index, map_range))
            if on_frame:
                on_frame(scene.token(index), predicted)
    return replace(evaluator.result(), lanes=lanes.result())
