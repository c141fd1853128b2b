"""`maps.jsonl`: one local map on each line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from mambamap_ros.data.local_map import Label, LocalMap, MapElement
from mambamap_ros.errors import InputError
from mambamap_ros.geometry.area import Area
from mambamap_ros.geometry.poses import Array
from mambamap_ros.settings import Settings

_Pair = tuple[float, float]
_Row = tuple[float, float, float, float]
_Pose = Annotated[tuple[_Row, _Row, _Row, _Row], AfterValidator(lambda rows: np.array(rows))]
_Area = Annotated[list[Annotated[list[_Pair], Field(min_length=4)]], AfterValidator(Area.from_rings)]
_AS_POINTS = AfterValidator(lambda pairs: np.reshape(pairs, (-1, 2)))


# The keys of a line, in order. They are also the fields of `MapElement` and `LocalMap`. A later release may add some.
class _Element(Settings, extra="ignore"):
    id: int
    label: Label
    score: float
    points: Annotated[list[_Pair], Field(min_length=2), _AS_POINTS]
    sigma: Annotated[list[_Pair], _AS_POINTS] = Field([], validate_default=True)
    frames_tracked: int = 1
    detected: bool = True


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
    unseen: _Area = Field([], validate_default=True)
    out_of_view: _Area = Field([], validate_default=True)
    elements: list[Annotated[_Element, AfterValidator(lambda element: MapElement(**vars(element)))]]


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


def _plain(value: MapElement | Area | Array | np.generic) -> object:
    if isinstance(value, Area):
        return value.rings()
    if isinstance(value, MapElement):
        return _record(value, _Element)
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
