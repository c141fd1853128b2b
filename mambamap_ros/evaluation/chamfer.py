"""Chamfer distance between polylines, and a cheap lower bound that spares most pairs the real thing."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from mambamap_ros.geometry.poses import Array

SAMPLES = 200
_GROUPS = 10


def chamfer_distances(a: Array, b: Array, precision: DTypeLike = np.float64) -> Callable[[int, int], float]:
    """For two stacks of sampled lines: a function that gives the distance of one pair.

    That is the mean distance from each line's samples to the other's nearest, averaged over the two directions.
    """
    # |a - b|² as one matrix product: [a, |a|², 1] · [-2b, 1, |b|²]
    left, right = np.ones((len(a), 4, SAMPLES), precision), np.ones((len(b), 4, SAMPLES), precision)
    left[:, :2], right[:, :2] = a.transpose(0, 2, 1), -2 * b.transpose(0, 2, 1)
    left[:, 2], right[:, 3] = (lines[..., 0] ** 2 + lines[..., 1] ** 2 for lines in (a, b))
    squared, nearest = np.empty((SAMPLES, SAMPLES), precision), np.empty((2, SAMPLES), precision)
    row_starts = np.arange(SAMPLES) * SAMPLES

    def distance(of_a: int, of_b: int) -> float:
        np.dot(left[of_a].T, right[of_b], out=squared)
        np.minimum.reduce(squared, out=nearest[0])
        nearest[1] = squared.take(squared.argmin(axis=1) + row_starts)  # Along rows, argmin is faster than min.
        # Rounding takes off the product's error, which would decide a distance that equals a threshold.
        return round(float(np.add.reduce(np.sqrt(np.abs(nearest)), None)) / nearest.size, 9)

    return distance


def lower_bounds(a: Array, b: Array) -> Array:
    """[len(a), len(b)] distances that `chamfer_distances` cannot fall below, for two stacks of sampled lines."""
    return (_distance_to_boxes(a, b).T + _distance_to_boxes(b, a)) / 2 - 1e-6


def _distance_to_boxes(lines: Array, boxed: Array) -> Array:
    """[len(boxed), len(lines)]: at most the mean distance from a line's samples to a boxed line.

    A line is no nearer than a box around it. Distance to a box is convex, so a group of samples is on average no nearer
    than its centroid.
    """
    group = SAMPLES // _GROUPS
    centroids = np.full(group, 1 / group) @ lines.reshape(-1, group, 2)
    chord = boxed[:, SAMPLES * 3 // 4] - boxed[:, SAMPLES // 4]
    angle = np.arctan2(chord[:, 1], chord[:, 0])
    axes = np.stack([np.cos(angle), np.sin(angle), -np.sin(angle), np.cos(angle)], axis=1).reshape(-1, 2, 2)
    extent = axes @ boxed.transpose(0, 2, 1)
    turned = axes @ centroids.T
    outside = turned - turned.clip(extent.min(axis=2, keepdims=True), extent.max(axis=2, keepdims=True))
    distances = np.sqrt(outside[:, 0] ** 2 + outside[:, 1] ** 2)
    return np.asarray(distances.reshape(len(boxed), len(lines), _GROUPS).mean(axis=2))
