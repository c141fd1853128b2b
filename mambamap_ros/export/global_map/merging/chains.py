"""Lines from beads: those with enough support, strung along the links that won their votes."""

from bisect import bisect
from collections.abc import Iterator

import cv2
import numpy as np
import shapely
from scipy.spatial import cKDTree

from mambamap_ros.data.local_map import Label, Marking
from mambamap_ros.export.global_map.merging.view import LEAST_SIGHTINGS, LEAST_SUPPORT, GlobalElement
from mambamap_ros.geometry.polylines import arc_lengths
from mambamap_ros.geometry.poses import Array

_FREE = -1
_LONGEST_LINK_M = 3.0
_MEND_M = 3.5
_SURE_STOP = 0.8
_SHORTEST_M = 1.5
_SCRAP_BEADS, _SCRAP_SUPPORT = 20, 0.65  # False lines overlap by chance for a few metres, so short ones need more.
_SIMPLIFY_M = 0.03
_PAINT_BEADS = 5
_MARKINGS = (Marking.UNKNOWN, Marking.SOLID, Marking.DASHED)


def lines_of(beads: np.ndarray) -> list[GlobalElement]:
    beads = beads[beads["seen"] >= LEAST_SUPPORT * beads["viewed"]]
    if not len(beads):
        return []
    beads = beads[np.argsort(beads["key"])]
    partners = _linked(beads)
    _mend(beads, partners)
    return [line for ports, closed in _walks(partners) for line in _simple_lines(beads, ports, closed)]


