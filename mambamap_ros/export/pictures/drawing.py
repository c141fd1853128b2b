"""Smooth lines and text on BGR pixels."""

from collections.abc import Iterable

import cv2
import numpy as np

from mambamap_ros.data.frame import Pixels
from mambamap_ros.export.pictures.shapes import Style
from mambamap_ros.geometry.poses import Array

Colour = tuple[int, int, int]

BACKGROUND = (26, 22, 20)
TEXT = (225, 222, 220)

_FRACTION_BITS = 4
_FAR_PIXELS = 1e6  # Further out would overflow OpenCV's fixed point.
_FONT, _FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.45


def bgr_of(style: Style) -> Colour:
    return style.rgb[::-1]


def encoded(picture: Pixels, quality: int) -> bytes:
    """As a JPEG file."""
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def blank(width: int, height: int, colour: Colour = BACKGROUND) -> Pixels:
    return np.repeat(np.full((1, width, 3), colour, np.uint8), height, axis=0)


def draw_lines(picture: Pixels, lines: Iterable[Array], colour: Colour, thickness: int) -> None:
    """Each line is [n, 2] (column, row). Many short ones are drawn faster from one array."""
    fixed = _fixed_point(lines) if isinstance(lines, np.ndarray) else map(_fixed_point, lines)
    cv2.polylines(picture, list(fixed), False, colour, thickness, cv2.LINE_AA, _FRACTION_BITS)


def fill_shapes(picture: Pixels, outlines: Array, colour: Colour) -> None:
    """`outlines` is [shapes, corners, 2], and each is convex."""
    for outline in _fixed_point(outlines):
        cv2.fillConvexPoly(picture, outline, colour, cv2.LINE_8, _FRACTION_BITS)


def _fixed_point(pixels: Array) -> np.ndarray:
    return (pixels.clip(-_FAR_PIXELS, _FAR_PIXELS) * 2**_FRACTION_BITS).round().astype(np.int32)


def text_width(text: str) -> int:
    return int(cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)[0][0])


def draw_text(picture: Pixels, text: str, left: int, baseline: int) -> None:
    cv2.putText(picture, text, (left, baseline), _FONT, _FONT_SCALE, TEXT, 1, cv2.LINE_AA)


def draw_legend(picture: Pixels, entries: Iterable[tuple[str, Colour, int]], left: int, middle: int) -> None:
    """One row. Each entry is a name, and the colour and thickness of its line."""
    for name, colour, thickness in entries:
        draw_lines(picture, [np.array([[left, middle], [left + 16.0, middle]])], colour, thickness)
        draw_text(picture, name, left + 24, middle + 5)
        left += text_width(name) + 42
