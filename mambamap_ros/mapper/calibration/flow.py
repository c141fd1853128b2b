"""How the corners of a pair of frames moved, and how well a motion of the vehicle explains that.

A thing that stands still moves straight away from the direction of travel, once the vehicle's turn is taken out.
Vectors are columns here, [3, n], in the vehicle frame.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mambamap_ros.geometry.camera import Camera
from mambamap_ros.geometry.poses import Array, make_pose, planar_pose
from mambamap_ros.mapper.calibration.glances import Glance, matches

NOISE = np.radians(0.15)
"""Of a corner's direction."""
FITS = np.radians(0.4)
_STILL_PIXELS = 2.5
_BELOW_HORIZON = np.sin(np.radians(-5))
TURN_SIGMA = np.radians([0.5, 0.5, 3.0])  # Of the poses' roll, pitch and yaw. Odometry may be flat, or late.
_NARROWING = (4, 2, 1, 1)
_TURNS = np.radians(np.arange(-30, 30.1, 0.75), dtype=np.float32)[:, None]


class Pair(NamedTuple):
    """Two glances of one camera, and the pixels of the corners that both show."""

    before: Glance
    after: Glance
    start: Array
    end: Array

    @classmethod
    def of(cls, before: Glance, after: Glance) -> "Pair":
        return cls(before, after, *matches(before, after))

    @property
    def moved(self) -> NDArray[np.bool_]:
        return np.asarray(np.hypot(*(self.end - self.start).T) > _STILL_PIXELS)


class Flow(NamedTuple):
    """The matches of some cameras as directions, each in the vehicle frame of its own time."""

    start: Array
    end: Array
    owner: NDArray[np.intp]
    """Each match's camera."""
    moved: NDArray[np.bool_]
    places: Array
    """[cameras, 3]: where they are mounted."""

    @classmethod
    def of(cls, pairs: Sequence[Pair], cameras: Sequence[Camera]) -> "Flow":
        """As if each pair were taken by that camera."""
        rays = []
        for pair, camera in zip(pairs, cameras, strict=True):
            lift = camera.vehicle_from_camera[:3, :3] @ np.linalg.inv(pair.after.pixel_from_camera(camera))
            rays.append(lift[:, :2] @ np.array([pair.start.T, pair.end.T]) + lift[:, 2:])
        both, moved = np.concatenate(rays, axis=2), np.concatenate([pair.moved for pair in pairs])
        start, end = both / np.sqrt((both * both).sum(axis=1, keepdims=True))
        owner = np.repeat(np.arange(len(pairs)), [len(pair.start) for pair in pairs])
        kept = moved | (start[2] > _BELOW_HORIZON)  # The rest is the bonnet, or the vehicle's own shadow.
        places = np.array([camera.vehicle_from_camera[:3, 3] for camera in cameras])
        return cls(start[:, kept], end[:, kept], owner[kept], moved[kept], places)

    def of_cameras(self, indices: Sequence[int]) -> "Flow":
        """Without the others' matches."""
        if len(indices) == len(self.places):
            return self
        kept = np.isin(self.owner, indices)
        return Flow(self.start[:, kept], self.end[:, kept], self.owner[kept], self.moved[kept], self.places)

    def travel(self, steps: Array) -> Array:
        """[cameras, 3]: how far each moves. `steps` [cameras, 4, 4] are the vehicle's later poses in its earlier."""
        return np.asarray((steps[:, :3, :3] @ self.places[..., None])[..., 0] + steps[:, :3, 3] - self.places)

    def under(self, steps: Array) -> tuple[Array, Array]:
        """For each match: its later direction in the earlier frame, and the direction of travel."""
        travel = self.travel(steps)
        heading = travel / (np.linalg.norm(travel, axis=1, keepdims=True) + 1e-9)
        return np.einsum("nij,jn->in", steps[self.owner, :3, :3], self.end), heading[self.owner].T

    def fitting(self, steps: Array) -> NDArray[np.bool_]:
        """The matches that moved, and as `steps` say."""
        return np.asarray(_misfit(self.start, *self.under(steps)) < FITS) & self.moved


