"""Several drives in one frame as one map, in which each has an equal say."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from mambamap_ros.data.local_map import LocalMap
from mambamap_ros.errors import InputError
from mambamap_ros.export import jsonl
from mambamap_ros.export.global_map import GlobalMap
from mambamap_ros.export.global_map.level import Level
from mambamap_ros.export.global_map.merging.alignment import Outline, shifts_to_agree
from mambamap_ros.export.global_map.merging.part import MapPart
from mambamap_ros.export.global_map.merging.view import View
from mambamap_ros.geometry.polylines import arc_lengths
from mambamap_ros.geometry.poses import invert

_SCRAP_M = 20.0
_CELL_M, _MOST_EARLIER_VIEWS = 60.0, 200
_log = logging.getLogger(__name__)


class _SharedPart(MapPart):
    """No view fades, and what one drive alone shows counts as missed by the drives before it too."""

    memory_m = np.inf

    def __init__(self, fixed_frame: str, level: Level) -> None:
        super().__init__(fixed_frame, level)
        self._views: dict[tuple[int, int], list[View]] = defaultdict(list)

    def _views_before(self, view: View) -> Sequence[View]:
        x, y = (view.position // _CELL_M).astype(int).tolist()
        near = [each for cell in product((x - 1, x, x + 1), (y - 1, y, y + 1)) for each in self._views.get(cell, ())]
        self._views[x, y].append(view)
        near = [each for each in near if view.on_level(each.pose[:3, 3])]
        return sorted(near, key=lambda each: np.linalg.norm(each.position - view.position))[:_MOST_EARLIER_VIEWS]


def merge_runs(runs: Sequence[Path], on_frame: Callable[[], object] = lambda: None) -> GlobalMap:
    """Each is a folder that `run` wrote, or a maps.jsonl. Raises `InputError` unless they share a frame."""
    files = list({(file := run / "maps.jsonl" if run.is_dir() else run).resolve(): file for run in runs}.values())
    parts_of_frames = [_parts_of_frames(file, on_frame) for file in files]
    drives = [_drives(list(filter(None, parts)), file) for parts, file in zip(parts_of_frames, files, strict=True)]
    first = drives[0][0]
    for file, (drive, *_) in zip(files, drives, strict=True):
        if drive.fixed_frame != first.fixed_frame:
            raise InputError(
                f"{files[0]} is in the frame {first.fixed_frame} and {file} in {drive.fixed_frame}; merge drives that "
                "were localised in one frame"
            )
    if len(files) > 1 and first.fixed_frame.rpartition("/")[2].startswith("odom"):
        raise InputError(
            f"the runs are in {first.fixed_frame}, which starts anew with each drive; localise them in a map"
        )

    every = [drive for own in drives for drive in own]
    level = first.level
    shifts = dict(zip(every, shifts_to_agree([Outline.of(drive, level) for drive in every]), strict=True))
    shared, last = _SharedPart(first.fixed_frame, level), None
    for file, parts in zip(files, parts_of_frames, strict=True):
        for local_map, part in zip(_placed(file), parts, strict=False):
            on_frame()
            if part and part in shifts:
                if part is not last:
                    shared.break_path()
                pose, last = level.from_fixed @ local_map.ego_pose, part
                pose[:2, 3] += shifts[part](pose[:2, 3])
                shared.add(replace(local_map, ego_pose=invert(level.from_fixed) @ pose))
    merged = GlobalMap()
    merged.parts, merged.current = [shared], shared
    return merged


def _placed(file: Path) -> Iterator[LocalMap]:
    return (local_map.in_global_frame() for local_map in jsonl.read(file))


def _parts_of_frames(file: Path, on_frame: Callable[[], object]) -> list[MapPart | None]:
    """Maps the run alone. None for a frame without a pose, or whose lines a fault has made false."""
    alone = GlobalMap()
    parts: list[MapPart | None] = []
    for local_map in _placed(file):
        on_frame()
        alone.add(local_map)
        if alone.has_begun_again:
            parts = [None if part is alone.current else part for part in parts]
        parts.append(alone.current if local_map.has_pose else None)
    return parts


def _drives(parts: list[MapPart], file: Path) -> list[MapPart]:
    """The longest first, and none of the scraps from before the vehicle was localised."""
    if not parts:
        raise InputError(f"{file} has no frame with a pose, so it cannot be merged")
    frames = Counter(parts)
    metres = {part: sum(arc_lengths(path[:, :2])[-1] for path in part.paths()) for part in frames}
    longest, *others = sorted(frames, key=lambda part: -metres[part])
    kept = [longest, *(part for part in others if part.fixed_frame == longest.fixed_frame and metres[part] > _SCRAP_M)]
    if lost := len(parts) - sum(frames[part] for part in kept):
        _log.warning("%d frames of %s are left out, since the pose or its frame jumped there", lost, file)
    return kept
