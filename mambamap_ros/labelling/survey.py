"""Bags laid on their map, and cut into stretches that each have a flat map of their own."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mambamap_ros.errors import InputError
from mambamap_ros.export.origin import Origin
from mambamap_ros.labelling.fit import Fit
from mambamap_ros.labelling.recording import Recording
from mambamap_ros.sources.datasets.site import readings
from mambamap_ros.sources.datasets.site.roads import Roads
from mambamap_ros.sources.datasets.site.site_map import on_one_level
from mambamap_ros.sources.topics.topic_settings import TopicSettings

_LONGEST_M, _LONGEST_STEP_M = 200.0, 30.0
_CLEARLY_BETTER = 1.05
_CERTAIN = 0.85
_OFF_CENTRE_M = 0.8


class Stretch(NamedTuple):
    rows: Any
    """Of the recording."""
    roads: Roads


def survey(
    bags: Sequence[Path], map_file: Path, origin: Origin | None, settings: TopicSettings, warn: Callable[[str], None]
) -> list[Fit]:
    """Of the bags under which the map lies. Raises `InputError` if there is none."""
    sites = readings(map_file, origin)
    first = next(sites)  # A broken map should not wait for the bags.
    recordings = [Recording(bag, settings, warn) for bag in bags]
    fits = [Fit(first, recording) for recording in recordings]
    for site in sites if _score(fits) < _CERTAIN * sum(len(each.poses) for each in recordings) else ():
        others = [Fit(site, recording) for recording in recordings]
        fits = others if _score(others) > _CLEARLY_BETTER * _score(fits) else fits
    problems = [
        f"{map_file} does not lie under {fit.recording.path}: {fit.problem}. The poses are in the frame "
        f"{fit.recording.frame_name}, and the map was placed by {fit.site.placed_by}"
        for fit in fits
        if fit.problem
    ]
    if len(problems) == len(fits):
        raise InputError(f"{problems[0]}; check the localisation, or give the map's --origin")
    for problem in problems:
        warn(f"a bag is left out, since {problem}")
    fits = [fit for fit in fits if not fit.problem]
    for fit in fits:
        if (metres := fit.metres_off_centre) > _OFF_CENTRE_M:
            warn(f"{fit.recording.path} runs {metres:.1f} m off the middle of its lanes; check its localisation")
    return fits


def _score(fits: Sequence[Fit]) -> float:
    return sum(fit.score for fit in fits)


def stretches(fit: Fit, rows: Any) -> Iterator[Stretch]:
    """Those of the rows whose whole range the map covers."""
    for piece in _pieces(fit, rows[fit.covered[rows]]):
        roads = fit.site.around(fit.path[piece])
        is_whole = np.array([not roads.ends_in_sight(pose) for pose in fit.recording.poses[piece]])
        if is_whole.any():
            yield Stretch(piece[is_whole], roads)


def _pieces(fit: Fit, rows: Any) -> Iterator[Any]:
    """A piece ends at a jump, when it is long, or before it passes over or under itself."""
    start, metres = 0, 0.0
    for end in range(1, len(rows)):
        offsets = fit.path[rows[start:end]] - fit.path[rows[end]]
        distances = np.linalg.norm(offsets[:, :2], axis=1)
        metres += distances[-1]
        jumps = distances[-1] > _LONGEST_STEP_M or fit.recording.legs[rows[end]] != fit.recording.legs[rows[end - 1]]
        if jumps or metres > _LONGEST_M or not on_one_level(offsets[:, 2], distances).all():
            yield rows[start:end]
            start, metres = end, 0.0
    if len(rows):
        yield rows[start:]
