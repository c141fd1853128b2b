"""How high a camera is over the road, from how far the road's texture moves.

Both glances are laid on the ground, with rows across the direction of travel. If the camera is as high as is thought,
the two agree. If it is higher, the road seems to have moved less, and one is the other shifted by some rows.
"""

from statistics import median
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.calibration.flow import Pair
from mambamap_ros.mapper.calibration.glances import Glance

# Lengths are in camera heights, so that a small robot is measured as a lorry is.
_ROW, _COLUMN = 0.08, 0.06
_PATCH_ROWS, _PATCH_COLUMNS = 20, 10
_PATCHES_ALONG, _PATCHES_ACROSS = 3, 8
_NEAREST, _FARTHEST = 1.5, 13.0
_SHORTEST_TRAVEL = 0.6
_MOST_ERROR_M, _MOST_ERROR, _LOWEST_M = 0.5, 0.3, 0.25
_MOST_ASIDE = np.cos(np.radians(50))  # Further round, a camera sees more kerb and verge than road.
_LEAST_CORRELATION = 0.55
_KERB_M = 0.06
# Change along the way alone, since lines and kerbs that run beside the vehicle look the same however far it goes.
_ALONG, _ACROSS = np.array([-1, -3, -3, 0, 3, 3, 1], np.float32), np.array([1, 2, 1], np.float32)


class Patches(NamedTuple):
    """Those of the road that were found again."""

    heights: Array
    """Of the camera over each."""
    sideways: Array
    """Their y in the vehicle frame."""
    levers: Array
    """Metres by which a height comes out too low for each radian that the camera looks further down than is thought."""


_NONE = Patches(np.empty(0), np.empty(0), np.empty(0))


def find_patches(pair: Pair, mounting: Array, turn: Array, travel: Array) -> Patches:
    """The vehicle makes the rotation `turn`, and the camera moves by `travel`."""
    height, metres = mounting[2, 3], float(np.linalg.norm(travel))
    if height <= 0 or metres < _SHORTEST_TRAVEL * height or abs(travel @ mounting[:3, 2]) < _MOST_ASIDE * metres:
        return _NONE
    # The ground's x runs along the way, in the direction in which the camera looks, from below where it was nearer.
    looks_ahead = travel @ mounting[:3, 2] > 0
    x, y, z = travel / (metres if looks_ahead else -metres)
    flat = np.hypot(x, y)
    axes = np.array([[x, -y / flat, -x * z / flat], [y, x / flat, -y * z / flat], [z, 0, flat]])
    views = [(pair.before, mounting[:3, :3].T @ axes), (pair.after, (turn @ mounting[:3, :3]).T @ axes)]
    (far, far_axes), (near, near_axes) = views if looks_ahead else views[::-1]
    way, first = metres / height, _nearest_seen(near, near_axes)
    along = min(_PATCHES_ALONG, int((_FARTHEST - way - first) / (_ROW * _PATCH_ROWS)))
    if along < 1:
        return _NONE

    error = max(_MOST_ERROR_M, _MOST_ERROR * height)
    ratios = height / np.array([height + error, max(height - error, min(_LOWEST_M, 0.7 * height))])
    fewer, more = np.ceil(abs(ratios - 1) * way / _ROW).astype(int).clip(max=int((way + first - 1) / _ROW)).tolist()
    nearer = _laid_out(near, near_axes, first, along * _PATCH_ROWS)
    farther = _laid_out(far, far_axes, way + first - fewer * _ROW, fewer + along * _PATCH_ROWS + more)
    columns, rows, shifts = _best_shifts(nearer, farther)
    heights = height / (1 + (shifts - fewer) * _ROW / way)
    aside = (columns - (_PATCHES_ACROSS - 1) / 2) * _PATCH_COLUMNS * _COLUMN * heights
    distances = (first + (rows + 0.5) * _PATCH_ROWS * _ROW) * heights
    sideways = mounting[1, 3] + aside * axes[1, 1]
    on_road = _before_the_kerbs(columns, rows, heights, columns[abs(sideways).argmin()]) if len(columns) else []
    return Patches(heights[on_road], sideways[on_road], 2 * distances[on_road] + metres)


