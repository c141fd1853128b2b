"""The ground around a route, painted from above."""

from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from mambamap_ros.geometry.polylines import arc_lengths, resample
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.frame import Pixels
from mambamap_ros.sources.truth.rules import points_of
from mambamap_ros.synth.roads import Layout

_METRES_PER_PIXEL = 0.07
_SIGHT_M = 55
_FRACTION_BITS = 4


class Ground:
    def __init__(self, rng: np.random.Generator, layout: Layout, positions: Array) -> None:
        """Covers all that is in sight of `positions` [n, 2]."""
        self._corner = positions.min(axis=0) - _SIGHT_M
        width, height = ((np.ptp(positions, axis=0) + 2 * _SIGHT_M) / _METRES_PER_PIXEL).astype(int)
        self.verge = _tint(rng, [(60, 115, 85), (95, 130, 135), (125, 130, 132), (50, 85, 60)][rng.integers(4)], 0.06)
        self.pixels = np.zeros((height, width, 3), np.uint8)
        cv2.rectangle(self.pixels, (0, 0), (width, height), self.verge, cv2.FILLED)

        asphalt = _tint(rng, np.full(3, rng.uniform(55, 135)), 0.025)
        if rng.random() < 0.8:
            self._fill(
                layout.surface.buffer(rng.uniform(1.5, 4.5)), _tint(rng, np.full(3, rng.uniform(110, 185)), 0.04)
            )
        self._fill(layout.surface.buffer(0.25), _tint(rng, np.full(3, rng.uniform(135, 200)), 0.02))
        self._fill(layout.surface, asphalt)
        self._stroke(layout.boundaries, 0.14, np.multiply(asphalt, rng.uniform(0.4, 0.8)).tolist())

        def paint(colour: Sequence[float]) -> list[float]:
            worn = rng.uniform(0, 0.5)
            return cast(list[float], (worn * np.array(asphalt) + (1 - worn) * np.array(colour)).tolist())

        for line in layout.dividers:
            colour = paint((60, 190, 225) if rng.random() < 0.2 else (235, 235, 235))
            self._stroke(_dashes(rng, line) if rng.random() < 0.5 else [line], rng.uniform(0.14, 0.24), colour)
        striped = rng.random() < 0.75
        for crossing in layout.crossings:
            colour = paint((235, 235, 235))
            if striped:
                self._stripes(crossing, rng.uniform(0.45, 0.65), colour)
            else:
                self._stroke([crossing[:2], crossing[2:4]], 0.3, colour)
        self._weather(rng)

    @property
    def world_from_pixel(self) -> Array:
        """(column, row, 1) to homogeneous world points, [4, 3]."""
        x, y = self._corner
        return np.array([[_METRES_PER_PIXEL, 0, x], [0, _METRES_PER_PIXEL, y], [0, 0, 0], [0, 0, 1]])

    def _fixed_point(self, lines: Sequence[Array]) -> list[np.ndarray]:
        return [
            np.rint((line - self._corner) / _METRES_PER_PIXEL * 2**_FRACTION_BITS).astype(np.int32) for line in lines
        ]

    def _fill(self, area: BaseGeometry, colour: Sequence[float]) -> None:
        rings = points_of(shapely.get_rings(shapely.get_parts(area)))
        cv2.fillPoly(self.pixels, self._fixed_point(rings), colour, cv2.LINE_8, _FRACTION_BITS)

    def _stroke(self, lines: Sequence[Array], metres: float, colour: Sequence[float]) -> None:
        thickness = round(metres / _METRES_PER_PIXEL)
        cv2.polylines(self.pixels, self._fixed_point(lines), False, colour, thickness, cv2.LINE_8, _FRACTION_BITS)

    def _stripes(self, corners: Array, metres: float, colour: Sequence[float]) -> None:
        count = 2 * int(np.linalg.norm(corners[1] - corners[0]) / metres / 2) + 2
        near, far = resample(corners[[0, 1]], count), resample(corners[[3, 2]], count)
        stripes = [np.array([near[i], near[i + 1], far[i + 1], far[i]]) for i in range(0, count, 2)]
        cv2.fillPoly(self.pixels, self._fixed_point(stripes), colour, cv2.LINE_8, _FRACTION_BITS)

    def _weather(self, rng: np.random.Generator) -> None:
        """Stains, grain and shadows, as one field of brightness at a quarter of the resolution."""
        height, width = self.pixels.shape[:2]
        size = (width // 4, height // 4)

        def noise(metres: float) -> np.ndarray:
            cells = [max(2, int(pixels * _METRES_PER_PIXEL / metres)) for pixels in (height, width)]
            return cv2.resize(rng.standard_normal(cells, dtype=np.float32), size, interpolation=cv2.INTER_CUBIC)

        light = 1 + sum(noise(metres) * np.float32(rng.uniform(0.01, 0.06)) for metres in (9, 2, 0.3))
        if rng.random() < 0.6:
            shade = np.clip(4 * (noise(8) + 0.3 * noise(1) - rng.uniform(0.6, 1.6)), 0, 1)
            light = light * (1 - shade * rng.uniform(0.2, 0.55))
        gain = cv2.cvtColor(cv2.resize(np.uint8(np.clip(light * 128, 0, 255)), (width, height)), cv2.COLOR_GRAY2BGR)  # type: ignore[call-overload]
        self.pixels = cast(Pixels, cv2.multiply(self.pixels, gain, scale=1 / 128))


def _tint(rng: np.random.Generator, colour: Sequence[float] | Array, spread: float) -> list[float]:
    return cast(list[float], (np.multiply(colour, rng.normal(1, spread, 3))).tolist())


def _dashes(rng: np.random.Generator, line: Array) -> list[Array]:
    """Spaced so that a dash lies at each end, which shows where the line stops."""
    dash, gap = int(rng.integers(4, 8)), int(rng.integers(4, 11))  # half metres
    count = max(2, round((2 * arc_lengths(line)[-1] + gap) / (dash + gap)))
    points = resample(line, count * (dash + gap) - gap + 1)
    return [points[start : start + dash + 1] for start in range(0, len(points), dash + gap)]
