"""What a frame's pose must satisfy before it reaches the network or the memory."""

from dataclasses import replace

import numpy as np

from mambamap_ros.data.frame import Frame
from mambamap_ros.errors import InputError


def with_checked_pose(frame: Frame) -> Frame:
    """With a float64 copy of its pose, or with no pose if any of its poses is not finite."""
    if frame.ego_pose is None:
        return frame
    pose = np.array(frame.ego_pose, dtype=np.float64)
    poses = [pose, *(np.asarray(image.ego_pose) for image in frame.images if image.ego_pose is not None)]
    if any(each.shape != (4, 4) for each in poses):
        raise InputError("an ego pose must be a 4x4 matrix")
    if not np.isfinite(poses).all():
        return replace(frame, ego_pose=None, no_pose_cause="the pose is not finite")
    if not np.allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=0.01):
        raise InputError("the ego pose's upper left 3x3 must be a rotation")
    return replace(frame, ego_pose=pose)
