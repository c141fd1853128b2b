"""Lanes as cross-sections a metre apart that follow one another. A lane that is found again is there only once."""

from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mambamap_ros.geometry.polylines import as_pairs
from mambamap_ros.mapper.lanes.strips import Road, Strip

_JOIN_M, _LEAVE_M, _UNSURE_M = 0.8, 1.3, 1.8
_PARALLEL_COSINE = 0.9
_JUMP_M = 0.6
_JUST_ADDED, _TAPER = 10, 5
_MERGING_STATIONS = 6
_SHORTEST_BRANCH = 8

Point = tuple[float, float, float]


class Section(NamedTuple):
    centre: complex
    forward: complex
    left: Point
    right: Point
    left_kind: int
    right_kind: int

    def turned(self) -> "Section":
        return Section(self.centre, -self.forward, self.right, self.left, self.right_kind, self.left_kind)


class Network:
    """A node is a section and a way through it. Node `n ^ 1` is node `n` the other way."""

    def __init__(self) -> None:
        self.sections: list[Section] = []
        self.driven: set[int] = set()
        self._following: list[list[int]] = []
        self._cells: defaultdict[tuple[float, float], list[int]] = defaultdict(list)

    def add(self, road: Road, driven: Strip | None) -> None:
        """Station by station, so that lanes side by side are of the same pass, and share the points between them."""
        sections = {strip: _sections(road, strip) for strip in road.strips}
        nodes: dict[Strip, list[int]] = {strip: [] for strip in road.strips}
        walks = {strip: self._walk(sections[strip], strip is driven) for strip in road.strips}
        for station in range(len(road.cuts)):
            for strip in road.strips_at(station):
                nodes[strip].append(next(walks[strip]))
        for strip, own in nodes.items():
            for other, end, way in ((strip.comes_from, 0, -1), (strip.runs_into, len(own) - 1, 1)):
                if other:
                    index = strip.first + end + way * _MERGING_STATIONS - other.first
                    joint = nodes[other][min(max(index, 0), len(nodes[other]) - 1)]
                    before, after = (own[end], joint)[::way]
                    self._link(before, after, within=2 * _MERGING_STATIONS)

    def stretches(self) -> list[list[int]]:
        """From junction to junction, each once: the way that it was driven, if it was."""
        for stretch in self._stretches():
            if len(stretch) < _SHORTEST_BRANCH and self._is_scrap(stretch):
                for node, following in pairwise(stretch):
                    self._following[node].remove(following)
                    self._following[following ^ 1].remove(node ^ 1)
        turned = ((stretch, [node ^ 1 for node in stretch[::-1]]) for stretch in self._stretches())
        return [max(both, key=lambda way: (self.share_driven(way), way[1] % 2 == 0)) for both in turned]

    def share_driven(self, nodes: list[int]) -> float:
        """Of those that are no junction, which a lane shares with others."""
        own = nodes[1:-1] or nodes
        return len(self.driven.intersection(own)) / len(own)

    def _walk(self, sections: list[Section], is_driven: bool) -> Iterator[int]:
        """Leaves and joins known lanes over a few metres, where it would otherwise jump sideways."""
        passed: deque[int] = deque(maxlen=_TAPER)
        added: deque[int | None] = deque(maxlen=_JUST_ADDED)
        on_known, waited = False, 0
        for section in sections:
            known = self._nearest(section, _UNSURE_M if not is_driven else _LEAVE_M if on_known else _JOIN_M, added)
            here = self._add(section) if known is None else known
            last = passed[-1] if passed else here
            jumps = abs(((self.sections[here].centre - self.sections[last].centre) / section.forward).imag) > _JUMP_M
            if jumps and known is not None and not on_known and waited < _TAPER - 1:
                waited += 1
            elif self._link(passed[0] if jumps and on_known else last, here, 3, only_ahead=known is not None):
                if jumps or on_known != (known is not None):
                    passed.clear()
                passed.append(here)
                on_known, waited = known is not None, 0
                added.append(None if on_known else here)
            else:
                passed.append(last)
            if is_driven:
                self.driven.add(passed[-1])
            yield passed[-1]

    def _link(self, node: int, following: int, within: int, only_ahead: bool = True) -> bool:
        """Whether the one now leads to the other."""
        if self._leads_to(node, following, within):
            return True
        before, after = self.sections[node], self.sections[following]
        if only_ahead and ((after.centre - before.centre) / before.forward).real < 0.3:
            return False
        self._following[node].append(following)
        self._following[following ^ 1].append(node ^ 1)
        return True

    def _leads_to(self, start: int, end: int, steps: int) -> bool:
        return start == end or (steps > 0 and any(self._leads_to(n, end, steps - 1) for n in self._following[start]))

    def _add(self, section: Section) -> int:
        node = len(self.sections)
        self._cells[section.centre.real // (2 * _UNSURE_M), section.centre.imag // (2 * _UNSURE_M)].append(node)
        self.sections += section, section.turned()
        self._following += [], []
        return node

    def _nearest(self, section: Section, limit: float, excluded: deque[int | None]) -> int | None:
        """A lane that was not driven is less sure of its place, and so matches from further off."""
        x, y = section.centre.real / (2 * _UNSURE_M) - 0.5, section.centre.imag / (2 * _UNSURE_M) - 0.5
        nearest, least = None, _UNSURE_M
        for cell in ((x // 1 + dx, y // 1 + dy) for dx in (0, 1) for dy in (0, 1)):
            for node in self._cells.get(cell, ()):
                known = self.sections[node]
                if (distance := abs(known.centre - section.centre)) >= least or node in excluded:
                    continue
                distance = abs(complex(distance, 0.3 * (known.left[2] - section.left[2])))  # Heights drift more.
                cosine, is_driven = (known.forward / section.forward).real, not self.driven.isdisjoint((node, node + 1))
                if abs(cosine) > _PARALLEL_COSINE and distance < min(
                    least, limit if is_driven else max(limit, _LEAVE_M)
                ):
                    nearest, least = node + (cosine < 0), distance
        return nearest

    def _stretches(self) -> list[list[int]]:
        following, taken, stretches = self._following, set(), []
        nodes = range(len(following))
        junctions = {node for node in nodes if (len(following[node]), len(following[node ^ 1])) != (1, 1)}
        for start in (*sorted(junctions), *nodes):  # A ring by itself has no junction.
            for second in following[start]:
                if (start, second) not in taken:
                    stretch = [start, second]
                    while stretch[-1] not in junctions and stretch[-1] != start:
                        stretch += following[stretch[-1]]
                    for node, onward in pairwise(stretch):
                        taken.update([(node, onward), (onward ^ 1, node ^ 1)])
                    stretches.append(stretch)
        return stretches

    def _is_scrap(self, stretch: list[int]) -> bool:
        """Whether it was not driven, and no lane needs it to go on."""
        was_driven = any(node in self.driven or node ^ 1 in self.driven for node in stretch[1:-1])
        needed = [len(self._following[end]) == 1 and self._following[end ^ 1] for end in (stretch[0], stretch[-1] ^ 1)]
        return not (was_driven or any(needed) or (len(stretch) == 2 and self.driven.issuperset(stretch)))


def _sections(road: Road, strip: Strip) -> list[Section]:
    guide, stations = road.guide, strip.stations
    assert guide.heights is not None
    sides = []
    for bound in (strip.left, strip.right):
        offsets = np.clip([hit[0] for hit in bound], -road.reach[0, stations], road.reach[1, stations])
        points = np.column_stack([as_pairs(guide.place(stations, offsets)), guide.heights[stations]])
        sides.append(list(map(tuple, points.round(4).tolist())))
    forwards = np.exp(1j * np.angle(np.gradient(strip.centre))).tolist()
    kinds = ([hit[2] for hit in bound] for bound in (strip.left, strip.right))
    return list(map(Section, strip.centre.tolist(), forwards, *sides, *kinds))
