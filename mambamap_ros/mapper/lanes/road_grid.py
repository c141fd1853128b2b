"""Road, not road and unknown, for each cell of the range."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from mambamap_ros.data.local_map import DEFAULT_MIN_SCORE, Label, LocalMap
from mambamap_ros.geometry.polylines import as_complex, as_pairs
from mambamap_ros.geometry.poses import Array

CELL_M = 0.25
ROAD, NOT_ROAD, UNKNOWN = 0, 100, -1
"""As nav_msgs/OccupancyGrid has them."""

_SURE_PERCENT = 65
_VERGE_M, _FAR_M = 1.0, 300.0
_FRACTION_BITS = 3


def road_grid(local_map: LocalMap) -> NDArray[np.int8]:
    """[rows, columns], from the range's back right corner. Columns grow forwards, and rows to the left."""
    columns, rows = (round(side / CELL_M) for side in local_map.map_range)

    def cells(shapes: Iterable[Array]) -> list[NDArray[np.int32]]:
        middle = np.array([columns - 1, rows - 1]) / 2
        return [((each / CELL_M + middle) * 2**_FRACTION_BITS).round().astype(np.int32) for each in shapes]

    def fill(outlines: Iterable[Array], value: int) -> None:
        for outline in cells(outlines):
            cv2.fillPoly(grid, [outline], (value,), shift=_FRACTION_BITS)

    lines = [each for each in local_map.elements if each.score >= DEFAULT_MIN_SCORE]
    kerbs = [each.points for each in lines if each.label is Label.BOUNDARY]
    grid = np.full((rows, columns), UNKNOWN, np.int8)
    if local_map.road is not None:
        percent = cv2.resize(local_map.road[::-1], (columns, rows))
        grid[percent >= _SURE_PERCENT], grid[percent <= 100 - _SURE_PERCENT] = ROAD, NOT_ROAD
    elif lines:
        # Lines alone say that the road reaches as far as the first boundary, and nothing of what lies well beyond it.
        grid[:] = ROAD
        fill((shadow for kerb in kerbs for shadow in _shadows(kerb, _FAR_M)), UNKNOWN)
        fill((shadow for kerb in kerbs for shadow in _shadows(kerb, _VERGE_M)), NOT_ROAD)
        fill((_outline(lane.centre, lane.widths) for lane in local_map.lanes), ROAD)
    cv2.polylines(grid, cells(kerbs), False, (NOT_ROAD,), 1, cv2.LINE_4, _FRACTION_BITS)
    if local_map.unseen:
        cv2.fillPoly(grid, cells(local_map.unseen.rings()), (UNKNOWN,), shift=_FRACTION_BITS)
    return grid


def _shadows(line: Array, depth: float) -> Array:
    """[segments, 5, 2]: what each hides from the vehicle, to that depth."""
    points = as_complex(line)
    outwards = np.exp(1j * np.angle(points))
    between = np.exp(1j * np.angle(outwards[:-1] + outwards[1:]))
    far, middle = points + depth * outwards, (points[:-1] + points[1:]) / 2 + depth * between
    return as_pairs(np.stack([points[:-1], far[:-1], middle, far[1:], points[1:]], axis=1))


def _outline(centre: Array, widths: Array) -> Array:
    points = as_complex(centre)
    across = 1j * widths / 2 * np.exp(1j * np.angle(np.gradient(points)))
    return as_pairs(np.concatenate([points + across, (points - across)[::-1]]))
