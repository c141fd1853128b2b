"""Polylines as [n, 2] arrays of metres."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mambamap_ros.geometry.poses import Array

MapRange = tuple[float, float]
"""Length (along x) and width of the mapped box, which is centred on the vehicle."""
Points = NDArray[np.complex128]


def arc_lengths(line: Array) -> Array:
    """Distance along the line to each of its points."""
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(line, axis=0), axis=1))])


def close_ring(line: Array) -> Array:
    """With its ends joined, if the gap between them is shorter than its mean segment."""
    if np.linalg.norm(line[0] - line[-1]) * (len(line) - 1) >= arc_lengths(line)[-1]:
        return line
    joint = (line[:1] + line[-1:]) / 2
    return np.concatenate([joint, line[1:-1], joint])


def interpolated(wanted: NDArray[Any], known: NDArray[Any], values: Array) -> Array:
    """`np.interp` for each column of `values`."""
    return np.stack([np.interp(wanted, known, column) for column in values.T], axis=1)


def resample(line: Array, count: int) -> Array:
    """`count` points evenly spaced along the line, both ends included."""
    along = arc_lengths(line)
    return interpolated(np.linspace(0.0, along[-1], count), along, line)


def resample_all(lines: Sequence[Array] | Array, count: int) -> Array:
    """[lines, count, 2], evenly spaced. Lays the lines end to end, so that one interpolation serves them all."""
    counts = np.array([len(line) for line in lines])
    last = np.cumsum(counts) - 1
    points = as_complex(np.concatenate(lines))
    along = np.concatenate([[0.0], np.cumsum(np.abs(np.diff(points)))])
    starts = along[last - counts + 1, None]
    wanted = starts + (along[last, None] - starts) * (np.arange(count) / (count - 1))
    return as_pairs(np.interp(wanted, along, points))


def segment_distances(points: Array, lines: Array) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """From [K, M, 2] points to the segments of their [K, P, 2] lines.

    Gives the squared distances, and how far along each segment (0 to 1) its nearest point is. Both are [P - 1, M, K]:
    numpy is several times faster with the longest axis last.
    """
    x, y = np.ascontiguousarray(points.T, np.float32)
    corners = np.ascontiguousarray(lines.T, np.float32)[:, :, None]
    step_x, step_y = corners[:, 1:] - corners[:, :-1]
    x, y = x - corners[0, :-1], y - corners[1, :-1]
    squared_length = step_x**2 + step_y**2 + np.float32(1e-12)
    along = x * (step_x / squared_length)
    along += y * (step_y / squared_length)
    along.clip(0, 1, out=along)
    x -= along * step_x
    y -= along * step_y
    x *= x
    y *= y
    x += y
    return x, along


def distances_to_lines(points: Array, lines: Array) -> NDArray[np.float32]:
    """[K, M], from [K, M, 2] points to their [K, P, 2] lines."""
    return np.asarray(np.sqrt(segment_distances(points, lines)[0].min(axis=0)).T)


def distance_along(line: Array, point: Array) -> float:
    """From the line's start to where it is nearest to the point."""
    corners = as_complex(line) - complex(*point)
    steps = corners[1:] - corners[:-1]
    lengths = abs(steps)
    shares = (-(corners[:-1] * steps.conj()).real / (lengths**2 + 1e-12)).clip(0, 1)
    nearest = abs(corners[:-1] + shares * steps).argmin()
    return float(lengths[:nearest].sum() + shares[nearest] * lengths[nearest])


def depth_in_range(points: Array, map_range: MapRange) -> Array:
    """How far each of [..., 2] points is from the range's nearest side; negative outside."""
    return np.minimum(map_range[0] / 2 - abs(points[..., 0]), map_range[1] / 2 - abs(points[..., 1]))


def point_orders(count: int, closed: bool) -> NDArray[np.intp]:
    """[orders, count] indices: a line may be drawn from either end, and a ring either way from any of its points."""
    if not closed:
        return np.stack([np.arange(count), np.arange(count)[::-1]])
    shifts = (np.arange(count) - np.arange(count - 1)[:, None]) % (count - 1)
    return np.concatenate([shifts, count - 2 - shifts])


def dotted(line: Array, spacing: float) -> Array:
    """Resampled with a point at least every `spacing` metres."""
    return resample(line, 2 + int(arc_lengths(line)[-1] / spacing))


def as_complex(points: Array) -> Points:
    """[..., 2] as x + iy, which one multiplication turns."""
    return np.ascontiguousarray(points, np.float64).view(np.complex128)[..., 0]


def as_pairs(points: Points) -> Array:
    return points[..., None].view(np.float64)
