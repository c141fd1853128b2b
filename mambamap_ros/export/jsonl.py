"""`maps.jsonl`: one local map on each line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from mambamap_ros.data.calibration import OFF, Calibration
from mambamap_ros.data.lanes import Crossed, Direction, Lane, Side, SideKind, StopLine
from mambamap_ros.data.local_map import Label, LocalMap, MapElement, Marking
from mambamap_ros.errors import InputError
from mambamap_ros.geometry.area import Area
from mambamap_ros.geometry.poses import Array
from mambamap_ros.settings import Settings

_Pair = tuple[float, float]
_Row = tuple[float, float, float, float]
_Pose = Annotated[tuple[_Row, _Row, _Row, _Row], AfterValidator(lambda rows: np.array(rows))]
_Area = Annotated[list[Annotated[list[_Pair], Field(min_length=4)]], AfterValidator(Area.from_rings)]
_AS_POINTS = AfterValidator(lambda pairs: np.reshape(pairs, (-1, 2)))
_Points = Annotated[list[_Pair], Field(min_length=2), _AS_POINTS]


def _made_into(kind: type) -> AfterValidator:
    return AfterValidator(lambda fields: kind(**vars(fields)))


# The keys of a line, in order. They are also the fields of `LocalMap` and its parts. A later release may add some.
class _Element(Settings, extra="ignore"):
    id: int
    label: Label
    score: float
    points: _Points
    sigma: Annotated[list[_Pair], _AS_POINTS] = Field([], validate_default=True)
    frames_tracked: int = 1
    detected: bool = True
    marking: Marking = Marking.UNKNOWN
    markings: tuple[Marking, ...] = ()

    @model_validator(mode="after")
    def _one_marking_a_point(self) -> "_Element":
        if len(self.markings) not in (0, len(self.points)):
            raise ValueError("`markings` is empty, or has one for each point")
        return self


class _Side(Settings, extra="ignore"):
    start: float
    end: float
    kind: SideKind
    element: int | None = None
    neighbour: int | None = None


class _Crossed(Settings, extra="ignore"):
    id: int
    start: float
    end: float


class _Lane(Settings, extra="ignore"):
    id: int
    ego: bool
    confidence: float
    direction: Direction
    centre: _Points
    widths: Annotated[list[float], AfterValidator(lambda widths: np.array(widths))]
    left: list[Annotated[_Side, _made_into(Side)]] = Field(min_length=1)
    right: list[Annotated[_Side, _made_into(Side)]] = Field(min_length=1)
    successors: list[int]
    stop_lines: list[Annotated[_Crossed, _made_into(Crossed)]]
    crossings: list[Annotated[_Crossed, _made_into(Crossed)]]


class _StopLine(Settings, extra="ignore"):
    id: int
    score: float
    points: _Points


class _Line(Settings, extra="ignore"):
    stamp_ns: int
    frame_id: str
    fixed_frame: str = "map"
    ego_pose: _Pose
    map_range: _Pair = Field((60.0, 30.0), alias="range")
    cameras: tuple[str, ...] = ()
    memory_frames: int = 0
    masked: dict[str, str] = Field({})
    has_pose: bool = True
    memory_cleared: str = ""
    global_frame: str = ""
    global_from_fixed: _Pose | None = None
    no_pose_cause: str = ""
    calibration: Calibration = OFF
    unfamiliar: dict[str, str] = Field({})
    unseen: _Area = Field([], validate_default=True)
    out_of_view: _Area = Field([], validate_default=True)
    elements: list[Annotated[_Element, _made_into(MapElement)]]
    lanes: list[Annotated[_Lane, _made_into(Lane)]] = Field([])
    stop_lines: list[Annotated[_StopLine, _made_into(StopLine)]] = Field([])


_SCHEMAS: dict[type, type[Settings]] = {
    MapElement: _Element,
    Lane: _Lane,
    Side: _Side,
    Crossed: _Crossed,
    StopLine: _StopLine,
}


def to_line(local_map: LocalMap) -> str:
    """One JSON object, with no line break at its end."""
    record = _record(local_map, _Line) | {"ego_pose": local_map.ego_pose.tolist()}  # Poses are not rounded.
    if local_map.global_from_fixed is None:
        del record["global_frame"], record["global_from_fixed"]
    else:
        record["global_from_fixed"] = local_map.global_from_fixed.tolist()
    return json.dumps(record, separators=(",", ":"), default=_plain)


def _record(source: object, schema: type[Settings]) -> dict[str, Any]:
    return {field.alias or name: getattr(source, name) for name, field in schema.model_fields.items()}


def _plain(value: Any) -> object:
    if isinstance(value, Calibration):
        return value.model_dump()
    if isinstance(value, Area):
        return value.rings()
    if schema := _SCHEMAS.get(type(value)):
        return _record(value, schema)
    return rounded_metres(value) if isinstance(value, np.ndarray) else value.item()


def rounded_metres(points: Array) -> list[list[float]]:
    """To a tenth of a millimetre, which more than halves a file."""
    return list(np.asarray(points, np.float64).round(4).tolist())


def read(path: str | Path) -> Iterator[LocalMap]:
    """The file's maps in order."""
    try:
        with Path(path).open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield LocalMap(**vars(_Line.checked(line, f"correct or remove line {number} of {path}")))
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read {path} ({error}); give a maps.jsonl that `mambamap run` wrote") from error
