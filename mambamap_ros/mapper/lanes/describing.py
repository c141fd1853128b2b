"""A strip as a `Lane`: its sides in stretches, its neighbours, and what lies across it."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from mambamap_ros.data.lanes import Crossed, Direction, Lane, Side, StopLine
from mambamap_ros.data.local_map import Label, MapElement
from mambamap_ros.geometry.polylines import as_complex, as_pairs, distance_along
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.lanes.cuts import NO_SEGMENT, Hit
from mambamap_ros.mapper.lanes.lines import KERB, KINDS, Lines, meetings
from mambamap_ros.mapper.lanes.strips import Road, Strip

_BEYOND_M = 0.7
_PAST_THE_END_M = 4.0
"""A lane's lines often end a little before its stop line or crossing."""


class Describer:
    """For the lanes of one frame."""

    def __init__(
        self, lines: Lines, elements: Sequence[MapElement], stop_lines: Sequence[StopLine], ids: Mapping[Strip, int]
    ) -> None:
        self._ids = ids
        names = [line.id if line in elements else None for line in lines.elements]
        self._elements = [names[owner] for owner in lines.owners.tolist()]
        self._across: list[StopLine | MapElement] = [
            *stop_lines,
            *(each for each in elements if each.label is Label.CROSSING),
        ]
        points = as_complex(np.concatenate([np.empty((0, 2)), *(each.points for each in self._across)]))
        owners = np.arange(len(self._across)).repeat([len(each.points) for each in self._across])
        first = ((owners[1:] == owners[:-1]) & (points[1:] != points[:-1])).nonzero()[0]
        self._starts, self._steps, self._owners = points[first], points[first + 1] - points[first], owners[first]

    def lane(self, road: Road, strip: Strip, ego: bool, confidence: float, direction: Direction) -> Lane:
        centre = as_pairs(strip.centre)
        along = np.append(0, abs(strip.centre[1:] - strip.centre[:-1]).cumsum()) - distance_along(centre, np.zeros(2))
        fences = np.concatenate([along[:1], (along[1:] + along[:-1]) / 2, along[-1:]]).round(3).tolist()
        onwards = [strip.runs_into, *(other for other in road.strips if other.comes_from is strip)]
        return Lane(
            self._ids[strip],
            ego,
            centre,
            2
            * np.minimum(
                [hit[0] for hit in strip.left] - strip.offsets, strip.offsets - [hit[0] for hit in strip.right]
            ),
            confidence,
            direction,
            self._sides(road, strip, strip.left, _BEYOND_M, fences),
            self._sides(road, strip, strip.right, -_BEYOND_M, fences),
            [self._ids[other] for other in onwards if other],
            *self._crossed(strip, along),
        )

    def _sides(self, road: Road, strip: Strip, bound: list[Hit], beyond: float, fences: list[float]) -> list[Side]:
        stations = [
            (
                kind,
                None if segment == NO_SEGMENT else self._elements[segment],
                None if kind == KERB else road.strip_at(station, offset + beyond),
            )
            for station, (offset, _, kind, segment, _) in enumerate(bound, strip.first)
        ]
        sides, first = [], 0
        for (kind, element, neighbour), run in groupby(stations):
            last = first + len(list(run))
            beside = self._ids[neighbour] if neighbour else None
            sides.append(Side(fences[first], fences[last], KINDS[kind], element, beside))
            first = last
        return sides

    def _crossed(self, strip: Strip, along: Array) -> tuple[list[Crossed], list[Crossed]]:
        """Stop lines, and crossings."""
        if not self._across:
            return [], []
        centre = strip.centre
        tips = [end + (end - inner) * _PAST_THE_END_M / abs(end - inner) for end, inner in (centre[:2], centre[:-3:-1])]
        places, segments = meetings(np.concatenate([tips[:1], centre, tips[1:]]), self._starts, self._steps)
        along = np.concatenate([along[:1] - _PAST_THE_END_M, along, along[-1:] + _PAST_THE_END_M])
        found: dict[int, list[float]] = {}
        distances = np.interp(places, np.arange(len(along)), along).round(3)
        for owner, distance in zip(self._owners[segments].tolist(), distances.tolist(), strict=True):
            found.setdefault(owner, []).append(distance)
        stop_lines: list[Crossed] = []
        crossings: list[Crossed] = []
        for owner, met in found.items():
            across = self._across[owner]
            (stop_lines if isinstance(across, StopLine) else crossings).append(Crossed(across.id, met[0], met[-1]))
        return stop_lines, crossings
