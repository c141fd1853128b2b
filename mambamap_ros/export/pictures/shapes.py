"""What is drawn of a map, and how. The pictures, the page, their legends and the markers all draw from here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mambamap_ros.data.lanes import Lane, Side, StopLine
from mambamap_ros.data.local_map import Label, LocalMap, MapElement, Marking
from mambamap_ros.geometry.poses import Array


class Style(NamedTuple):
    name: str
    """In legends, and as the markers' namespace."""
    rgb: tuple[int, int, int]
    width: int = 2
    """In pixels."""


# Yellow, blue and pink stay apart in all three kinds of colour blindness.
STYLES = {
    Label.DIVIDER: Style("divider", (255, 205, 0)),
    Label.BOUNDARY: Style("boundary", (255, 85, 135)),
    Label.CROSSING: Style("crossing", (50, 140, 255)),
}
TRUTH = Style("ground truth", (255, 255, 255), 1)
DASHED = Style("dashed", (255, 250, 215))
STOP_LINE = Style("stop line", (200, 150, 255), 3)
EGO_LANE, LANE = Style("ego lane", (0, 235, 190), 3), Style("lane", (0, 190, 160), 1)


@dataclass(frozen=True, eq=False)
class Shape:
    style: Style
    id: int
    """Unique within its style, and the same from frame to frame."""
    points: Array
    """[n, 2] metres."""
    score: float = 1.0
    sigma: Array = field(default_factory=lambda: np.empty((0, 2)))
    facts: Mapping[str, str | int] = field(default_factory=dict)
    """What else the page says of it. A `class` also hides it when the style of that name is switched off."""
    carried_over: bool = False


def shapes_of(local_map: LocalMap, truth: Sequence[MapElement] = ()) -> list[Shape]:
    """In the vehicle frame. Later ones are drawn over earlier ones."""
    elements = sorted(local_map.elements, key=lambda each: each.score)
    return [
        *true_shapes(truth),
        *map(_lane_shape, local_map.lanes),
        *element_shapes(elements),
        *stop_line_shapes(local_map.stop_lines),
    ]


def element_shapes(elements: Sequence[MapElement]) -> list[Shape]:
    """A divider's longest dashed stretch is drawn over it."""
    dashed = [Shape(DASHED, each.id, points, each.score) for each in elements if len(points := _dashed_part(each)) > 1]
    return [
        Shape(
            style=STYLES[each.label],
            id=each.id,
            points=each.points,
            score=each.score,
            sigma=each.sigma,
            facts={"frames seen": each.frames_tracked, **_paint(each)},
            carried_over=not each.detected,
        )
        for each in elements
    ] + dashed


def stop_line_shapes(lines: Iterable[StopLine]) -> list[Shape]:
    return [Shape(STOP_LINE, line.id, line.points[:, :2], line.score) for line in lines]


def true_shapes(elements: Iterable[MapElement]) -> list[Shape]:
    return [Shape(TRUTH, each.id, each.points, facts={"class": each.label.value, **_paint(each)}) for each in elements]


def legend_of(shapes: Iterable[Shape]) -> list[Style]:
    """The three classes always, and any other style that is in use."""
    return list(dict.fromkeys([*STYLES.values(), *(shape.style for shape in shapes)]))


def _dashed_part(element: MapElement) -> Array:
    if not element.markings:
        return element.points if element.marking is Marking.DASHED else element.points[:0]
    runs = groupby(range(len(element.points)), key=element.markings.__getitem__)
    return element.points[max((list(run) for marking, run in runs if marking is Marking.DASHED), key=len, default=[])]


def _lane_shape(lane: Lane) -> Shape:
    left, right = map(_side_text, lane.sides_at())
    facts = {"direction": lane.direction.value, "left": left, "right": right}
    return Shape(EGO_LANE if lane.ego else LANE, lane.id, lane.centre, lane.confidence, facts=facts)


def _side_text(side: Side) -> str:
    return side.kind.value if side.neighbour is None else f"{side.kind.value} to lane {side.neighbour}"


def _paint(element: MapElement) -> dict[str, str]:
    return {} if element.marking is Marking.UNKNOWN else {"marking": element.marking.value}
