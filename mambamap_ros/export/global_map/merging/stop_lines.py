"""Stop lines: each is the mean of its sightings, with votes as a bead has them."""

from collections.abc import Sequence

import numpy as np

from mambamap_ros.data.lanes import StopLine
from mambamap_ros.export.global_map.merging.tiles import Tiles
from mambamap_ros.export.global_map.merging.view import (
    FORGOTTEN_SUPPORT,
    LEAST_SIGHTINGS,
    LEAST_SUPPORT,
    View,
    attention_so_far,
    count_view,
)

STOP_LINE = np.dtype(
    [
        ("key", "i8"),
        ("position", "f8", 3),
        ("half", "c16"),  # From its middle to one end.
        ("viewed", "f8"),
        ("seen", "f8"),
        ("scored", "f8"),
        ("precision", "f8"),
        ("sightings", "i8"),
    ]
)
_LONGEST_M = 30.0
_BESIDE_M, _PARALLEL_COSINE = 1.8, 0.85


def add_stop_lines(tiles: Tiles, lines: Sequence[StopLine], view: View, earlier: Sequence[View]) -> None:
    radius = view.reach + _LONGEST_M
    known = tiles.around(view.position, radius)
    if not (len(known) or lines):
        return
    sightings = {}
    for line in sorted(lines, key=lambda line: line.score):
        ends = view.to_world(line.points[[0, -1]])
        middle, half = ends.mean(axis=0), complex(*(ends[1] - ends[0])[:2]) / 2
        if not (line.score > 0 and 0 < abs(half) < _LONGEST_M and view.inside(line.points.mean(axis=0)[None])[0]):
            continue
        if (row := _same_as(known, middle, half, view)) is None:
            new, row = tiles.new(1), len(known)
            new["position"], new["half"], new["viewed"] = middle, half, attention_so_far(earlier, middle[None])
            known = np.concatenate([known, new])
        sightings[row] = middle, half, line.score

    seen = np.isin(np.arange(len(known)), list(sightings))
    in_view = view.on_level(known["position"]) & view.inside(view.to_vehicle(known["position"]))
    attention = view.attention(known["position"]) * (in_view | seen)
    count_view(known, view, attention)
    for row, (middle, half, score) in sightings.items():
        record, weight = known[row], attention[row] ** 2 * score  # From afar a line across the road is ill placed.
        record["precision"] += weight
        gain = weight / record["precision"]
        record["position"] += gain * (middle - record["position"])
        record["half"] += gain * (half * np.sign((half / record["half"]).real) - record["half"])
        record["seen"] += attention[row]
        record["scored"] += attention[row] * score
        record["sightings"] += 1
    tiles.replace(view.position, radius, known[seen | (known["seen"] >= FORGOTTEN_SUPPORT * known["viewed"])])


def _same_as(known: np.ndarray, middle: np.ndarray, half: complex, view: View) -> int | None:
    along = half / abs(half)
    offsets = (known["position"] - middle) @ np.array([1, 1j, 0]) / along
    parallel = abs((known["half"] / along).real) > _PARALLEL_COSINE * abs(known["half"])
    overlaps = abs(offsets.real) < np.maximum(abs(half), abs(known["half"]))
    rows = np.flatnonzero(parallel & overlaps & (abs(offsets.imag) < _BESIDE_M) & view.on_level(known["position"]))
    return int(rows[known["seen"][rows].argmax()]) if len(rows) else None


def stop_lines_of(records: np.ndarray) -> list[StopLine]:
    """Their points have a height too."""
    confirmed = (records["sightings"] >= LEAST_SIGHTINGS) & (records["seen"] >= LEAST_SUPPORT * records["viewed"])
    return [
        StopLine(
            int(each["key"]),
            min(1.0, float(each["scored"] / each["viewed"])),
            each["position"] + np.outer([-1, 1], [each["half"].real, each["half"].imag, 0]),
        )
        for each in records[confirmed]
    ]
