"""Follows the rig while driving, and decides what is sure enough to be corrected."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from mambamap_ros.geometry.camera import MAX_CAMERAS, Camera
from mambamap_ros.geometry.poses import Array, make_pose
from mambamap_ros.mapper.calibration import rig_fit
from mambamap_ros.mapper.calibration.flow import Fit, Flow, Pair, rotation
from mambamap_ros.mapper.calibration.rig_fit import HEIGHT, NO_ESTIMATE, PITCH, Equations, Estimate, by_unknown
from mambamap_ros.mapper.calibration.road import find_patches

# Roads and suspensions alone seldom move the estimate by this much, so a right rig is left exactly as it is.
_LEAST = by_unknown((1.0, 0.45, 1.2, 0.11), (1.2, 0.9, 1.2))
_NOTABLE = by_unknown((1.5, 0.7, 1.5, 0.2), (1.5, 1.1, 2.0))
"""From here on it is the rig that is wrong, and not the road that is uneven."""
_CAR_HEIGHT_M = 1.5  # The heights here are for cameras this high, and grow with them.
_LEAST_SIGMAS = 2.5
_STEP = by_unknown((0.15, 0.08, 0.2, 0.02), (0.2, 0.15, 0.2))
"""Smaller changes are not worth planning the images anew."""
_LEAST_PATCHES = 5
# Past this, the measure no longer finds the road, and the mounting was stated wrongly in some other way.
_MOST = by_unknown((8, 12, 12, 1.0), (12, 12, 12))
_LEAST_PAIRS, _SETTLED_PAIRS, _MOST_PAIRS = 2, 12, 60
_FULL_PAIR, _MEMORY = 2.0, 20.0  # In camera heights travelled, and in pairs of that length.


class RigWatch:
    """It forgets by distance and not by time, so a standstill changes nothing."""

    def __init__(self, archive: list[Equations] | None = None) -> None:
        """`archive` is emptied, and gets every pair's equations."""
        self.names: list[str] = []
        self.estimate = NO_ESTIMATE
        self.applied = NO_ESTIMATE.values
        self.is_wrong = False
        self._scale = np.ones_like(self.applied)
        self._pairs: deque[Equations] = deque(maxlen=_MOST_PAIRS)
        self._lengths: deque[float] = deque(maxlen=_MOST_PAIRS)
        self._archive = archive
        if archive:
            archive.clear()

    @property
    def is_measured(self) -> bool:
        return len(self._pairs) >= _SETTLED_PAIRS and self.estimate.sigmas[PITCH] < _LEAST[PITCH]

    @property
    def is_settled(self) -> bool:
        """Whether more pairs are unlikely to change what is applied."""
        is_near = abs(self.estimate.values - self.applied) < _LEAST * self._scale
        return len(self._pairs) >= _SETTLED_PAIRS and bool(is_near.all())

    @property
    def tilt_sigma(self) -> Array:
        """Radians by which the rig may be rotated in one pair, against `best_guess`."""
        return np.asarray(np.radians(np.hypot(rig_fit.SWAY_DEG, self.estimate.sigmas[:3])))

    def best_guess(self, cameras: Sequence[Camera]) -> list[Camera]:
        return list(map(rig_fit.as_calibration(self.estimate.values, self.names).mounted, cameras))

    def add(self, pairs: Sequence[Pair], cameras: Sequence[Camera], flow: Flow, fit: Fit) -> float | None:
        """`cameras` are the `best_guess`. Returns the metres driven by the stated heights, if the road shows that."""
        self.names += [camera.name for camera in cameras if camera.name not in self.names]
        if len(self.names) > MAX_CAMERAS:  # Then they come and go under ever new names.
            del self.names[MAX_CAMERAS:]
            return None
        assumed, slots = self.estimate.values, [self.names.index(camera.name) for camera in cameras]
        parts, scales = [rig_fit.flow_equations(flow, fit, cameras, slots, assumed)], []
        tilt = rotation(fit.tilt)
        travels = flow.travel(fit.steps)
        for pair, camera, slot, step, travel in zip(pairs, cameras, slots, fit.steps, travels, strict=True):
            mounting = make_pose(camera.vehicle_from_camera[:3, 3], tilt @ camera.vehicle_from_camera[:3, :3])
            patches = find_patches(pair, mounting, step[:3, :3], travel)
            parts += rig_fit.road_equations(patches, camera, slot, fit.tilt, assumed)
            scales += (pair.after.camera.vehicle_from_camera[2, 3] / patches.heights).tolist()
        metres = float(np.linalg.norm(fit.steps[0, :2, 3]))
        self._scale[HEIGHT] = np.clip(flow.places[:, 2].mean() / _CAR_HEIGHT_M, 0.6, 2)
        self._pairs.append(rig_fit.joined(parts))
        self._lengths.append(min(1.0, metres / max(0.1, flow.places[:, 2].mean()) / _FULL_PAIR))
        if self._archive is not None:
            self._archive.append(self._pairs[-1])
        lengths = np.array(self._lengths)
        found = rig_fit.solve(
            self._pairs, lengths * np.exp((lengths.cumsum() - lengths.sum()) / _MEMORY), len(self.names)
        )
        self.estimate = Estimate(found.values.clip(-_MOST, _MOST), found.covariance)
        return metres * sorted(scales)[len(scales) // 2] if len(scales) >= _LEAST_PATCHES else None

    def decide(self) -> bool:
        """Brings `applied` up to date. Returns whether it changed by so much that earlier maps were wrong."""
        if len(self._pairs) < _LEAST_PAIRS:
            return False
        # Early on the road so far may mislead, and a correction is given up only when it has shrunk by half.
        early, leniency = max(1.0, _SETTLED_PAIRS / len(self._pairs)) ** 0.5, np.where(self.applied, 0.5, 1)
        wanted = self.estimate.beyond(leniency * early * _LEAST * self._scale, leniency * early * _LEAST_SIGMAS).round(
            2
        )
        change, notable = abs(wanted - self.applied), _NOTABLE * self._scale
        if (change >= _STEP).any():
            self.applied = wanted
        self.is_wrong = bool((abs(self.applied) >= notable * (0.7 if self.is_wrong else 1)).any())
        return bool((change >= notable).any())
