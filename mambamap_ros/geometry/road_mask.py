"""Which ground is road, worked out from the boundary lines alone."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from mambamap_ros.geometry.polylines import MapRange, dotted
from mambamap_ros.geometry.poses import Array

_METRES_PER_PIXEL = 0.2
_EDGE_M = 0.4  # Boundaries stop just short of the range's edge.
_FAR_M = 300
_ROAD, _OFF_ROAD = 1, 2


class RoadMask:
    """Ground is road if the straight way to it from `on_road` crosses an even number of boundaries."""

    def __init__(self, boundaries: Sequence[Array], map_range: MapRange, on_road: Array) -> None:
        corner = _EDGE_M - np.divide(map_range, 2)
        self._from_pixel = np.array([[_METRES_PER_PIXEL, 0, corner[0]], [0, _METRES_PER_PIXEL, corner[1]], [0, 0, 1]])
        self._pixels = np.full(np.rint(-2 * corner[::-1] / _METRES_PER_PIXEL).astype(int) + 1, _ROAD, np.uint8)
        shadows = []
        for line in boundaries:
            near = dotted(line, 0.5)
            far = on_road + _FAR_M * (near - on_road) / np.linalg.norm(near - on_road, axis=1, keepdims=True).clip(1e-6)
            shadows.append(np.rint((np.concatenate([near, far[::-1]]) - corner) / _METRES_PER_PIXEL).astype(np.int32))
        cv2.fillPoly(self._pixels, shadows, (_OFF_ROAD,))  # Overlaps cancel.

    def at(self, points: Array) -> Any:
        """[..., 2] metres -> whether each is road."""
        columns, rows = np.moveaxis(np.rint((points - self._from_pixel[:2, 2]) / _METRES_PER_PIXEL).astype(int), -1, 0)
        height, width = self._pixels.shape
        return self._pixels[rows.clip(0, height - 1), columns.clip(0, width - 1)] == _ROAD

    def seen_through(self, projection: Array, size: tuple[int, int]) -> tuple[Any, Any]:
        """Two images of zeros and ones: road, and ground in range. `projection` [3, 4] gives their pixels."""
        from_image = np.linalg.inv(projection[:, [0, 1, 3]] @ self._from_pixel)
        seen = cv2.warpPerspective(self._pixels, from_image, size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
        a, b, c = from_image[2]
        seen[a * np.arange(size[0]) + b * np.arange(size[1])[:, None] + c <= 0] = 0  # above the horizon
        return (seen == _ROAD).view(np.uint8), (seen > 0).view(np.uint8)
