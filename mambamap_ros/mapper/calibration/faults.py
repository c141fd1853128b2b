"""Two faults that no calibration mends: a pose that has stalled, and cameras whose topics are swapped."""

from collections.abc import Sequence

import numpy as np

from mambamap_ros.geometry.camera import Camera
from mambamap_ros.geometry.poses import Array, metres_apart
from mambamap_ros.mapper.calibration.flow import Flow, Pair, search_motion

LEAST_MATCHES = 6
LEAST_EXPLAINED = 0.17
"""Of the matches that moved. At speed most are false, but a wrong motion explains only a few in a hundred."""
_STALLED_PAIRS = 1.5  # A pair that shows no driving takes away half of one that does.
_RETURNED_M = 0.2
_LEAST_MOVED = 0.35  # Of most cameras' matches. Traffic moves few, and drops on a lens keep some still.
_SOME_METRES = 2.0  # Little but its sign matters.

_DOUBTFUL = 0.5  # The share of a camera's moving matches below which other mountings are tried.
_SWAP_LEAD, _SWAP_RATIO = 10, 3
_SWAP_TURN = np.cos(np.radians(25))
_FADING = 0.75


class StallWatch:
    def __init__(self) -> None:
        self._count = 0.0
        self._pose = np.eye(4)

    @property
    def is_suspected(self) -> bool:
        return 0 < self._count < _STALLED_PAIRS

    def is_stalled(self, pose: Array) -> bool:
        """It stays so until the pose moves."""
        if metres_apart(self._pose, pose) > _RETURNED_M:
            self._count = 0
        return self._count >= _STALLED_PAIRS

    def add(self, pairs: Sequence[Pair], cameras: Sequence[Camera], pose: Array) -> None:
        """Takes the pairs of a time in which the pose stood still."""
        self._count, self._pose = max(0, self._count + (1 if _show_driving(pairs, cameras) else -0.5)), pose


def _show_driving(pairs: Sequence[Pair], cameras: Sequence[Camera]) -> bool:
    telling = [pair for pair in pairs if len(pair.start) >= LEAST_MATCHES]
    if 2 * sum(pair.moved.mean() > _LEAST_MOVED for pair in telling) <= len(telling):
        return False
    flow = Flow.of(pairs, cameras)
    support = max(flow.fitting(search_motion(flow, metres)).sum() for metres in (_SOME_METRES, -_SOME_METRES))
    return bool(support >= max(LEAST_MATCHES, LEAST_EXPLAINED * flow.moved.sum()))


class SwapWatch:
    """Counts the matches that only another camera's mounting explains, against those that only their own does."""

    def __init__(self) -> None:
        self.swapped: dict[str, str] = {}
        """For each such camera, the one whose view it shows."""
        self._votes: dict[tuple[str, str], Array] = {}
        self._own_matches: dict[str, float] = {}

    @property
    def is_suspected(self) -> bool:
        return any(name not in self.swapped and _leads(votes, 0.5) for (name, _), votes in self._votes.items())

    def causes(self) -> dict[str, str]:
        return {
            name: f"its images move as those of camera {other} should; check that the two topics are not swapped"
            for name, other in self.swapped.items()
        }

    def add(self, pairs: Sequence[Pair], cameras: Sequence[Camera], flow: Flow, steps: Array) -> None:
        self._votes = {key: votes * _FADING for key, votes in self._votes.items() if votes.max() > 1}
        fitting = flow.fitting(steps)
        for index, (pair, camera) in enumerate(zip(pairs, cameras, strict=True)):
            own = fitting[flow.moved & (flow.owner == index)]
            self._own_matches[camera.name] = _FADING * self._own_matches.get(camera.name, 0) + own.sum()
            doubted = own.sum() < _DOUBTFUL * len(own) or any(name == camera.name for name, _ in self._votes)
            axis = camera.vehicle_from_camera[:3, 2]
            others = [other for other in cameras if other.vehicle_from_camera[:3, 2] @ axis < _SWAP_TURN]
            if not (doubted and others and len(own)):
                continue
            tried = Flow.of([pair] * len(others), others)
            theirs = tried.fitting(steps[[index] * len(others)])[tried.moved].reshape(len(others), -1)
            for other, votes in zip(others, np.stack([theirs & ~own, own & ~theirs], 1).sum(axis=2), strict=True):
                key = camera.name, other.name
                if key in self._votes or votes[0] > votes[1]:
                    self._votes[key] = self._votes.get(key, 0) + votes
        self._judge()

    def _judge(self) -> None:
        # It takes evidence to end a swap too, or a featureless stretch would.
        lead = {key: votes[0] - votes[1] for key, votes in self._votes.items()}
        self.swapped = {name: other for name, other in self.swapped.items() if lead.get((name, other), 0) > -_SWAP_LEAD}
        for name, other in sorted(lead, key=lambda key: -lead[key] - lead.get(key[::-1], 0)):
            one_way, back = self._votes[name, other], self._votes.get((other, name), np.zeros(2))
            if name in self.swapped or other in self.swapped.values():
                continue
            if other not in self.swapped and _leads(one_way + back, 2) and _leads(back, 0.3) and _leads(one_way, 0.3):
                self.swapped |= {name: other, other: name}
            # A row of like windows can seem to move backwards. So the other camera must be in doubt too.
            elif _leads(one_way, 4) and self._own_matches.get(other, 0) < _SWAP_LEAD:
                self.swapped[name] = other


def _leads(votes: Array, strength: float) -> bool:
    return bool(votes[0] >= strength * _SWAP_LEAD and votes[0] >= _SWAP_RATIO * votes[1])
