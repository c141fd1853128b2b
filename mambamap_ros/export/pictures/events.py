"""What went wrong at a frame, or was put right. The page marks it on its time line, and the picture names it."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from mambamap_ros.data.local_map import LocalMap, describe_masked
from mambamap_ros.geometry.poses import metres_apart, turn_deg

# A localiser corrects the odometry by less than this all the time.
_NOTABLE_M, _NOTABLE_DEG = 0.5, 2.0


class Kind(str, Enum):
    """Each is a row of the time line."""

    MASKED = "camera masked"
    NO_POSE = "no pose"
    MEMORY_CLEARED = "memory cleared"
    CORRECTION = "correction"
    SKIPPED = "images skipped"


class Event(NamedTuple):
    kind: Kind
    cause: str
    """Frames in a row with the same kind and cause make one mark."""


def events_of(local_map: LocalMap, previous: LocalMap | None = None) -> Iterator[Event]:
    """`previous` is the drive's map before this one."""
    if local_map.masked:
        yield Event(Kind.MASKED, describe_masked(local_map.masked))
    if not local_map.has_pose:
        yield Event(Kind.NO_POSE, local_map.no_pose_cause)
    elif local_map.memory_cleared:
        yield Event(Kind.MEMORY_CLEARED, local_map.memory_cleared)
    if previous and previous.calibration != local_map.calibration:
        said = [finding.partition("; ")[0] for finding in local_map.calibration.findings()]
        if said != [finding.partition("; ")[0] for finding in previous.calibration.findings()]:
            yield Event(Kind.CORRECTION, "; ".join(said) or "the stated calibration is right again")
    if previous and previous.global_from_fixed is not None and local_map.global_from_fixed is not None:
        before, after = previous.global_from_fixed @ local_map.ego_pose, local_map.in_global_frame().ego_pose
        metres, degrees = metres_apart(before, after), turn_deg(before, after)
        if metres > _NOTABLE_M or degrees > _NOTABLE_DEG:
            cause = f"the pose in {local_map.global_frame} moved by {metres:.1f} m and {degrees:.1f}°"
            yield Event(Kind.CORRECTION, cause)
