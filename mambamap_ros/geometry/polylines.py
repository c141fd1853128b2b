"""Polylines as [n, 2] arrays of metres."""

import numpy as np

from mambamap_ros.geometry.poses import Array

MapRange = tuple[float, float]
"""Length (along x) and width of the mapped box, which is centred on the vehicle."""


def arc_lengths(line: Array) -> Array:
    """Distance along the line to each of its points."""
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(line, axis=0), axis=1))])


def close_rings(lines: Array) -> Array:
    """Of lines [m, n, 2], joins the ends of each whose gap is shorter than its own mean segment."""
    segment = np.linalg.norm(np.diff(lines, axis=1), axis=2).mean(axis=1)
    rings = np.linalg.norm(lines[:, 0] - lines[:, -1], axis=1) < segment
    closed = lines.copy()
    closed[rings, 0] = closed[rings, -1] = (lines[rings, 0] + lines[rings, -1]) / 2
    return closed


def resample(line: Array, count: int) -> Array:
    """`count` points evenly spaced along the line, both ends included."""
    along = arc_lengths(line)
    wanted = np.linspace(0.0, along[-1], count)
    return np.stack([np.interp(wanted, along, coordinate) for coordinate in line.T], axis=1)
