"""Polylines as [n, 2] arrays of metres."""

import numpy as np

from mambamap_ros.geometry.poses import Array

MapRange = tuple[float, float]
"""Length (along x) and width of the mapped box, which is centred on the vehicle."""


def arc_lengths(line: Array) -> Array:
    """Distance along the line to each of its points."""
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(line, axis=0), axis=1))])


def close_ring(line: Array) -> Array:
    """With its ends joined, if the gap between them is shorter than its mean segment."""
    if np.linalg.norm(line[0] - line[-1]) * (len(line) - 1) >= arc_lengths(line)[-1]:
        return line
    joint = (line[:1] + line[-1:]) / 2
    return np.concatenate([joint, line[1:-1], joint])


def resample(line: Array, count: int) -> Array:
    """`count` points evenly spaced along the line, both ends included."""
    along = arc_lengths(line)
    wanted = np.linspace(0.0, along[-1], count)
    return np.stack([np.interp(wanted, along, coordinate) for coordinate in line.T], axis=1)