def _simple_lines(beads: np.ndarray, ports: np.ndarray, closed: bool) -> Iterator[GlobalElement]:
    """A chain is cut before each place where it would cross itself, as the kerb of a looping ramp does from above."""

    def first(count: int) -> GlobalElement | None:
        return _line(beads[ports[:count] // 2], ports[:count] % 2, closed and count == len(ports))

    while len(ports):
        count = len(ports)
        if _crosses_itself(line := first(count)):
            count = 1 + bisect(range(2, count), False, key=lambda count: _crosses_itself(first(count)))
            line = first(count)
        if line:
            yield line
        ports, closed = ports[count:], False


def _crosses_itself(line: GlobalElement | None) -> bool:
    return line is not None and not shapely.LineString(line.points).is_simple


def _linked(beads: np.ndarray) -> list[int]:
    """For each port, numbered 2 * row + side, the port that it is joined to."""
    links = beads["link"].ravel()
    rows = np.searchsorted(beads["key"], links // 2).clip(max=len(beads) - 1)
    ports, targets = np.arange(len(links)), 2 * rows + links % 2
    lengths = np.linalg.norm(beads["position"][rows, :2] - beads["position"][ports // 2, :2], axis=1)
    usable = (beads["key"][rows] == links // 2) & (lengths < _LONGEST_LINK_M) & (rows != ports // 2)
    mutual = usable & usable[targets] & (targets[targets] == ports)
    partners: list[int] = np.where(mutual, targets, _FREE).tolist()
    rest = np.flatnonzero(usable & ~mutual)
    rest = rest[np.argsort(-beads["votes"].ravel()[rest])]
    _join(partners, rest, targets[rest])
    return partners


def _mend(beads: np.ndarray, partners: list[int]) -> None:
    """Joins loose ends that face each other, but not two dividers that were always seen to end there."""
    ports = np.flatnonzero(np.array(partners) == _FREE)
    ends, sides = beads[ports // 2], ports % 2
    outwards = ends["tangent"] * (2 * sides[:, None] - 1)
    stops = ~ends["is_boundary"] & (ends["stops"][np.arange(len(ends)), sides] > _SURE_STOP * ends["seen"])
    one, other = cKDTree(ends["position"]).query_pairs(_MEND_M, output_type="ndarray").T
    gaps = (ends["position"][other] - ends["position"][one])[:, :2]
    lengths = np.linalg.norm(gaps, axis=1)
    facing = np.minimum((gaps * outwards[one]).sum(axis=1), -(gaps * outwards[other]).sum(axis=1)) > 0.5 * lengths
    fit = facing & (ends["is_boundary"][one] == ends["is_boundary"][other]) & ~(stops[one] & stops[other])
    chosen = np.flatnonzero(fit)[np.argsort(lengths[fit])]
    _join(partners, ports[one[chosen]], ports[other[chosen]])


def _join(partners: list[int], ports: np.ndarray, targets: np.ndarray) -> None:
    for port, target in zip(ports.tolist(), targets.tolist(), strict=True):
        if partners[port] == partners[target] == _FREE:
            partners[port], partners[target] = target, port


def _walks(partners: list[int]) -> Iterator[tuple[np.ndarray, bool]]:
    """Each chain as the ports by which its beads are entered, and whether it is a ring."""
    visited = bytearray(len(partners) // 2)
    loose = [port for port, partner in enumerate(partners) if partner == _FREE]
    for port in (*loose, *range(0, len(partners), 2)):
        walk = []
        while port != _FREE and not visited[port // 2]:
            visited[port // 2] = True
            walk.append(port)
            port = partners[port ^ 1]
        if walk:
            yield np.array(walk), port != _FREE


def _line(chain: np.ndarray, entered_by: np.ndarray, closed: bool) -> GlobalElement | None:
    needed = np.interp(len(chain), [0, _SCRAP_BEADS], [_SCRAP_SUPPORT, LEAST_SUPPORT])
    if chain["sightings"].max() < LEAST_SIGHTINGS or chain["seen"].sum() < needed * chain["viewed"].sum():
        return None
    points = np.column_stack([chain["position"], np.sqrt(chain["scored"] / chain["precision"]), _markings(chain)])
    if closed:
        points = np.concatenate([points, points[:1]])
    else:
        first, last = _tip(chain[0], entered_by[0], points[0]), _tip(chain[-1], 1 - entered_by[-1], points[-1])
        points = np.vstack([first, points, last])
    if arc_lengths(points[:, :2])[-1] < _SHORTEST_M:
        return None
    points = points[_corners(points)]
    line = GlobalElement(
        id=int(chain["key"].min()) * 2,
        label=Label.BOUNDARY if chain["is_boundary"][0] else Label.DIVIDER,
        score=min(1.0, float(chain["scored"].sum() / chain["viewed"].sum())),
        points=points[:, :2],
        sigma=points[:, [3, 3]],
        frames_tracked=int(chain["sightings"].max()),
        heights=points[:, 2],
    )
    return line.marked([_MARKINGS[int(index)] for index in points[:, 4].tolist()])


def _markings(chain: np.ndarray) -> np.ndarray:
    """Indices into `_MARKINGS`. Dashed allows a lane change, so it needs a clear lead."""
    solid, dashed, seen = cv2.blur(np.column_stack([chain["paint"], chain["seen"]]), (1, _PAINT_BEADS)).T
    return np.where(dashed > 0.2 * seen + 2 * solid, 2, solid > 0.2 * seen + dashed)


def _tip(bead: np.void, side: int, point: Array) -> Array:
    return np.asarray(point + np.pad(bead["tangent"] * (2 * side - 1) * bead["overhang"][side], (0, 3)))


def _corners(points: Array) -> np.ndarray:
    """The rows that the shape and the markings need, and every tenth for the sake of heights and sigma."""
    numbered = shapely.linestrings(np.column_stack([points[:, :2], np.arange(len(points))]))
    needed = shapely.get_coordinates(shapely.simplify(numbered, _SIMPLIFY_M, preserve_topology=False), include_z=True)
    changes = np.flatnonzero(np.diff(points[:, 4])).tolist()
    others = [*range(0, len(points), 10), len(points) - 1, *changes, *(row + 1 for row in changes)]
    return np.union1d(needed[:, 2].astype(int), others)
