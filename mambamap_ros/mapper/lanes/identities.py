"""Lasting ids for lanes and stop lines, by where they lie."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mambamap_ros.geometry.polylines import Points

_LONGEST_UNSEEN_S = 2.0


class _Known(NamedTuple):
    id: int
    points: Points
    unseen_s: float


class Identities:
    """For lines whose points are about `spacing` apart. Two are the same if their points are not much further apart."""

    def __init__(self, spacing: float) -> None:
        self._reach, self._next_id = 0.8 * spacing, 0
        self._known: list[_Known] = []

    def reset(self) -> None:
        """Forget all lines. Their ids are never used again."""
        self._known = []

    def move(self, turn: complex, shift: complex, seconds: float) -> None:
        self._known = [
            _Known(known.id, known.points * turn + shift, known.unseen_s + seconds)
            for known in self._known
            if known.unseen_s < _LONGEST_UNSEEN_S
        ]

    def assign(self, lines: Sequence[Points]) -> list[int]:
        """Those that share the most points come first, and points near the vehicle count more."""
        ids: dict[int, int] = {}
        known, replaced = self._known, set()
        if lines and known:
            now, then = np.concatenate(lines), np.concatenate([each.points for each in known])
            rows, columns = (abs(now.astype(np.complex64)[:, None] - then.astype(np.complex64)) < self._reach).nonzero()
            new = np.arange(len(lines)).repeat([len(line) for line in lines])[rows]
            old = np.arange(len(known)).repeat([len(each.points) for each in known])[columns]
            shared = np.bincount(new * len(known) + old, 1 / (5 + abs(now[rows])))
            for pair in np.argsort(-shared)[: np.count_nonzero(shared)].tolist():
                line, earlier = divmod(pair, len(known))
                if line not in ids and earlier not in replaced:
                    ids[line] = known[earlier].id
                    replaced.add(earlier)
        for line in range(len(lines)):
            if line not in ids:
                ids[line], self._next_id = self._next_id, self._next_id + 1
        self._known = [_Known(ids[index], line, 0.0) for index, line in enumerate(lines)]
        self._known += [each for index, each in enumerate(known) if index not in replaced]
        return [ids[line] for line in range(len(lines))]
