"""The rig's roll, pitch, heading and height, and each camera's own three angles, from many pairs of frames.

Each pair gives a few linear equations in them. What a pair's measurements share, such as the body's sway and the
road's camber, is allowed for first, so that many corners or patches cannot make one pair count for much.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mambamap_ros.data.calibration import Calibration, CameraCorrection, level_axes
from mambamap_ros.geometry.camera import MAX_CAMERAS, Camera
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.calibration.flow import TURN_SIGMA, Fit, Flow
from mambamap_ros.mapper.calibration.road import Patches

# The unknowns, in degrees and metres: these four, and then each camera's own roll, pitch and heading.
ROLL, PITCH, HEADING, HEIGHT = range(4)
_RIG = 4
_UNKNOWNS = _RIG + 3 * MAX_CAMERAS

SWAY_DEG = np.array([0.4, 0.3, 0.6])
"""Of the body against its direction of travel, from one pair to the next."""
_CAMERA_NOISE_DEG = 0.25
_PATCH_NOISE, _ROAD_NOISE = 0.04, 0.04  # In camera heights.
_CAMBER, _ANY_SLOPE, _BEND_DEG = 0.015, 0.1, 0.35
_LEAST_PATCHES, _LEAST_PATCHES_A_SIDE = 3, 2
_RIG_PRIOR = np.array([2.0, 3.0, 1.0, 0.5])
_CAMERA_PRIOR_DEG = 0.2  # With heavy tails: most cameras are nearly right, and a knocked one is far off.
_OUTLIER_SIGMAS = 2.0


class Equations(NamedTuple):
    """`slopes` @ unknowns = `values`, each with a standard deviation of one."""

    slopes: Array
    values: Array


class Estimate(NamedTuple):
    values: Array
    covariance: Array

    @property
    def sigmas(self) -> Array:
        return np.sqrt(self.covariance.diagonal())

    def beyond(self, least: Array, least_sigmas: Array) -> Array:
        """The values that pass both, and zero for the rest.

        Pitch and height trade off, so as each of the rig's is taken for zero, the others are fitted anew.
        """
        values, covariance, left = self.values, self.covariance, [ROLL, PITCH, HEADING, HEIGHT]
        while True:
            margins = abs(values) / np.maximum(least, least_sigmas * np.sqrt(abs(covariance.diagonal())))
            if not left or margins[weakest := min(left, key=margins.__getitem__)] >= 1:
                return np.where(margins >= 1, values, 0)
            left.remove(weakest)
            gain = covariance[weakest] / covariance[weakest, weakest]
            values, covariance = values - gain * values[weakest], covariance - np.outer(gain, covariance[weakest])


NO_ESTIMATE = Estimate(np.zeros(_UNKNOWNS), np.diag(np.append(_RIG_PRIOR, np.ones(_UNKNOWNS - _RIG)) ** 2))


def by_unknown(rig: Sequence[float], camera: Sequence[float]) -> Array:
    """From a figure for each of the rig's four, and for a camera's three."""
    return np.concatenate([rig, np.tile(camera, MAX_CAMERAS)])


def as_calibration(values: Array, names: Sequence[str]) -> Calibration:
    """`names` are the cameras in the order of their unknowns."""
    roll, pitch, heading, height, *own = values.tolist()
    cameras = {
        name: CameraCorrection(roll_deg=right, pitch_deg=down, heading_deg=left)
        for name, right, down, left in zip(names, own[::3], own[1::3], own[2::3], strict=False)
        if right or down or left
    }
    return Calibration(roll_deg=roll, pitch_deg=pitch, heading_deg=heading, height_m=height, cameras=cameras)


def flow_equations(flow: Flow, fit: Fit, cameras: Sequence[Camera], slots: Sequence[int], assumed: Array) -> Equations:
    """Each camera must see the world stream away from where the vehicle goes. They were mounted as `assumed` says."""
    count = len(cameras)
    by_tilts = (flow.owner == np.arange(count)[:, None])[:, None] * fit.by_tilt
    slopes = np.radians(np.concatenate([fit.by_turn, by_tilts.reshape(3 * count, -1)]))
    information, pull = slopes @ slopes.T, -slopes @ fit.errors
    turn = np.linalg.solve(information[:3, :3] + np.diag(np.degrees(TURN_SIGMA) ** -2.0), information[:3, 3:]).T
    information, pull = information[3:, 3:] - turn @ information[:3, 3:], pull[3:] - turn @ pull[:3]

    tilts = np.zeros((count, 3, _UNKNOWNS))
    tilts[..., :3] = np.eye(3)
    for tilt, camera, slot in zip(tilts, cameras, slots, strict=True):
        tilt[:, _RIG + 3 * slot :][:, :3] = level_axes(camera)
    shared = np.tile(np.diag(SWAY_DEG**2), (count, count)) + _CAMERA_NOISE_DEG**2 * np.eye(3 * count)
    return _equations(information, pull, shared, tilts.reshape(3 * count, -1), assumed)


def road_equations(patches: Patches, camera: Camera, slot: int, tilt: Array, assumed: Array) -> list[Equations]:
    """The patches must lie level, at the vehicle frame's height. `camera` was rotated by `tilt` to find them."""
    (ahead, _, height), axis = camera.vehicle_from_camera[:3, 3], level_axes(camera)[:, 1]
    errors, noise = patches.heights - height, _PATCH_NOISE * height
    agreeing = (abs(errors - errors[:, None]) < _OUTLIER_SIGMAS * noise).sum(axis=1)
    if agreeing.max(initial=0) < max(_LEAST_PATCHES, len(errors) / 3):
        return []
    # The road's level, its slope to the side, and the camera's pitch against it.
    slopes = np.array([np.ones(len(errors)), patches.sideways, -np.radians(patches.levers)])
    expected = errors[agreeing.argmax()]
    for _ in range(2):
        weighted = slopes * (noise / (noise**2 + ((errors - expected) / _OUTLIER_SIGMAS) ** 2)) ** 2
        information = weighted @ slopes.T
        expected = np.linalg.solve(information + np.diag([1e-6, 0.05**-2, 1]), weighted @ errors) @ slopes
    pull = weighted @ (errors + slopes[2] * np.degrees(tilt @ axis))
    effects = np.zeros((3, _UNKNOWNS))
    effects[0, HEIGHT], effects[0, PITCH] = 1, -np.radians(ahead)
    effects[1, ROLL], effects[1, _RIG + 3 * slot] = np.radians([1, axis[1]])
    effects[2, :3], effects[2, _RIG + 3 * slot + PITCH] = axis, 1
    # A wet road shows little texture, and its few patches may lie on a pavement, which would pass for a roll.
    sides = patches.sideways[abs(errors - expected) < noise]
    spans_the_track = min((sides > 0).sum(), (sides < 0).sum()) >= _LEAST_PATCHES_A_SIDE
    shared = np.diag([_ROAD_NOISE * height, _CAMBER if spans_the_track else _ANY_SLOPE, _BEND_DEG]) ** 2
    return [_equations(information, pull, shared, effects, assumed)]


