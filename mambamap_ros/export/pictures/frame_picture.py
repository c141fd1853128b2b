"""One picture of a frame: the map from above, beside the camera images with the map drawn over them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mambamap_ros.data.decoding import decode, reduction_for
from mambamap_ros.data.frame import CameraImage, Frame, Pixels
from mambamap_ros.data.local_map import LocalMap, MapElement
from mambamap_ros.errors import InputError
from mambamap_ros.export.pictures.camera_view import Stroke, captioned, draw_strokes, project_lines, resized
from mambamap_ros.export.pictures.drawing import TEXT, bgr_of, blank, draw_legend, draw_text, text_width
from mambamap_ros.export.pictures.events import events_of
from mambamap_ros.export.pictures.shapes import TRUTH, Shape, legend_of, shapes_of
from mambamap_ros.export.pictures.top_view import GROUND, draw_top_view, faded
from mambamap_ros.geometry.camera import Camera

# Six cameras are 400 pixels wide, to which the usual sizes are quickest to shrink.
_HEIGHT, _CAMERAS_WIDTH, _GAP, _LEGEND_HEIGHT = 458, 1216, 8, 28


class CameraView(NamedTuple):
    camera: Camera
    tile: tuple[int, int, int, int]
    """Its left, top, width and height among the picture's cameras."""
    pixels: Pixels | None
    """With nothing drawn on them. None if the image cannot be decoded."""
    strokes: list[Stroke]


def draw(frame: Frame, local_map: LocalMap, truth: Sequence[MapElement] = ()) -> Pixels:
    """A BGR picture whose size depends only on the map's range. Ground truth shows as thin lines in the top view."""
    shapes = shapes_of(local_map, truth)
    return compose(frame, local_map, shapes, camera_views(frame, shapes))


def camera_views(
    frame: Frame, shapes: Sequence[Shape], detail: float = 1, each: Callable[..., Iterable[CameraView]] = map
) -> list[CameraView]:
    """An image that is large enough is decoded at no less than `detail` times the width of its tile.

    `each` may be the `map` of a pool of threads.
    """

    def view_of(placed: tuple[CameraImage, tuple[int, int, int, int]]) -> CameraView:
        image, tile = placed
        try:
            pixels = decode(image, reduction_for(image.camera.width, int(detail * tile[2])))
        except InputError:
            pixels = None
        strokes = project_lines([shape.points for shape in shapes], image.camera, frame.camera_from_vehicle(image))
        return CameraView(image.camera, tile, pixels, strokes)

    return list(each(view_of, _lay_out(frame.images)))


def compose(frame: Frame, local_map: LocalMap, shapes: Sequence[Shape], views: Sequence[CameraView]) -> Pixels:
    top_view = draw_top_view(shapes, local_map.map_range, _HEIGHT)
    cameras_left = top_view.shape[1] + 2 * _GAP
    picture = blank(cameras_left + _CAMERAS_WIDTH + _GAP, _HEIGHT + 2 * _GAP + _LEGEND_HEIGHT)
    picture[_GAP : _GAP + _HEIGHT, _GAP : cameras_left - _GAP] = top_view
    cameras = picture[_GAP : _GAP + _HEIGHT, cameras_left:-_GAP]
    for view in views:
        left, top, width, height = view.tile
        cameras[top : top + height, left : left + width] = _tile(view, shapes, view.camera.name in local_map.masked)
    _draw_footer(picture, frame, local_map, shapes)
    return picture


def _tile(view: CameraView, shapes: Sequence[Shape], is_masked: bool) -> Pixels:
    if is_masked or view.pixels is None:
        return captioned(blank(*view.tile[2:], GROUND), f"{view.camera.name}: not used")
    tile = resized(view.pixels, view.tile[2:])
    for stroke in view.strokes:
        if (style := shapes[stroke.line].style) is not TRUTH:
            draw_strokes(tile, view.camera, [stroke], bgr_of(style), style.width)
    return captioned(tile, view.camera.name)


def _lay_out(images: Sequence[CameraImage]) -> Iterator[tuple[CameraImage, tuple[int, int, int, int]]]:
    """Forward cameras above rearward ones, and the left side on the left."""
    leftmost_first = sorted(images, key=lambda image: -np.sin(image.camera.heading))
    forward = [image for image in leftmost_first if np.cos(image.camera.heading) > 0]
    rearward = [image for image in leftmost_first if image not in forward]
    rows = [row for row in (forward, rearward) if row]
    for number, row in enumerate(rows):
        row_height = (_HEIGHT + _GAP) // len(rows) - _GAP
        aspects = [image.camera.width / image.camera.height for image in row]
        free_width = _CAMERAS_WIDTH - _GAP * (len(row) - 1)
        height = min(row_height, int(free_width / sum(aspects)))
        widths = [int(aspect * height) for aspect in aspects]
        left, top = (free_width - sum(widths)) // 2, number * (row_height + _GAP) + (row_height - height) // 2
        for image, width in zip(row, widths, strict=True):
            yield image, (left, top, width, height)
            left += width + _GAP


def _draw_footer(picture: Pixels, frame: Frame, local_map: LocalMap, shapes: Sequence[Shape]) -> None:
    entries = [(style.name, bgr_of(style), style.width) for style in legend_of(shapes)]
    if any(len(shape.sigma) for shape in shapes):
        entries.append(("90% band", faded(TEXT), 12))
    middle = picture.shape[0] - (_LEGEND_HEIGHT + _GAP) // 2
    draw_legend(picture, entries, 2 * _GAP, middle)
    length, breadth = local_map.map_range
    notes = [event.kind.value for event in events_of(local_map)]
    notes += [f"{length:g} x {breadth:g} m", f"frames in memory: {local_map.memory_frames}"]
    status = "     ".join([*notes, f"{local_map.stamp_ns / 1e9:.2f} s"])
    draw_text(picture, status, picture.shape[1] - text_width(status) - 2 * _GAP, middle + 5)
