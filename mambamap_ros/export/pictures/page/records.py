"""What the page knows of frames and drives. `scripts/records.js` reads it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mambamap_ros.data.local_map import LocalMap
from mambamap_ros.errors import InputError
from mambamap_ros.export.global_map import GlobalMap
from mambamap_ros.export.global_map.georeference import georeference
from mambamap_ros.export.global_map.merging.part import MapPart
from mambamap_ros.export.map_files import with_origins
from mambamap_ros.export.origin import Origin
from mambamap_ros.export.pictures.events import Event
from mambamap_ros.export.pictures.frame_picture import CameraView
from mambamap_ros.export.pictures.shapes import Shape, Style, element_shapes, legend_of, stop_line_shapes, true_shapes
from mambamap_ros.geometry.poses import Array, yaw_of

_CENTIMETRES, _TENTHS = 100, 10
_AXES = {"up": "x y", "down": "y x", "earth": "east north", "tilted": "x′ y′"}
"""What the axes of each kind of level frame are called in the fixed frame."""
_FARTHEST = 1e12  # Well within what JavaScript counts exactly.

Record = dict[str, Any]


class Cameras(NamedTuple):
    views: Sequence[CameraView]
    sheet: str
    """The address of their contact sheet, from the page."""
    places: Mapping[str, tuple[int, int, int]]


def frame_record(local_map: LocalMap, shapes: Sequence[Shape], cameras: Cameras | None) -> Record:
    return {
        "vehicleFrame": local_map.frame_id,
        "range": local_map.map_range,
        "facts": {"Frames in memory": local_map.memory_frames, "Cameras used": ", ".join(local_map.cameras) or "none"},
        "masked": list(local_map.masked.items()),
        "shapes": [_shape_record(shape) for shape in shapes],
        "sheet": cameras.sheet if cameras and cameras.places else None,
        "cameras": [_camera_record(view, cameras) for view in cameras.views] if cameras else [],
    }


class DriveRecord:
    """What the page needs of a whole drive at once: its global map, its path and its time line."""

    def __init__(self, global_map: GlobalMap, truth: GlobalMap | None) -> None:
        self._map, self._truth = global_map, truth
        self._stamps: list[int] = []
        self._scores: list[float] = []
        self._places: list[tuple[MapPart, Array] | None] = []
        self._first_placing: Array | None = None
        self._marks: list[Record] = []
        self._open_marks: dict[Event, Record] = {}
        self._headings: dict[str, float | None] = {}

    def add(self, local_map: LocalMap, events: Sequence[Event], cameras: Cameras | None) -> None:
        self._mark(events, len(self._stamps))
        self._stamps.append(local_map.stamp_ns)
        self._scores.append(round(float(np.mean([element.score for element in local_map.elements] or 0)), 2))
        part = self._map.current if local_map.has_pose else None
        self._places.append((part, local_map.in_global_frame().ego_pose) if part else None)
        if self._first_placing is None:
            self._first_placing = local_map.global_from_fixed
        if cameras:
            self._headings = dict.fromkeys(local_map.masked) | self._headings
            self._headings |= {view.camera.name: view.camera.heading for view in cameras.views}

    def finish(self, origin: Origin | None) -> tuple[Record, list[Style]]:
        """The record, and the styles in it."""
        parts, styles = [], []
        for index, (part, part_origin) in enumerate(with_origins(self._map, origin)):
            shapes = true_shapes(self._truth.parts[index].elements() if self._truth else [])
            shapes += element_shapes(part.elements()) + stop_line_shapes(part.stop_lines())
            styles += legend_of(shapes)
            parts.append(_part_record(part, shapes, part_origin))
        return {
            "stamps": list(map(str, self._stamps)),  # JavaScript's numbers would round them.
            "scores": self._scores,
            "places": [place and self._place_record(*place) for place in self._places],
            "marks": self._marks,
            "cameras": [{"name": name, "heading": heading} for name, heading in self._headings.items()],
            "parts": parts,
        }, styles

    def _mark(self, events: Sequence[Event], index: int) -> None:
        earlier, self._open_marks = self._open_marks, {}
        for event in events:
            if event not in earlier:
                earlier[event] = {**event._asdict(), "first": index}
                self._marks.append(earlier[event])
            self._open_marks[event] = earlier[event]
            earlier[event]["last"] = index

    def _place_record(self, part: MapPart, pose: Array) -> list[float]:
        if part not in self._map.parts and self._first_placing is not None:
            part, pose = self._map.parts[0], self._first_placing @ pose  # The map has moved its first frames likewise.
        pose = part.level.from_fixed @ pose
        return [self._map.parts.index(part), *pose[:2, 3].round(3).tolist(), round(yaw_of(pose), 5)]


def _part_record(part: MapPart, shapes: Sequence[Shape], origin: Origin | None) -> Record:
    return {
        "frame": part.fixed_frame,
        "axes": _AXES[part.level.kind].split(),
        "north": _north(part, origin),
        "shapes": [_shape_record(shape) for shape in shapes],
    }


def _north(part: MapPart, origin: Origin | None) -> float | None:
    """In radians anticlockwise from the x axis: where the latitude grows fastest."""
    start = part.paths()[0][0, :3]
    try:
        to_degrees = georeference(origin, part.level, start)
    except InputError:  # Writing the map's files warns of it.
        return None
    if to_degrees is None:
        return None
    here, along_x, along_y = to_degrees(start + np.eye(3, k=-1))[:, 1]
    return float(np.arctan2(along_y - here, along_x - here))


def _shape_record(shape: Shape) -> Record:
    return {
        "style": shape.style.name,
        "id": str(shape.id),
        "score": round(float(shape.score), 3),
        "points": _steps(shape.points * _CENTIMETRES),
        "sigma": _steps(shape.sigma * _CENTIMETRES),
        "facts": dict(shape.facts),
        "carriedOver": shape.carried_over,
    }


def _camera_record(view: CameraView, cameras: Cameras) -> Record:
    return {
        "name": view.camera.name,
        "size": (view.camera.width, view.camera.height),
        "place": cameras.places.get(view.camera.name),
        "strokes": [(stroke.line, _steps(stroke.pixels * _TENTHS)) for stroke in view.strokes],
    }


def _steps(points: Array) -> list[int]:
    """[n, 2] as whole numbers, each pair counted from the one before, which compresses best."""
    whole = np.fmax(np.fmin(points, _FARTHEST), -_FARTHEST).round().astype(np.int64)
    whole[1:] -= whole[:-1]
    return list(whole.ravel().tolist())