def joined(parts: Iterable[Equations]) -> Equations:
    return Equations(*map(np.concatenate, zip(*parts, strict=True)))


def solve(pairs: Sequence[Equations], weights: Array, camera_count: int) -> Estimate:
    """By robust least squares. `weights` has one for each pair."""
    (slopes, values), used = joined(pairs), _RIG + 3 * camera_count
    slopes, weights = slopes[:, :used].copy(), np.repeat(weights, [len(pair.values) for pair in pairs])
    trust, prior = weights, NO_ESTIMATE.sigmas[:used] ** -2.0
    for _ in range(4):
        weighted = slopes.T * trust
        covariance = np.linalg.inv(weighted @ slopes + np.diag(prior))
        found = covariance @ (weighted @ values)
        trust = weights / (1 + ((slopes @ found - values) / _OUTLIER_SIGMAS) ** 2)
        prior[_RIG:] = 1 / (_CAMERA_PRIOR_DEG**2 + found[_RIG:] ** 2 / 2)
    estimate = Estimate(NO_ESTIMATE.values.copy(), NO_ESTIMATE.covariance.copy())
    estimate.values[:used], estimate.covariance[:used, :used] = found, covariance
    return estimate


def _equations(information: Array, pull: Array, shared: Array, effects: Array, assumed: Array) -> Equations:
    """From normal equations in `effects` @ (unknowns - `assumed`) plus an error with the covariance `shared`."""
    damping = np.linalg.inv(np.eye(len(pull)) + information @ shared)
    strengths, directions = np.linalg.eigh(damping @ information)
    kept = strengths > 1e-3 / shared.diagonal().max()
    roots, directions = np.sqrt(strengths[kept]), directions.T[kept]
    slopes = roots[:, None] * directions @ effects
    return Equations(slopes, directions @ damping @ pull / roots + slopes @ assumed)
