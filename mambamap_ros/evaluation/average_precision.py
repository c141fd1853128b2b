"""Average precision under Chamfer distance, as the field's benchmarks define it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import le
from statistics import fmean
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from mambamap_ros.errors import InputError
from mambamap_ros.evaluation.chamfer import chamfer_distances, lower_bounds, sample_lines
from mambamap_ros.geometry.polylines import MapRange
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.local_map import Label, MapElement

THRESHOLDS: dict[MapRange, tuple[float, ...]] = {(60.0, 30.0): (0.5, 1.0, 1.5), (100.0, 50.0): (1.0, 1.5, 2.0)}
_SIMPLIFY_METRES = 0.2


@dataclass(frozen=True)
class Result:
    """Every AP is in percent."""

    map_range: MapRange
    frames: int
    ap: dict[Label, dict[float, float]]
    """By class, then by threshold in metres."""
    truth_counts: dict[Label, int]
    prediction_counts: dict[Label, int]

    @property
    def class_ap(self) -> dict[Label, float]:
        return {label: fmean(by_threshold.values()) for label, by_threshold in self.ap.items()}

    @property
    def mean_ap(self) -> float:
        """A class with no ground truth scores 0 and still counts."""
        return fmean(self.class_ap.values())

    def to_dict(self) -> dict[str, Any]:
        classes = {
            label.value: {
                "AP": self.class_ap[label],
                "AP_by_threshold": {str(threshold): ap for threshold, ap in self.ap[label].items()},
                "ground_truth": self.truth_counts[label],
                "predictions": self.prediction_counts[label],
            }
            for label in Label
        }
        return {"mAP": self.mean_ap, "range": list(self.map_range), "frames": self.frames, "classes": classes}


class Evaluator:
    """Takes frames one at a time, and keeps only each prediction's score and whether it was right."""

    def __init__(self, map_range: MapRange) -> None:
        self.map_range = (float(map_range[0]), float(map_range[1]))
        if self.map_range not in THRESHOLDS:
            raise InputError(f"AP is defined for the ranges 60x30 and 100x50 m, not {map_range[0]:g}x{map_range[1]:g}")
        self.thresholds = THRESHOLDS[self.map_range]
        self._frames = 0
        self._truth_counts = dict.fromkeys(Label, 0)
        self._scores: dict[Label, list[Array]] = {label: [np.empty(0)] for label in Label}
        self._hits = {label: [np.empty((0, len(self.thresholds)), bool)] for label in Label}

    def add(self, predicted: Sequence[MapElement], truth: Sequence[MapElement]) -> None:
        """One frame, with ground truth as a scene gives it."""
        self.add_simplified(predicted, [replace(element, points=simplify(element.points)) for element in truth])

    def add_simplified(self, predicted: Sequence[MapElement], truth: Sequence[MapElement]) -> None:
        """One frame, with ground truth that is used as it is."""
        self._frames += 1
        for label in Label:
            ranked = sorted((element for element in predicted if element.label == label), key=lambda e: -e.score)
            true_lines = [element.points for element in truth if element.label == label]
            self._truth_counts[label] += len(true_lines)
            self._scores[label].append(np.array([element.score for element in ranked], np.float64))
            self._hits[label].append(true_positives([e.points for e in ranked], true_lines, self.thresholds))

    def result(self) -> Result:
        ap, prediction_counts = {}, {}
        for label in Label:
            order = np.argsort(-np.concatenate(self._scores[label]), kind="stable")
            hits = np.concatenate(self._hits[label])[order]
            prediction_counts[label] = len(hits)
            ap[label] = {
                threshold: 100 * _area_under_precision(column, self._truth_counts[label])
                for threshold, column in zip(self.thresholds, hits.T, strict=True)
            }
        return Result(self.map_range, self._frames, ap, dict(self._truth_counts), prediction_counts)


def simplify(line: Array) -> Array:
    return np.asarray(shapely.get_coordinates(shapely.simplify(shapely.linestrings(line), _SIMPLIFY_METRES)))


def true_positives(ranked: Sequence[Array], truth: Sequence[Array], thresholds: Sequence[float]) -> NDArray[np.bool_]:
    """[predictions, thresholds]. By falling score, each prediction may take its nearest true line and no other."""
    hits = np.zeros((len(ranked), len(thresholds)), bool)
    if not ranked or not truth:
        return hits
    samples = sample_lines([*ranked, *truth])
    predicted, true = samples[: len(ranked)], samples[len(ranked) :]
    bounds, distances = lower_bounds(predicted, true), chamfer_distances(predicted, true)
    # A line taken at one threshold is taken at every wider one, so one number says how near a newcomer must be.
    free_count = [len(thresholds)] * len(truth)
    reach = [thresholds[-1]] * len(truth)
    for row, row_bounds in enumerate(bounds.tolist()):
        if not any(map(le, row_bounds, reach)):
            continue
        distance, nearest = _nearest(partial(distances, row), row_bounds, thresholds[-1])
        if nearest is not None and distance <= reach[nearest]:
            tightest = sum(distance > threshold for threshold in thresholds)
            hits[row, tightest : free_count[nearest]] = True
            free_count[nearest] = tightest
            reach[nearest] = thresholds[tightest - 1] if tightest else -np.inf
    return hits


def _nearest(distance_to: Callable[[int], float], bounds: list[float], limit: float) -> tuple[float, int | None]:
    """The distance and index of the nearest true line within `limit`; the first of them on a tie."""
    best = (limit, len(bounds))
    for index in sorted(range(len(bounds)), key=bounds.__getitem__):
        if bounds[index] > best[0]:
            break
        best = min(best, (distance_to(index), index))
    return best[0], best[1] if best[1] < len(bounds) else None


def _area_under_precision(hits: NDArray[np.bool_], truth_count: int) -> float:
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[hits].sum()) / max(truth_count, 1)
