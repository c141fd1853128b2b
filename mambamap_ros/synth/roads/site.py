"""Layouts cut from a Lanelet2 map, along random ways through its lanes."""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mambamap_ros.data.local_map import Label, Marking
from mambamap_ros.errors import InputError
from mambamap_ros.geometry.polylines import arc_lengths, as_complex, dotted
from mambamap_ros.geometry.poses import Array, invert, planar_pose, transform_points
from mambamap_ros.sources.datasets.site import read_site
from mambamap_ros.sources.datasets.site.roads import Roads
from mambamap_ros.sources.datasets.truth.rules import moved
from mambamap_ros.synth.roads.guesses import completed
from mambamap_ros.synth.roads.layout import Layout

_RUN_UP_M, _SHORTEST_M = 30, 20
_REACH_M = 85
_TRIES = 30


class SiteRoutes:
    def __init__(self, file: Path) -> None:
        self.site = read_site(file)
        lanes = [lane for lane in self.site.lanes if not lane.is_margin]
        self._centres = [lane.centre[::way] for lane in lanes for way in ((1,) if lane.one_way else (1, -1))]
        self._lengths = np.array([arc_lengths(centre)[-1] for centre in self._centres])
        if self._lengths.sum() < _SHORTEST_M:
            raise InputError(f"{file} has under {_SHORTEST_M} m of road lanelets, and drives are rendered along those")
        self._starting = defaultdict(list)
        for index, centre in enumerate(self._centres):
            self._starting[_place(centre[0])].append(index)

    def random(self, rng: np.random.Generator, length: float) -> Array:
        """[n, 3], with a point for each half metre. It is shorter than `length` if no way was found that is not."""
        count, spare, best = int(2 * length) + 4, 2 * _RUN_UP_M, np.empty((0, 3))
        for _ in range(_TRIES):
            best = max(best, self._walk(rng, length + 3 * _RUN_UP_M), key=len)
            if len(best) >= count + 2 * spare:
                break
        spare = int(np.clip((len(best) - 2 * _SHORTEST_M) // 2, 0, spare))  # The map's ends stay out of range.
        best = gaussian_filter1d(best, 3, axis=0, mode="nearest")[spare : len(best) - spare]
        return np.asarray(best[rng.integers(max(0, len(best) - count) + 1) :][:count])

    def _walk(self, rng: np.random.Generator, length: float) -> Array:
        walk = [rng.choice(len(self._centres), p=self._lengths / self._lengths.sum())]
        while self._lengths[walk].sum() < length + self._lengths[walk[0]] / 2:
            last = self._centres[walk[-1]]
            onward = [
                index
                for index in self._starting.get(_place(last[-1]), ())
                if index not in walk and (self._centres[index][1] - last[-1]) @ (last[-1] - last[-2]) > 0
            ]
            if not onward:
                break
            walk.append(rng.choice(onward))
        return dotted(np.concatenate([self._centres[index] for index in walk]), 0.5)


site_routes = cache(SiteRoutes)


def site_layout(rng: np.random.Generator, file: Path, length: float) -> tuple[Layout, Array]:
    """With the pose of the layout's frame in the map's."""
    routes = site_routes(file)
    path = routes.random(rng, length)
    roads = routes.site.around(path, _REACH_M, filled=True)
    x, y, z = path.mean(axis=0)
    pose = planar_pose(x, y, np.angle(complex(*(path[-1] - path[0])[:2])))
    pose[2, 3] = z

    def local(lines: list[Array]) -> list[Array]:
        return [transform_points(invert(pose), line[:, :2])[:, :2] for line in lines]

    dividers = roads.lines[Label.DIVIDER]
    markings = [_painted(rng, roads, line, known) for line, known in zip(dividers, roads.markings, strict=True)]
    surface, crossings = moved(roads.surface, invert(pose)), local(roads.lines[Label.CROSSING])
    layout = Layout(surface, local(dividers), crossings, local([path])[0], _keeps_left(roads), markings)
    return replace(completed(rng, layout), stop_lines=local(roads.stop_lines)), pose


def _place(point: Array) -> tuple[float, ...]:
    return tuple(point.round(2).tolist())


def _painted(rng: np.random.Generator, roads: Roads, line: Array, known: Marking) -> Marking:
    """A line is painted in one way throughout, so one that changes takes that of any of its parts."""
    if known is Marking.UNKNOWN:
        dots = dotted(line, 1)
        known = roads.marked_dividers.marking_along(dots[rng.integers(len(dots) - 1) :][:2], np.eye(4))
    return Marking.SOLID if known is Marking.UNKNOWN else known


def _keeps_left(roads: Roads) -> bool:
    """Whether the nearest oncoming traffic is mostly on the right."""
    centres = [as_complex(lane.centre[:, :2]) for lane in roads.lanes if lane.one_way and not lane.is_margin]
    if not centres:
        return False
    places, headings = np.concatenate(centres), np.exp(1j * np.angle(np.concatenate([*map(np.gradient, centres)])))
    some = slice(None, None, 1 + len(places) // 200)
    offsets, opposed = (
        (places - places[some, None]) / headings[some, None],
        (headings / headings[some, None]).real < -0.9,
    )
    return bool((np.sign(offsets.imag) * (opposed & (abs(offsets.real) < 1) & (abs(offsets.imag) < 20))).sum() < 0)
