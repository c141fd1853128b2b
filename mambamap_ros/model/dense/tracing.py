"""Lines in a dense prediction, on the host: the outlines of its areas, and walks along its ridges. All in metres."""

import math
from collections.abc import Iterator

import contourpy
import cv2
import numpy as np
from scipy.special import expit, logit

from mambamap_ros.geometry.polylines import MapRange, interpolated
from mambamap_ros.geometry.poses import Array
from mambamap_ros.model.grid import cell_centres

_STEP_M = 0.8
_BLIND_STEPS = 3
_MOST_WALKS = 16
_SHARPEST_TURN_COSINE = 0.5
_EDGE_M = 0.1


def outlines(logits: Array, level: float, map_range: MapRange, closed: bool = False) -> list[Array]:
    """Of the cells [H, W] whose probability is over `level`. With `closed`, they go on along the range's edge."""
    (rows, columns), (length, width) = logits.shape, map_range
    x, y = (np.arange(columns) + 0.5) / columns - 0.5, 0.5 - (np.arange(rows) + 0.5) / rows
    if closed:
        x, y = np.concatenate([[-0.5], x, [0.5]]), np.concatenate([[0.5], y, [-0.5]])
        logits = np.pad(logits, 1, constant_values=logit(level) - 0.01)
    tracer = contourpy.contour_generator(x * length, y * width, logits, line_type="Separate")
    return [np.asarray(line) for line in tracer.lines(logit(level))]


def ridges(field: Array, level: float, map_range: MapRange) -> Iterator[Array]:
    """Lines along which the nearness of a `DenseMaps` line field [H, W, 5] is over `level`, strongest first.

    Each is [n, 3]: points and their nearness. One that runs into an earlier one ends there.
    """
    nearness = expit(field[..., 0])
    heading = np.arctan2(field[..., 4], field[..., 3]) / 2
    on_line = cell_centres(nearness.shape, map_range) + field[..., 1:3]
    walker = _Walker(np.dstack([nearness, on_line, np.cos(heading), np.sin(heading)]), level, map_range)
    untried = nearness.astype(np.float32)
    for _ in range(_MOST_WALKS):
        start = np.unravel_index(untried.argmax(), untried.shape)
        if not untried[start] > 1.5 * level:
            return
        line = walker.walk_both_ways(*start)
        cells = walker.cells_of(line)
        cv2.polylines(untried, [cells], False, (0,), 3)
        cv2.polylines(walker.taken, [cells], False, (1,), 1)
        untried[start] = 0
        if len(line) > 2:
            yield line


def spans(line: Array, level: float) -> list[Array]:
    """The stretches of a ridge whose nearness is over `level`, but for dips that a dash's gap could explain."""
    nearness = line[:, 2]
    above = np.flatnonzero(nearness > level)
    stretches = []
    for run in np.split(above, np.flatnonzero(np.diff(above) > _BLIND_STEPS + 1) + 1) if len(above) else ():
        ends = [
            inner + (outer - inner) * (nearness[inner] - level) / (nearness[inner] - nearness[outer])
            if 0 <= outer < len(line)
            else inner
            for inner, outer in ((run[0], run[0] - 1), (run[-1], run[-1] + 1))
        ]
        places = np.concatenate([ends[:1], np.arange(run[0], run[-1] + 1), ends[1:]])
        stretches.append(interpolated(places, np.arange(len(line)), line[:, :2]))
    return stretches


class _Walker:
    """In plain floats, since each step is too small for NumPy."""

    def __init__(self, cells: Array, level: float, map_range: MapRange) -> None:
        """`cells` [H, W, 5]: nearness, the nearest point of a line, and the line's direction there."""
        self._cells, self._level = cells, level
        self._half_length, self._half_width = map_range[0] / 2, map_range[1] / 2
        self._columns_a_metre, self._rows_a_metre = cells.shape[1] / map_range[0], cells.shape[0] / map_range[1]
        self.taken = np.zeros(cells.shape[:2], np.uint8)

    def cells_of(self, line: Array) -> Array:
        columns = (line[:, 0] + self._half_length) * self._columns_a_metre
        return np.column_stack([columns, (self._half_width - line[:, 1]) * self._rows_a_metre]).astype(np.int32)

    def walk_both_ways(self, row: int, column: int) -> Array:
        nearness, x, y, dx, dy = self._cells[row, column].tolist()
        onwards, is_ring = self._walk(x, y, dx, dy)
        start = [(x, y, nearness)]
        return np.array(start + onwards + start if is_ring else self._walk(x, y, -dx, -dy)[0][::-1] + start + onwards)

    def _walk(self, x: float, y: float, dx: float, dy: float) -> tuple[list[tuple[float, float, float]], bool]:
        """With whether it came back to its start."""
        points: list[tuple[float, float, float]] = []
        start, blind, reach_x, reach_y = (x, y), 0, self._half_length - _EDGE_M, self._half_width - _EDGE_M
        for step in range(self._cells.shape[1] * 2):
            x, y = x + _STEP_M * dx, y + _STEP_M * dy
            if step > 5 and math.dist(start, (x, y)) < _STEP_M:
                return points, True
            outside = not (abs(x) < reach_x and abs(y) < reach_y)
            x, y = max(-reach_x, min(reach_x, x)), max(-reach_y, min(reach_y, y))
            cell = (
                int((self._half_width - y) * self._rows_a_metre),
                int((x + self._half_length) * self._columns_a_metre),
            )
            nearness, line_x, line_y, line_dx, line_dy = self._cells[cell].tolist()
            cosine = dx * line_dx + dy * line_dy
            if nearness > self._level / 2 and abs(cosine) > _SHARPEST_TURN_COSINE:
                dx, dy = (line_dx, line_dy) if cosine > 0 else (-line_dx, -line_dy)
                left = (line_y - y) * dx - (line_x - x) * dy
                x, y = x - left * dy, y + left * dx
            else:
                nearness = min(nearness, self._level / 2)
            points.append((x, y, nearness))
            blind = 0 if nearness > self._level else blind + 1
            if outside or blind > _BLIND_STEPS or self.taken[cell]:
                break
        return points, False
