"""What the vehicle has found out about its own rig and clock, and so corrects."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.spatial.transform import Rotation

from mambamap_ros.data.frame import Frame
from mambamap_ros.geometry.camera import Camera
from mambamap_ros.geometry.poses import Array, make_pose, planar_pose
from mambamap_ros.settings import Settings

# Why the memory is cleared when a fault comes to light. Each says something of the maps before it too.
STALLED = "the pose stands still while the images show driving; check the odometry"
RIG_CHANGED = "the rig's calibration was corrected"
CLOCK_CHANGED = "the images' clock was corrected"
CAMERAS_SWAPPED = "swapped cameras were found"


class CameraCorrection(Settings, extra="ignore"):
    """About the camera's own centre."""

    roll_deg: float = 0.0
    """To the right."""
    pitch_deg: float = 0.0
    """Down."""
    heading_deg: float = 0.0
    """To the left."""


class Calibration(Settings, extra="ignore"):
    """How the cameras really are, against their stated mountings. Angles are about the vehicle's axes (REP 103)."""

    state: Literal["off", "measuring", "confirmed", "corrected"] = "off"
    roll_deg: float = 0.0
    pitch_deg: float = 0.0
    heading_deg: float = 0.0
    height_m: float = 0.0
    cameras: dict[str, CameraCorrection] = Field(default_factory=dict)
    """Only those that are off by themselves."""
    clock_offset_s: float = 0.0
    """What must be added to the images' stamps to put them on the poses' clock."""

    @property
    def moves_cameras(self) -> bool:
        return bool(self.roll_deg or self.pitch_deg or self.heading_deg or self.height_m or self.cameras)

    def mounted(self, camera: Camera) -> Camera:
        """The camera where it really is."""
        if not self.moves_cameras:
            return camera
        mounting = camera.vehicle_from_camera.copy()
        if own := self.cameras.get(camera.name):
            turn = level_axes(camera) @ (own.roll_deg, own.pitch_deg, own.heading_deg)
            mounting[:3, :3] = _rotation(turn) @ mounting[:3, :3]
        rig = make_pose((0, 0, self.height_m), _rotation(np.array([self.roll_deg, self.pitch_deg, self.heading_deg])))
        return replace(camera, vehicle_from_camera=rig @ mounting)

    def applied_to(self, frame: Frame) -> Frame:
        """With every camera where it really is."""
        if not self.moves_cameras:
            return frame
        return replace(frame, images=[replace(image, camera=self.mounted(image.camera)) for image in frame.images])

    def findings(self) -> Iterator[str]:
        """Each as `problem; fix`. A correction that is too slight to blame the rig for is none."""
        if self.state != "corrected":
            return
        rig = _angles(self) + _said(self.height_m, "{:.2f} m", "higher over the road", "lower over the road")
        wrong = {"the rig": rig} if rig else {}
        wrong |= {f"camera {name}": _angles(own) for name, own in self.cameras.items()}
        for what, ways in wrong.items():
            yield (
                f"against its stated mounting, {what} is {' and '.join(ways)}; to be right from the first frame, "
                "run `mambamap calibrate` on a bag and set rig to its file"
            )
        if offset := self.clock_offset_s:
            yield (
                f"the images' stamps are {abs(offset):.2f} s {'behind' if offset > 0 else 'ahead of'} the poses' "
                f"clock; use one clock, or add {offset:.2f} to clock_offset"
            )


OFF = Calibration()


def level_axes(camera: Camera) -> Array:
    """As columns: the camera's forward, left and up, were it level."""
    return planar_pose(0, 0, camera.heading)[:3, :3]


def _rotation(degrees: Array) -> Array:
    return np.asarray(Rotation.from_rotvec(degrees, degrees=True).as_matrix())


def _angles(of: Calibration | CameraCorrection) -> list[str]:
    return [
        *_said(of.pitch_deg, "pitched {:.1f}°", "down", "up"),
        *_said(of.roll_deg, "rolled {:.1f}°", "to the right", "to the left"),
        *_said(of.heading_deg, "turned {:.1f}°", "to the left", "to the right"),
    ]


def _said(value: float, amount: str, positive: str, negative: str) -> list[str]:
    return [f"{amount.format(abs(value))} {positive if value > 0 else negative}"] if value else []
