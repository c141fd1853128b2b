"""What a dense output adds to the lines: which dividers are dashed, the stop lines, and the road's area."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from scipy.special import expit, logit

from mambamap_ros.data.lanes import StopLine
from mambamap_ros.data.local_map import Label, LocalMap, MapElement, Marking
from mambamap_ros.geometry.polylines import MapRange
from mambamap_ros.geometry.poses import Array
from mambamap_ros.model.dense.dense_head import DenseMaps
from mambamap_ros.model.dense.tracing import ridges, spans

# A solid line that is taken for dashed invites a lane change, so dashed needs far more.
_SURELY_DASHED, _LIKELY_SOLID = logit(0.8), logit(0.5)
_ALONG_POINTS = 9
_STOP_LINE_LEVEL = 0.2
_SHORTEST_STOP_LINE_M = 1.8
_MARKINGS = (Marking.SOLID, Marking.UNKNOWN, Marking.DASHED)


def with_dense_output(local_map: LocalMap, dense: Array) -> LocalMap:
    """`dense` is [H, W, 18]."""
    maps = DenseMaps.of(dense)
    stop_lines = _stop_lines(maps.stop_line, local_map.map_range)
    return replace(
        local_map,
        elements=_marked(local_map.elements, maps, local_map.map_range),
        stop_lines=[line for line in stop_lines if local_map.looked_at(line.points).all()],
        road=(100 * expit(maps.road) + 0.5).astype(np.uint8),
    )


def _marked(elements: list[MapElement], maps: DenseMaps, map_range: MapRange) -> list[MapElement]:
    rows = [row for row, element in enumerate(elements) if element.label is Label.DIVIDER]
    if not rows:
        return elements
    points, size = np.array([elements[row].points for row in rows]), maps.dashed.shape[::-1]
    cells = ((points / map_range * (1, -1) + 0.5) * size - 0.5).astype(np.float32)
    # Away from a divider the output says nothing, and so counts for little.
    weights = expit(maps.divider[..., 0])
    read = cv2.remap(
        np.dstack([weights * maps.dashed, weights]), cells, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    summed = cv2.blur(read, (_ALONG_POINTS, 1))
    logits = summed[..., 0] / (summed[..., 1] + 0.02)
    levels = 1 + (logits > _SURELY_DASHED) - 1 * (logits < _LIKELY_SOLID - 0.05)
    marked = list(elements)
    for row, along in zip(rows, levels.tolist(), strict=True):
        marked[row] = elements[row].marked([_MARKINGS[level] for level in along])
    return marked


def _stop_lines(field: Array, map_range: MapRange) -> Iterator[StopLine]:
    if not field[..., 0].max() > logit(1.5 * _STOP_LINE_LEVEL):
        return
    for ridge in ridges(field, _STOP_LINE_LEVEL, map_range):
        for span in spans(ridge, _STOP_LINE_LEVEL):
            if np.linalg.norm(span[-1] - span[0]) > _SHORTEST_STOP_LINE_M:
                yield StopLine(0, float(ridge[:, 2].max()), span[[0, -1]])
