"""Finds cameras whose images decode well but do not show the road as it is now."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mambamap_ros.data.frame import Frame, Pixels
from mambamap_ros.geometry.drive_breaks import DriveWatch
from mambamap_ros.geometry.poses import Array, metres_apart, turn_deg

BLANK = "the image is blank: it is all one colour"
FROZEN = "the image is frozen: it repeats while the vehicle moves"
COVERED = "the image shows nothing: the lens is covered or dazzled, or there is no light"

_THUMBNAIL_SIDE = 100
_BLANK_SPREAD = 4  # Grey levels. A dark night has more noise than this.
# More than a parked vehicle's pose wanders, since a simulator's camera rightly repeats itself at a standstill.
_MOVED_M, _TURNED_DEG = 0.5, 2.0
# A scene has edges, which stand out from the rest of the image. Noise has none, nor has what lies on the lens.
_EDGE_SHARE = 0.003
_FAINTEST_EDGE, _CLEAR_EDGE, _OVER_NOISE = 4.5, 12.0, 5.5
_DARK = 40
_DARK_SPELL_NS = 1_200_000_000  # One camera alone may pass a wall at night.
_SAME_VIEW_M, _SAME_VIEW_SHARE = 6.0, 0.25


class _Picture(NamedTuple):
    thumbnail: Pixels
    pose: Array | None
    """Where the camera first showed it."""
    stuck: bool = False


class CameraWatch:
    def __init__(self) -> None:
        self._pictures: dict[str, _Picture] = {}
        self._views: dict[str, _Picture] = {}
        self._clear_ns: dict[str, int] = {}
        self._drive = DriveWatch()

    def faults(self, frame: Frame, samples: Mapping[str, Pixels]) -> dict[str, str]:
        """Takes the frame's grey samples, and returns the cause for each camera that is not to be used."""
        if self._drive.add(frame.stamped_pose):  # Later poses cannot be compared with these. Stuck stays stuck.
            self._pictures, self._views = (
                {name: picture._replace(pose=None) for name, picture in each.items()}
                for each in (self._pictures, self._views)
            )
        thumbnails = {name: _thumbnail(sample) for name, sample in samples.items()}
        empty = {name for name, thumbnail in thumbnails.items() if not _shows_a_scene(thumbnail)}
        staying = {name for name, each in thumbnails.items() if self._view_stays(name, each, frame.ego_pose)}
        frozen, faults = self._frozen(thumbnails, frame.ego_pose), {}
        for name in thumbnails:
            if name not in empty:
                self._clear_ns[name] = frame.stamp_ns
            is_passing = abs(frame.stamp_ns - self._clear_ns.get(name, -np.inf)) < _DARK_SPELL_NS
            if name in empty and np.ptp(samples[name]) <= _BLANK_SPREAD:
                faults[name] = BLANK
            elif name in frozen and name not in empty:
                faults[name] = FROZEN
            elif name in staying or (name in empty and (2 * len(empty) > len(samples) or not is_passing)):
                faults[name] = COVERED
        return faults

    def _frozen(self, thumbnails: Mapping[str, Pixels], pose: Array | None) -> set[str]:
        earlier = self._pictures
        same = {n for n, now in thumbnails.items() if n in earlier and np.array_equal(now, earlier[n].thumbnail)}
        for name, thumbnail in thumbnails.items():
            picture = earlier[name] if name in same else _Picture(thumbnail, pose)
            first_pose = pose if picture.pose is None else picture.pose
            if first_pose is None or pose is None:  # Then the other cameras are the only sign of motion.
                moved = name in same and 2 * len(same) < len(thumbnails)
            else:
                moved = metres_apart(first_pose, pose) > _MOVED_M or turn_deg(first_pose, pose) > _TURNED_DEG
            self._pictures[name] = _Picture(thumbnail, first_pose, picture.stuck or moved)
        return {name for name in thumbnails if self._pictures[name].stuck}

    def _view_stays(self, name: str, thumbnail: Pixels, pose: Array | None) -> bool:
        """A cover with sharp edges gives itself away by coming along."""
        view = self._views.get(name)
        if view is None or view.thumbnail.shape != thumbnail.shape or (view.pose is None and not view.stuck):
            self._views[name] = _Picture(thumbnail, pose)
        elif view.stuck or (
            pose is not None and view.pose is not None and metres_apart(view.pose, pose) > _SAME_VIEW_M
        ):
            # The last frame too, since a recording that loops comes back to the same view.
            stays = all(_is_same_view(each.thumbnail, thumbnail) for each in (view, self._pictures[name]))
            self._views[name] = _Picture(thumbnail, pose, stays)
        return self._views[name].stuck


def _thumbnail(sample: Pixels) -> NDArray[Any]:
    factor = max(1, round(max(sample.shape) / _THUMBNAIL_SIDE))
    whole = sample[: max(factor, len(sample) // factor * factor), : max(factor, sample.shape[1] // factor * factor)]
    return cv2.resize(whole, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def _is_same_view(earlier: Pixels, later: Pixels) -> bool:
    before, now = _detail(earlier), _detail(later)
    change = now - before * float(np.vdot(before, now) / (np.vdot(before, before) + 1))  # The exposure may change.
    return bool(np.vdot(change, change) < _SAME_VIEW_SHARE * np.vdot(now, now)) and not _has_edges(change)


def _shows_a_scene(thumbnail: Pixels) -> bool:
    if _has_edges(_detail(thumbnail)):
        return True
    # In the dark, only coarser shapes may stand out from the noise.
    sizes = [(max(1, thumbnail.shape[1] // factor), max(1, len(thumbnail) // factor)) for factor in (2, 4)]
    coarser = (cv2.resize(thumbnail, size, interpolation=cv2.INTER_AREA) for size in sizes)
    return bool(thumbnail.mean() < _DARK) and any(_has_edges(_detail(each)) for each in coarser)


def _detail(thumbnail: NDArray[Any]) -> NDArray[Any]:
    return thumbnail - cv2.boxFilter(thumbnail, cv2.CV_32F, (3, 3))


def _has_edges(detail: NDArray[Any]) -> bool:
    strength, enough = abs(detail), _EDGE_SHARE * detail.size
    if np.count_nonzero(strength > _CLEAR_EDGE) > enough:
        return True
    return bool(np.count_nonzero(strength > max(_FAINTEST_EDGE, _OVER_NOISE * float(np.median(strength)))) > enough)
