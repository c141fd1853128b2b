"""The network cut into lanelets. Lanes side by side are cut at the same places, so that they share whole bounds."""

import math
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from mambamap_ros.data.lanes import SideKind
from mambamap_ros.export.global_map.lanes.network import Network, Point, Section
from mambamap_ros.mapper.lanes.lines import KINDS, VIRTUAL

_SHORTEST, _USUAL = 4, 30
"""In sections."""
_DRIVEN_SHARE = 0.1
_LONGEST_STEP_M = 2.5
"""A longer one leads from one lane to another, and follows no line."""


class Bound(NamedTuple):
    points: tuple[Point, ...]
    kind: SideKind


class Lanelet(NamedTuple):
    left: Bound
    right: Bound
    one_way: bool
    """Whether it was driven, and only this way."""


def lanelets_of(network: Network) -> list[Lanelet]:
    """One begins on the very points on which the one before it ends."""
    stretches = network.stretches()
    lanes = [[network.sections[node] for node in stretch] for stretch in stretches]
    cuts = _Cuts(lanes)
    for lane in lanes:
        cuts.add(lane[0])
        cuts.add(lane[-1])
    for lane in lanes:
        sides = [cuts.describe(section) for section in lane]
        for index in range(1, len(lane)):
            lasting = sides[index - 1] not in sides[index : index + _SHORTEST]
            if lasting and not cuts.any_in(lane[max(0, index - _SHORTEST + 1) : index + _SHORTEST]):
                cuts.add(lane[index])
    for lane in lanes:
        for first, last in cuts.spans(lane):
            pieces = round((last - first) / _USUAL)
            for piece in range(1, pieces):
                cuts.add(lane[first + (last - first) * piece // pieces])

    lanelets = []
    for stretch, lane in zip(stretches, lanes, strict=True):
        forwards, backwards = network.share_driven(stretch), network.share_driven([node ^ 1 for node in stretch])
        for first, last in cuts.spans(lane):
            _, _, left, right, left_kinds, right_kinds = zip(*lane[first : last + 1], strict=True)
            one_way = backwards < _DRIVEN_SHARE * forwards
            lanelets.append(
                Lanelet(Bound(left, _kind(left, left_kinds)), Bound(right, _kind(right, right_kinds)), one_way)
            )
    return lanelets


def _kind(points: tuple[Point, ...], kinds: tuple[int, ...]) -> SideKind:
    """That of most of its length, unless a line that forbids more is there for longer than a cut can be off."""
    lengths: defaultdict[int, float] = defaultdict(float)
    for ends, both in zip(pairwise(points), pairwise(kinds), strict=True):
        metres = math.dist(*ends)
        lengths[max(both) if metres < _LONGEST_STEP_M else VIRTUAL] += metres
    commonest = max(lengths, key=lambda kind: (lengths[kind], kind))
    if commonest == VIRTUAL:
        return SideKind.VIRTUAL
    return KINDS[max(kind for kind in lengths if kind == commonest or (kind != VIRTUAL and lengths[kind] > _SHORTEST))]


class _Cuts:
    def __init__(self, lanes: list[list[Section]]) -> None:
        self._points: set[Point] = set()
        self._across: defaultdict[Point, set[Point]] = defaultdict(set)
        for section in (section for lane in lanes for section in lane):
            self._across[section.left].add(section.right)
            self._across[section.right].add(section.left)

    def add(self, section: Section) -> None:
        """Across the whole road."""
        waiting = [section.left]
        while waiting:
            if (point := waiting.pop()) not in self._points:
                self._points.add(point)
                waiting += self._across[point]

    def any_in(self, sections: list[Section]) -> bool:
        return any(section.left in self._points for section in sections)

    def spans(self, lane: list[Section]) -> list[tuple[int, int]]:
        return list(pairwise(index for index, section in enumerate(lane) if section.left in self._points))

    def describe(self, section: Section) -> tuple[int, ...]:
        """The kinds of its sides, and how many lanes share each."""
        return section.left_kind, section.right_kind, len(self._across[section.left]), len(self._across[section.right])
