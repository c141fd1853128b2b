"""Calibration that can be used but is unlikely to be true."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from mambamap_ros.doctor.findings import Finding
from mambamap_ros.geometry.camera import Camera

_HEIGHTS_M = (0.3, 4.5)
_NOTABLE_ROLL_DEG = 10
_MOST_PITCH_DEG = 60
_DIRECTIONS = {"front": (1, 0), "back": (-1, 0), "rear": (-1, 0), "left": (0, 1), "right": (0, -1)}
_CHECK_TF = "check its mounting in TF or the rig file against the ground grid"


def describe(camera: Camera) -> str:
    x, y, z = camera.vehicle_from_camera[:3, 3]
    lens = "fisheye" if camera.lens == "fisheye" else "distorted" if camera.is_distorted else "no distortion"
    rolled = f", rolled by {roll:.0f}°" if abs(roll := np.degrees(camera.roll)) > _NOTABLE_ROLL_DEG else ""
    return (
        f"{camera.width}x{camera.height}, {lens}, at x {x:.2f} y {y:.2f} z {z:.2f} m, "
        f"heading {round(np.degrees(camera.heading))}°, pitch {round(_pitch_deg(camera))}°{rolled}"
    )


def mounting_findings(cameras: Sequence[Camera]) -> Iterator[Finding]:
    for camera in cameras:
        name, pose, pitch = camera.name, camera.vehicle_from_camera, _pitch_deg(camera)
        if not _HEIGHTS_M[0] <= pose[2, 3] <= _HEIGHTS_M[1]:
            yield Finding(
                False,
                f"camera {name} is {pose[2, 3]:.2f} m above the vehicle frame, which is taken for the road",
                "write its mounting in metres, and set vehicle_frame to one on the ground",
            )
        if abs(pitch) > _MOST_PITCH_DEG:
            yield Finding(False, f"camera {name} looks {abs(pitch):.0f}° {'up' if pitch > 0 else 'down'}", _CHECK_TF)
            continue
        if side := _side_not_faced(camera):
            heading = round(np.degrees(camera.heading))
            yield Finding(False, f"camera {name} is named '{side}' but has a heading of {heading}°", _CHECK_TF)
    for one, other in combinations(cameras, 2):
        if np.allclose(one.vehicle_from_camera, other.vehicle_from_camera, atol=1e-6):
            yield Finding(
                False,
                f"cameras {one.name} and {other.name} have the same mounting",
                "give each its own frame_id, or leave one out of image_topics",
            )


def _pitch_deg(camera: Camera) -> float:
    return float(np.degrees(np.arcsin(np.clip(camera.vehicle_from_camera[2, 2], -1, 1))))


def _side_not_faced(camera: Camera) -> str:
    """A stereo pair's left and right both look ahead, so only a camera that looks away from its side counts."""
    facing = np.array([np.cos(camera.heading), np.sin(camera.heading)])
    words = re.findall(r"[a-z]+", camera.name.lower())
    return next((word for word in words if word in _DIRECTIONS and facing @ _DIRECTIONS[word] < -0.7), "")
