"""What the mapper gives: typed polylines around the vehicle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from mambamap_ros.data.calibration import OFF, Calibration
from mambamap_ros.data.lanes import Lane, StopLine
from mambamap_ros.geometry.area import NOWHERE, Area
from mambamap_ros.geometry.polylines import MapRange, depth_in_range
from mambamap_ros.geometry.poses import Array

DEFAULT_MIN_SCORE = 0.3
SIGMAS_FOR_90_PERCENT = float(np.log(10) / np.sqrt(2))
"""Nine tenths of a Laplace distribution lie within this many standard deviations."""

_Element = TypeVar("_Element", bound="MapElement")


class Label(str, Enum):
    """In the order of the field's class indices."""

    CROSSING = "crossing"
    DIVIDER = "divider"
    BOUNDARY = "boundary"


class Marking(str, Enum):
    """How a divider is painted. A double line with a solid part is solid."""

    UNKNOWN = "unknown"
    SOLID = "solid"
    DASHED = "dashed"


@dataclass(frozen=True, eq=False)
class MapElement:
    id: int
    """A model's elements never reuse an id. In ground truth, an element keeps its id from frame to frame."""
    label: Label
    score: float
    points: Array
    """[n, 2] metres, x forward and y left. A closed line repeats its first point at the end."""
    sigma: Array = field(default_factory=lambda: np.empty((0, 2)))
    """[n, 2] standard deviations in metres, or empty where the model gives no uncertainty."""
    frames_tracked: int = 1
    detected: bool = True
    """False for a line that the network missed in this frame, and the tracker carried over."""
    marking: Marking = Marking.UNKNOWN
    markings: Sequence[Marking] = ()
    """That of each point, where the marking changes along the line. Otherwise empty."""

    @property
    def closed(self) -> bool:
        return len(self.points) > 2 and bool((self.points[0] == self.points[-1]).all())

    def marked(self: _Element, markings: Sequence[Marking]) -> _Element:
        """From the marking of each point. As a whole it is dashed only if most of it is, and none of it is solid."""
        solid, dashed = (markings.count(kind) / len(markings) for kind in (Marking.SOLID, Marking.DASHED))
        whole = Marking.SOLID if solid > 0.5 else Marking.DASHED if dashed > 0.5 and not solid else Marking.UNKNOWN
        return replace(self, marking=whole, markings=() if len(set(markings)) == 1 else tuple(markings))

    def outside(self, area: Area) -> list["MapElement"]:
        """What is left of it without `area`, in pieces that keep its id and its number of points."""
        rows = np.column_stack([self.points, self.sigma]) if len(self.sigma) else self.points
        pieces = area.outline_outside(rows) if self.label is Label.CROSSING else area.line_outside(rows)
        return [
            replace(self, points=each[:, :2], sigma=each[:, 2:].reshape(-1, 2), markings=self._markings_near(each))
            for each in pieces
        ]

    def _markings_near(self, rows: Array) -> Sequence[Marking]:
        if not self.markings:
            return ()
        return [self.markings[point] for point in abs(rows[:, None, :2] - self.points).sum(axis=2).argmin(axis=1)]


@dataclass(frozen=True, eq=False)
class LocalMap:
    stamp_ns: int
    frame_id: str
    fixed_frame: str
    ego_pose: Array
    """Vehicle to world, 4x4."""
    map_range: MapRange
    cameras: tuple[str, ...]
    memory_frames: int
    """How many earlier frames were fused into this one."""
    elements: list[MapElement]
    masked: dict[str, str] = field(default_factory=dict)
    """The cameras that were left out, each with the cause. `cameras` has the others."""
    has_pose: bool = True
    """False for a map from a single frame, whose `ego_pose` is the identity and whose `fixed_frame` is empty."""
    memory_cleared: str = ""
    """Why earlier frames were forgotten at this one, if they were."""
    global_frame: str = ""
    """The frame of the global map, if not the fixed frame."""
    global_from_fixed: Array | None = None
    unseen: Area = NOWHERE
    """Where no camera has looked on this drive, in the vehicle frame. No element lies there."""
    out_of_view: Area = NOWHERE
    """Where none looks in this frame. Elements there are remembered ones."""
    no_pose_cause: str = ""
    calibration: Calibration = OFF
    """What was corrected for this map."""
    unfamiliar: dict[str, str] = field(default_factory=dict)
    """The cameras that are unlike those that the model was trained with, each with the difference."""
    lanes: list[Lane] = field(default_factory=list)
    stop_lines: list[StopLine] = field(default_factory=list)
    road: NDArray[np.uint8] | None = None
    """From a model with a dense output: in percent, whether each cell is road. Rows run from the range's left side to
    its right, and columns from back to front."""

    @property
    def ego_lane(self) -> Lane | None:
        return next((lane for lane in self.lanes if lane.ego), None)

    def road_at(self, points: Array) -> NDArray[np.uint8]:
        """The cell of `road` that each of [..., 2] points lies in, or is nearest to."""
        assert self.road is not None
        last = np.array(self.road.shape[::-1]) - 1
        cells = np.minimum(np.maximum((points / self.map_range * (1, -1) + 0.5) * (last + 1), 0), last).astype(np.intp)
        return self.road[cells[..., 1], cells[..., 0]]

    def looked_at(self, points: Array) -> NDArray[np.bool_]:
        """For each of [..., 2] points in the vehicle frame: whether it is in range, and a camera has looked there."""
        return np.asarray(depth_in_range(points, self.map_range) >= 0) & ~self.unseen.holds(points)

    def in_global_frame(self) -> "LocalMap":
        if self.global_from_fixed is None:
            return self
        pose = self.global_from_fixed @ self.ego_pose
        return replace(self, fixed_frame=self.global_frame, ego_pose=pose, global_frame="", global_from_fixed=None)


def describe_masked(masked: Mapping[str, str]) -> str:
    """One line, in which cameras with the same cause stand together."""
    names: dict[str, list[str]] = {}
    for name, cause in masked.items():
        names.setdefault(cause, []).append(name)
    return "; ".join(f"camera{'s' * (len(each) > 1)} {', '.join(each)}: {cause}" for cause, each in names.items())


def describe_unfamiliar(unfamiliar: Mapping[str, str]) -> str:
    """As `problem; fix`."""
    fix = "expect a poorer map, check the mounting, or fine-tune the model on this rig"
    return f"{describe_masked(unfamiliar).replace('; ', '. ')}; {fix}"