class Fit(NamedTuple):
    steps: Array
    """With the turn that the images show."""
    turn_sigma: Array
    """Of its roll, pitch and yaw."""
    tilt: Array
    """The rotation of the whole rig that makes the vehicle travel where `steps` say, as a vector."""
    by_turn: Array
    by_tilt: Array
    """[3, n]: how each match's error changes with the turn, and with a rotation of its camera."""
    errors: Array
    """Before either. All three are in standard deviations, and near zero for a false match."""
    support: int
    """How many matches that moved are explained."""


def on_road(step: Array) -> Array:
    """A vehicle rises only as far as it pitches. Heights in poses are often flat, or noisy."""
    return make_pose((*step[:2, 3], step[2, :2] @ step[:2, 3] / 2), step[:3, :3])


def fit_motion(flow: Flow, steps: Array, tilt_sigma: Array) -> Fit:
    """Refines `steps` by robust least squares."""
    start, (end, heading) = flow.start, flow.under(steps)
    prior, change = np.diag(np.concatenate([TURN_SIGMA, tilt_sigma]) ** -2.0), np.zeros(6)
    across, back = _cross(heading, start), _cross(end, heading)
    scale = 1 / np.sqrt(_dot(across, across) + _dot(back, back) + 1e-4)
    errors, by_turn = _dot(across, end) * scale, _cross(end, across) * scale
    by_tilt = _cross(start, back) * scale + steps[0, :3, :3].T @ by_turn
    # Without the change of `scale`, noise would draw the direction of travel towards where the corners are.
    by_tilt -= _cross(heading, _dot(heading, start) * start + _dot(heading, end) * end) * errors * scale**2
    slopes = np.concatenate([by_turn, by_tilt])
    for width in _NARROWING:
        turn, tilt = rotation(change[:3]), rotation(change[3:])
        misfit = _misfit(start, turn @ end, tilt.T @ heading)
        weights = 1 / (NOISE * (1 + (misfit / (2 * width * NOISE)) ** 2))
        weighted = slopes * weights
        information = weighted @ weighted.T + prior
        change = -np.linalg.solve(information, weighted @ (errors * weights))
    turned = steps.copy()
    turned[:, :3, :3] = rotation(change[:3]) @ steps[:, :3, :3]
    sigma, support = np.sqrt(np.linalg.inv(information).diagonal()[:3]), int((flow.moved & (misfit < FITS)).sum())
    return Fit(turned, sigma, change[3:], weighted[:3], weighted[3:], errors * weights, support)


def search_motion(flow: Flow, metres: float) -> Array:
    """[cameras, 4, 4]: the arc of that length, backwards if negative, that explains most. It needs no pose."""
    cos, sin = np.cos(_TURNS), np.sin(_TURNS)
    (x, y, z), (at_x, at_y, _) = flow.end.astype(np.float32), flow.places[flow.owner].T.astype(np.float32)
    forward = metres * np.cos(_TURNS / 2) + (cos - 1) * at_x - sin * at_y
    left = metres * np.sin(_TURNS / 2) + sin * at_x + (cos - 1) * at_y
    length = np.sqrt(forward**2 + left**2) + 1e-6
    end, heading = (cos * x - sin * y, sin * x + cos * y, z), (forward / length, left / length, 0)
    misfit = _misfit(flow.start.astype(np.float32), end, heading)
    turn = float(_TURNS[(1 / (1 + (misfit / FITS) ** 2)).sum(axis=1).argmax(), 0])
    return np.tile(planar_pose(metres * np.cos(turn / 2), metres * np.sin(turn / 2), turn), (len(flow.places), 1, 1))


def rotation(vector: Array) -> Array:
    return np.asarray(cv2.Rodrigues(vector)[0])


def _misfit(start: Any, end: Any, heading: Any) -> Any:
    """Radians by which each match leaves its line, or moves along it the wrong way."""
    ahead, later_ahead = _dot(heading, start), _dot(heading, end)
    wrong_way = np.minimum(ahead * _dot(start, end) - later_ahead, 0)
    return np.sqrt((_dot(_cross(heading, start), end) ** 2 + wrong_way**2) / (2.0001 - ahead**2 - later_ahead**2))


def _dot(a: Any, b: Any) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _cross(a: Any, b: Any) -> Any:
    """Several times as quick as numpy's for so few."""
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])
