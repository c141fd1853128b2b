"""When two poses cannot be of one drive."""

import numpy as np

from mambamap_ros.geometry.poses import Array

_LONGEST_GAP_S = 5.0
_FASTEST_M_PER_S = 100.0
_POSE_SLACK_M = 1.0

POSE_JUMPED = "the pose jumped"


def why_another_drive(seconds: float, before: Array, after: Array) -> str:
    """Why two poses, `seconds` apart, cannot be of one drive. Empty if they can."""
    if seconds < 0:
        return "time went backwards"
    if seconds > _LONGEST_GAP_S:
        return f"there was a gap of over {_LONGEST_GAP_S:g} s"
    moved = np.linalg.norm(after[:3, 3] - before[:3, 3])
    return POSE_JUMPED if moved > _POSE_SLACK_M + _FASTEST_M_PER_S * seconds else ""
