"""Polylines as [n, 2] arrays of metres."""

import numpy as np

from mambamap_ros.geometry.poses import Array

MapRange = tuple[float, float]
"""Length (along x) and width of the mapped box, which is centred on the vehicle."""


def arc_lengths(line: Array) -> Array:
    """Distance along the line to each of its points."""
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(line, axis=0), axis=1))])


def resample(line: Array, count: int) -> Array:
    """`count` points evenly spaced along the line, both ends included."""
    along = arc_lengths(line)
    wanted = np.linspace(0.0, along[-1], count)
    return np.stack([np.interp(wanted, along, coordinate) for coordinate in line.T], axis=1)
