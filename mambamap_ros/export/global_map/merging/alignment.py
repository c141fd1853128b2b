"""Each drive's localisation errs in its own way. Moving the drives to their mean keeps their lines from doubling."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from mambamap_ros.data.local_map import Label
from mambamap_ros.export.global_map.level import Level
from mambamap_ros.export.global_map.merging.part import MapPart
from mambamap_ros.geometry.polylines import as_complex, as_pairs, dotted
from mambamap_ros.geometry.poses import Array, invert, transform_points

_STATION_M, _WINDOW_M, _SMOOTHING_M = 20.0, 35.0, 20.0
_STEPS = np.arange(-3, 3.1, 0.5)
_TRIED = (_STEPS[:, None] + 1j * _STEPS).ravel()
_SPACING_M, _MATCH_M = 0.5, 1.0
_MOST_DOTS, _LEAST_DOTS, _MOST_OTHERS = 100, 20, 6
_APART = 100.0
"""In a third coordinate, between the classes."""


class Outline(NamedTuple):
    """A drive's own map as dots."""

    dots: KDTree
    normals: Any
    stations: Array

    @classmethod
    def of(cls, part: MapPart, level: Level) -> "Outline":
        to_level = level.from_fixed @ invert(part.level.from_fixed)
        dots: list[Array] = [np.empty((0, 3))]
        steps: list[Any] = [np.empty((0, 2))]
        for element in part.elements():
            line = dotted(transform_points(to_level, element.with_heights)[:, :2], _SPACING_M)
            dots.append(np.insert(line, 2, _APART * list(Label).index(element.label), axis=1))
            steps.append(np.gradient(line, axis=0))
        paths = [dotted(transform_points(to_level, path[:, :3])[:, :2], _STATION_M) for path in part.paths()]
        normals = 1j * np.exp(1j * np.angle(as_complex(np.concatenate(steps))))
        return cls(KDTree(np.concatenate(dots)), normals, np.concatenate(paths))


def shifts_to_agree(outlines: Sequence[Outline]) -> list[Callable[[Array], Array]]:
    """For each drive, what to add to a position of its vehicle."""
    passes = KDTree(np.concatenate([each.stations for each in outlines]))
    owners = np.repeat(range(len(outlines)), [len(each.stations) for each in outlines])
    fields: list[Callable[[Array], Array]] = []
    for own, outline in enumerate(outlines):
        shifts = []
        for station in outline.stations:
            near = np.unique(owners[passes.query_ball_point(station, _WINDOW_M)])[:_MOST_OTHERS]
            offsets = [0j if other == own else _offset(outline, outlines[other], station) for other in near]
            shifts.append(np.mean([offset for offset in offsets if offset is not None] or [0j]))
        fields.append(partial(_smoothed, KDTree(outline.stations), as_pairs(np.array(shifts, complex))))
    return fields


def _offset(ours: Outline, theirs: Outline, station: Array) -> complex | None:
    """From our lines around the station to theirs. None if too few match."""
    centres = [(*station, _APART * index) for index in range(len(Label))]
    rows = np.concatenate(ours.dots.query_ball_point(centres, _WINDOW_M)).astype(int)
    if len(rows) < _LEAST_DOTS:
        return None
    dots = ours.dots.data[rows[:: 1 + len(rows) // _MOST_DOTS]]

    def nearest(shifts: Any) -> tuple[Array, Any]:
        moved = dots + np.insert(as_pairs(np.asarray(shifts)), 2, 0, axis=-1)[..., None, :]
        return theirs.dots.query(moved, distance_upper_bound=_MATCH_M)  # type: ignore[no-any-return]

    # Along a straight road all shifts fit alike, and the least wins.
    shift = _TRIED[(nearest(_TRIED)[0].clip(_SPACING_M / 2, _MATCH_M).mean(axis=1) + 0.02 * abs(_TRIED)).argmin()]
    for _ in range(3):
        gaps, rows = nearest([shift])
        met = np.isfinite(gaps[0])
        if met.sum() < max(_LEAST_DOTS / 2, len(dots) / 4):
            return None
        normals = as_pairs(theirs.normals[rows[0, met]])
        across = ((theirs.dots.data[rows[0, met]] - dots[met])[:, :2] * normals).sum(axis=1)
        shift = complex(*np.linalg.solve(normals.T @ normals + np.eye(2), normals.T @ across))
    return complex(shift)


def _smoothed(stations: KDTree, shifts: Array, position: Array) -> Array:
    gaps, rows = stations.query(position, range(1, min(stations.n, 6) + 1))
    weights = np.exp(-0.5 * (gaps**2 - gaps[0] ** 2) / _SMOOTHING_M**2)
    return np.asarray(weights @ shifts[rows] / weights.sum())
