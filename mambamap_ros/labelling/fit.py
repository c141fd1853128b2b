"""Whether a map lies under a drive, on which level, and where it stops."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import shapely
from scipy.ndimage import minimum_filter1d
from scipy.spatial import KDTree

from mambamap_ros.geometry.polylines import arc_lengths, as_complex, as_pairs, dotted, resample
from mambamap_ros.geometry.poses import Array
from mambamap_ros.labelling.recording import Recording
from mambamap_ros.sources.datasets.site.lines import runs
from mambamap_ros.sources.datasets.site.site_map import SiteMap

_NEAR_M = 15.0
_BESIDE_LANE_M, _ON_KERB_M = 0.5, 0.5
_METRES_A_RADIAN, _HALF_LANE_M = 2.0, 2.2
_SPOILT_M = 11
_SHIFTS = (np.arange(-12, 13)[:, None] + 1j * np.arange(-12, 13)).ravel()
_MOST_TRIED = 400
_GOOD, _LEAST, _GAIN = 0.85, 0.6, 0.2
_BLIND_M, _SHORTEST_M = 45.0, 15.0


class _Dots(NamedTuple):
    """Lines as points a metre apart."""

    places: Any
    headings: Any
    heights: Array
    half_widths: Array

    @classmethod
    def of(cls, lines: list[Array], half_widths: list[Array] | None = None) -> "_Dots":
        points = np.concatenate([np.empty((0, 3)), *lines])
        steps = as_complex(np.concatenate([np.empty((0, 2)), *(np.gradient(line[:, :2], axis=0) for line in lines)]))
        widths = np.concatenate(half_widths) if half_widths else np.zeros(len(points))
        return cls(as_complex(points[:, :2]), np.exp(1j * np.angle(steps)), points[:, 2], widths)


class Fit:
    def __init__(self, site: SiteMap, recording: Recording) -> None:
        self.site, self.recording = site, recording
        self._places = as_complex(recording.positions)
        self._headings = np.exp(1j * np.arctan2(recording.poses[:, 1, 0], recording.poses[:, 0, 0]))
        cells = np.unique(recording.positions.round(-1), axis=0)
        near = site.near(shapely.points(cells), 3 * _NEAR_M)
        centres, widths = [], []
        for lane in near["lanes"]:
            left, right = (resample(side.points, len(lane.centre)) for side in (lane.left, lane.right))
            for way in (1,) if lane.one_way and site.lanes_fill_road else (1, -1):
                centres.append(lane.centre[::way])
                widths.append(np.linalg.norm(left - right, axis=1)[::way] / 2)
        self._lanes = _Dots.of(centres, widths)
        self._by_course = KDTree(_course(self._lanes.places, self._lanes.headings))
        self._kerbs = KDTree(as_pairs(_Dots.of([dotted(line, 0.5) for line in near["borders"]]).places))
        lines = [] if site.lanes_fill_road else [*near["borders"], *(each.points for each in near["paint"])]
        self._guides = _Dots.of([*centres, *(dotted(line, 1) for line in lines)])
        self._by_place = KDTree(as_pairs(self._guides.places))
        self._gaps = self._by_place.query(recording.positions)[0]

    @cached_property
    def score(self) -> float:
        """For choosing among the frames that a map may mean. A frame adds 1 in the middle of a lane."""
        return float(((1 - self._off_centre(self._places, self._headings) / _HALF_LANE_M / 2) * self.covered).sum())

    @property
    def metres_off_centre(self) -> float:
        """Typically. It is 0 if the map's lanes cannot tell."""
        if not self.site.lanes_fill_road:
            return 0.0
        places, headings = self._places[self.covered], self._headings[self.covered]
        rows = self._by_course.query(_course(places, headings))[1]
        aside = abs(((places - self._lanes.places[rows]) / self._lanes.headings[rows]).imag)
        return float(np.median(aside * (self._lanes.half_widths[rows] < _HALF_LANE_M)))

    @cached_property
    def problem(self) -> str:
        """Why the map does not lie under the drive. Empty if it does."""
        places, headings = self._course_near_map()
        share = self._share(places, headings) if len(places) else 0
        if len(places) and share < _GOOD:
            shares = np.array([self._share(places + shift, headings) for shift in _SHIFTS])
            better = _SHIFTS[shares > max(_GOOD, share + _GAIN)]
            if len(better) and (self.site.lanes_fill_road or share < _LEAST):
                best = min(better, key=lambda by: self._off_centre(places + by, headings).mean() + 0.1 * abs(by))
                return f"the drive lies about {abs(best):.0f} m to one side of the map's roads"
        if share >= _LEAST and self.covered.any():
            return ""
        positions = self.recording.positions[:: 1 + len(self._places) // _MOST_TRIED]
        gaps = np.linalg.norm(self.site.nearest(positions) - positions, axis=1)
        if gaps.min() > _NEAR_M:
            return f"the drive comes no nearer to the map than {gaps.min():,.0f} m"
        return f"the drive does not follow the map's roads, and is up to {gaps.max():,.0f} m from them"

    @cached_property
    def covered(self) -> Any:
        """Whether the vehicle is on mapped road, in each frame."""
        along = arc_lengths(self.recording.positions)
        inside = self._on_lane(self._places, self._headings) if self.site.lanes_fill_road else self._gaps < _NEAR_M
        for run in runs(~inside):
            first, last = along[run][[0, -1]]
            if (
                run.start
                and run.stop < len(inside)
                and last - first < _SHORTEST_M
                and self._gaps[run].max() < 2 * _NEAR_M
            ):
                inside[run] = True  # A corner that was cut, or a wide junction.
        if not self.site.lanes_fill_road:  # Such a map does not say where it ends, but the drive shows it.
            for run in list(runs(~inside)):
                inside[(along > along[run.start] - _BLIND_M) & (along < along[run.stop - 1] + _BLIND_M)] = False
        for run in runs(inside):
            inside[run] = inside.all() or np.ptp(along[run]) > _SHORTEST_M
        return inside

    @cached_property
    def path(self) -> Array:
        """[n, 3], at the map's own heights, since a bag's may have another datum or be zero throughout."""
        guides, own = self._guides, self.recording.poses[:, 2, 3]
        heights, offset = own.copy(), 0.0
        for row in np.flatnonzero(self._gaps < _NEAR_M):
            near = self._by_place.query_ball_point(self.recording.positions[row], self._gaps[row] + 4)
            across = abs((guides.headings[near] / self._headings[row]).imag)
            climbs = abs(guides.heights[near] - own[row] - offset)
            best = (abs(guides.places[near] - self._places[row]) + 10 * across + climbs).argmin()
            heights[row] = guides.heights[near][best]
            offset = heights[row] - own[row]
        return np.column_stack([self.recording.positions, heights])

    def _off_centre(self, places: Any, headings: Any) -> Array:
        return np.asarray(self._by_course.query(_course(places, headings))[0].clip(max=_HALF_LANE_M))

    def _on_lane(self, places: Any, headings: Any) -> Any:
        gaps, rows = self._by_course.query(_course(places, headings), 8, distance_upper_bound=_NEAR_M)
        lanes = [np.append(column, 1)[rows] for column in (self._lanes.half_widths, self._lanes.headings)]
        return ((gaps < lanes[0] + _BESIDE_LANE_M) & ((lanes[1] / headings[:, None]).real > 0.5)).any(axis=1)

    def _share(self, places: Any, headings: Any) -> float:
        """Of a course that the map allows."""
        allowed = self._on_lane(places, headings)
        if not self.site.lanes_fill_road:
            clear = np.isinf(self._kerbs.query(as_pairs(places), distance_upper_bound=_ON_KERB_M)[0])
            allowed = minimum_filter1d(allowed | clear, _SPOILT_M)
        return float(allowed.mean())

    def _course_near_map(self) -> tuple[Any, Any]:
        """A point for each metre, in at most `_MOST_TRIED`, which are taken 50 at a time."""
        along = np.append(0, np.cumsum(abs(np.diff(self._places)).clip(max=2 * _NEAR_M)))
        wanted = np.arange(0, along[-1] + 0.5)
        rows = np.searchsorted(along, wanted).clip(max=len(along) - 1)
        before = (rows - 1).clip(0)
        is_driven = (along[rows] - along[before] < _NEAR_M) & (self.recording.legs[rows] == self.recording.legs[before])
        wanted = wanted[(is_driven | (wanted == 0)) & (self._gaps[rows] < _NEAR_M)]
        wanted = wanted[np.arange(len(wanted)) // 50 % (1 + len(wanted) // _MOST_TRIED) == 0]
        headings = np.interp(wanted, along, self._headings)
        return np.interp(wanted, along, self._places), np.exp(1j * np.angle(headings))


def _course(places: Any, headings: Any) -> Array:
    return np.column_stack([as_pairs(places), _METRES_A_RADIAN * as_pairs(headings)])