def _before_the_kerbs(columns: NDArray[Any], rows: NDArray[Any], heights: Array, middle: int) -> Any:
    """From the vehicle's own track out to the first step up on each side. A pavement would pass for a roll."""
    at = dict(zip(zip(columns.tolist(), rows.tolist(), strict=True), heights.tolist(), strict=True))

    def rises(column: int, back: int) -> list[float]:
        """Of the ground, from the column `back` before."""
        both = (row for row in range(_PATCHES_ALONG) if (column, row) in at and (column - back, row) in at)
        return [at[column - back, row] - at[column, row] for row in both]

    slope = median([rise for column in range(_PATCHES_ACROSS) for rise in rises(column, 1)] or [0.0])

    def edge(way: int) -> int:
        column = middle + way
        while 0 <= column < _PATCHES_ACROSS:
            steps = [median(each) - back * slope for back in (way, 2 * way) if (each := rises(column, back))]
            if max(steps, default=np.inf) > _KERB_M and column in columns:
                break
            column += way
        return column

    return (edge(-1) < columns) & (columns < edge(1))


def _nearest_seen(glance: Glance, camera_from_ground: Array) -> float:
    distances = np.arange(_NEAREST, _FARTHEST, _ROW)
    projection = glance.pixel_from_camera() @ camera_from_ground
    u, v, depth = projection[:, :1] * distances - projection[:, 2:]
    seen = (u > 0) & (v > 0) & (u < (glance.grey.shape[1] - 1) * depth) & (v < (glance.grey.shape[0] - 1) * depth)
    return float(distances[seen.argmax()]) + 2 * _ROW if seen.any() else _FARTHEST


def _laid_out(glance: Glance, camera_from_ground: Array, first: float, rows: int) -> NDArray[Any]:
    """Its texture on the ground. Not a number where the image ends."""
    columns = _PATCHES_ACROSS * _PATCH_COLUMNS
    # Twice the columns at first, or near ground would be sampled too thinly.
    ground_from_cell = np.array([[0, _ROW, first], [_COLUMN / 2, 0, -_COLUMN * (columns - 0.5) / 2], [0, 0, -1]])
    pixel_from_cell = glance.pixel_from_camera() @ camera_from_ground @ ground_from_cell
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid = cv2.warpPerspective(
        glance.grey.astype(np.float32), pixel_from_cell, (2 * columns, rows), flags=flags, borderValue=(np.nan,)
    )
    return cv2.sepFilter2D(laid[:, ::2] + laid[:, 1::2], -1, _ACROSS, _ALONG)


def _best_shifts(nearer: NDArray[Any], farther: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """For the patches of `nearer` that correlate well somewhere: their column, their row, and their shift in cells."""
    along, count = len(nearer) // _PATCH_ROWS, len(farther) - len(nearer) + 1
    near, far = (each.reshape(len(each), _PATCHES_ACROSS, -1).transpose(1, 0, 2).copy() for each in (nearer, farther))
    patches = near.reshape(_PATCHES_ACROSS, along, -1)
    windows = sliding_window_view(far.reshape(_PATCHES_ACROSS, -1), patches.shape[2], axis=1)[:, ::_PATCH_COLUMNS]
    tried = sliding_window_view(windows, count, axis=1)[:, ::_PATCH_ROWS]  # [across, along, cells, shifts]
    energies = np.einsum("ijk,ijk->ij", patches, patches)[..., None] * np.einsum("ijks,ijks->ijs", tried, tried)
    correlations = np.nan_to_num(np.einsum("ijk,ijks->ijs", patches, tried) / np.sqrt(energies + 1)).reshape(-1, count)
    best = correlations.argmax(axis=1)
    found = np.flatnonzero((correlations.max(axis=1) > _LEAST_CORRELATION) & (best > 0) & (best < count - 1))
    before, peak, after = (correlations[found, best[found] + step] for step in (-1, 0, 1))
    return found // along, found % along, best[found] + (after - before) / (2 * (2 * peak - before - after) + 1e-9)
