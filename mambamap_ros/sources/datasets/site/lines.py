"""A map's many short ways as the whole lines that a camera sees."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from scipy.spatial import KDTree

from mambamap_ros.geometry.polylines import arc_lengths, as_complex, interpolated
from mambamap_ros.geometry.poses import Array

_JOINT_M = 0.1
_DOUBLE_LINE_M = 0.6
_HEADING_OVER_M = 1.0


def runs(keep: np.ndarray) -> Iterator[slice]:
    """Each unbroken run of true values."""
    edges = np.flatnonzero(np.diff(keep, prepend=False, append=False)).tolist()
    return map(slice, edges[::2], edges[1::2])


def runs_against(line: Array, other: Array) -> bool:
    gaps = np.linalg.norm(line[[0, -1, 0, -1], :2] - other[[0, -1, -1, 0], :2], axis=1)
    return bool(gaps[:2].sum() > gaps[2:].sum())


def chained(lines: Sequence[Array], sharpest_deg: float) -> list[Array]:
    """Joins lines whose ends meet, the straightest pair first. End 2 i is the start of line i, and 2 i + 1 its end."""
    if not lines:
        return []
    ends = np.concatenate([line[[0, -1]] for line in lines])
    inner = np.concatenate([_just_inside(line) for line in lines])
    outwards = np.angle(as_complex(ends - inner))
    pairs = KDTree(ends).query_pairs(_JOINT_M, output_type="ndarray")
    turns = np.degrees(abs((outwards[pairs[:, 0]] - outwards[pairs[:, 1]]) % (2 * np.pi) - np.pi))
    partner: dict[int, int] = {}
    for turn, (one, other) in sorted(zip(turns.tolist(), pairs.tolist(), strict=True)):
        if turn <= sharpest_deg and one not in partner and other not in partner:
            partner[one], partner[other] = other, one

    chains, used = [], set()
    for first in sorted(range(len(ends)), key=partner.__contains__):  # Loose ends first. What is left is rings.
        pieces, end = [], first
        while end >= 0 and end // 2 not in used:
            used.add(end // 2)
            pieces.append(lines[end // 2][:: -1 if end % 2 else 1])
            end = partner.get(end ^ 1, -1)
        if pieces:
            last = pieces[0][:1] if end == first else pieces[-1][-1:]
            chains.append(np.concatenate([*(piece[:-1] for piece in pieces), last]))
    return chains


def _just_inside(line: Array) -> Array:
    along = arc_lengths(line)
    return interpolated(np.array([_HEADING_OVER_M, along[-1] - _HEADING_OVER_M]), along, line)


def single(lines: Sequence[Array]) -> list[Array]:
    """Without those that lie along longer ones: the halves of a double line, or two lanes' copies of one line."""
    shapes = np.array([shapely.LineString(line) for line in lines], object)
    index, kept = shapely.STRtree(shapes), np.zeros(len(lines), bool)
    for row in np.argsort(-shapely.length(shapes), kind="stable"):
        near = index.query(shapes[row], "dwithin", _DOUBLE_LINE_M)
        bands = shapely.buffer(shapes[near[kept[near]]], _DOUBLE_LINE_M, cap_style="flat")
        kept[row] = (
            shapes[row].difference(shapely.union_all(bands) if len(bands) else shapely.Point()).length
            > 0.2 * shapes[row].length
        )
    return [line for line, keep in zip(lines, kept, strict=True) if keep]
