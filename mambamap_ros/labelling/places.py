"""Which frames train and which validate. A road that is driven twice must not be in both."""

from enum import IntEnum
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from mambamap_ros.geometry.poses import Array

GAPS_M = (60.0, 30.0)
"""At the first, the ranges of two frames on one road do not overlap. The second is for short drives."""
_VALIDATION_SHARE, _LEAST_TRAINING_SHARE = 0.2, 0.4
_PLACE_FRAMES, _MOST_PLACES, _CANDIDATES = 35, 8, 100
_LEAST_FRAMES = 3
_LIKENESS_WEIGHT = 1.5


class Use(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    BETWEEN = 2


def split_by_place(positions: Array, contents: Array) -> tuple[Any, float]:
    """Each frame's `Use`, and the gap in metres. That is 0, and all frames train, if the drives are too short.

    `contents` has a row of counts for each frame, in which the two sides should be alike.
    """
    wanted = round(_VALIDATION_SHARE * len(positions))
    for gap in GAPS_M if wanted >= _LEAST_FRAMES else ():
        uses = _split(positions, np.log1p(contents), wanted, gap)
        if (uses == Use.TRAIN).mean() >= _LEAST_TRAINING_SHARE:
            return uses, gap
    return np.full(len(positions), Use.TRAIN), 0.0


def _split(positions: Array, contents: Array, wanted: int, gap: float) -> Any:
    """Adds the places that leave the two sides most alike, and waste few frames between them."""
    places = int(np.clip(wanted // _PLACE_FRAMES, 1, _MOST_PLACES))
    uses, index = np.full(len(positions), Use.TRAIN), KDTree(positions)

    def with_place(centre: Array) -> Any:
        inside = np.zeros(len(positions), bool)
        inside[index.query(centre, wanted // places)[1]] = True
        near = KDTree(positions[inside]).query(positions, distance_upper_bound=gap)[0] < gap
        return np.where(inside | (uses == Use.VALIDATION), Use.VALIDATION, np.where(near, Use.BETWEEN, uses))

    def cost(tried: Any) -> float:
        train, validation = (contents[tried == use] for use in (Use.TRAIN, Use.VALIDATION))
        if not len(train):
            return np.inf
        unlike = abs(train.mean(axis=0) - validation.mean(axis=0)) / (contents.std(axis=0) + 1e-6)
        return float((len(tried) - len(train)) / len(validation) + _LIKENESS_WEIGHT * unlike.sum())

    for _ in range(places):
        free = positions[uses == Use.TRAIN]
        uses = min(map(with_place, free[:: 1 + len(free) // _CANDIDATES]), key=cost, default=uses)
    return uses
