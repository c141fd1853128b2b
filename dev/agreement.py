"""Whether a faster way to run a model gives the same maps as plain float32. For the tests and benchmarks."""

from typing import NamedTuple

import numpy as np
import torch

from mambamap_ros import Mapper
from mambamap_ros.data.local_map import DEFAULT_MIN_SCORE
from mambamap_ros.evaluation.chamfer import SAMPLES, chamfer_distances
from mambamap_ros.evaluation.scenes import evaluate_mapper
from mambamap_ros.geometry.polylines import resample_all
from mambamap_ros.model.runtime import Runtime, mixed
from mambamap_ros.model.runtime.folding import fold
from mambamap_ros.model.runtime.stages import stages_of

MOST_MAP, MOST_METRES = 0.3, 0.05


class Mapped(NamedTuple):
    mean_ap: float
    frames: list


class Agreement(NamedTuple):
    map_change: float
    median_metres: float
    """From each confident line of the reference to the nearest of its class, by Chamfer distance."""

    @property
    def holds(self):
        return abs(self.map_change) <= MOST_MAP and self.median_metres <= MOST_METRES

    def __str__(self):
        return f"{self.map_change:+.2f} mAP, {100 * self.median_metres:.2f} cm: {'agrees' if self.holds else 'FAILS'}"


def map_drives(mapper, scenes):
    frames = []
    result = evaluate_mapper(mapper, scenes, lambda _, elements: frames.append(elements))
    return Mapped(result.mean_ap, frames)


def compare(reference, other):
    gaps = []
    for wanted, found in zip(reference.frames, other.frames, strict=True):
        distance = chamfer_distances(*(resample_all([e.points for e in side], SAMPLES) for side in (wanted, found)))
        gaps += [
            min((distance(row, column) for column, near in enumerate(found) if near.label == line.label), default=99)
            for row, line in enumerate(wanted)
            if line.score >= DEFAULT_MIN_SCORE
        ]
    return Agreement(other.mean_ap - reference.mean_ap, float(np.median(gaps)))


def as_on_a_gpu(network, dtype):
    """A mapper with the GPU's rounding, on the CPU."""
    cpu, stages = torch.device("cpu"), stages_of(network).values()
    fold(network, dtype)
    return Mapper(Runtime(network.config, cpu, str(dtype), [mixed(stage, dtype, cpu) for stage in stages], {}), 0)
