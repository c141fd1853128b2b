"""The files of a global map."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from mambamap_ros.atomic import replacing
from mambamap_ros.errors import InputError
from mambamap_ros.export.geojson import to_geojson
from mambamap_ros.export.global_map import GlobalMap
from mambamap_ros.export.lanelet2_osm import PROJECTOR_INFO, to_osm
from mambamap_ros.export.merging.part import MapPart
from mambamap_ros.export.origin import Origin

_NAMES = ("global_map.geojson", "lanelet2_map.osm", "map_projector_info.yaml")
_FAR_M = 200_000
_log = logging.getLogger(__name__)


def save(global_map: GlobalMap, folder: Path, origin: Origin | None = None) -> list[Path]:
    """Writes the first part into `folder` and any later one into `folder/part-N`, and returns the files.

    The origin is that of the first part's fixed frame. Raises `InputError` if no frame had a pose, or if the folder
    cannot be written.
    """
    if not global_map.parts:
        raise InputError("there is no global map to save: no frame with a pose has been mapped")
    written = []
    try:
        for number, part in enumerate(global_map.parts, 1):
            same_frame = part.fixed_frame == global_map.parts[0].fixed_frame
            for name, content in zip(_NAMES, _contents(part, origin if same_frame else None), strict=True):
                written.append((folder if number == 1 else folder / f"part-{number}") / name)
                with replacing(written[-1]) as file:
                    file.write(content)
        remove(folder, keep=written)
    except OSError as error:
        raise InputError(f"cannot write the global map to {folder}: {error.strerror}; choose another folder") from error
    if len(global_map.parts) > 1:
        message = "The time, the pose or the fixed frame jumped, so the global map in %s has %d parts"
        _log.warning(message, folder, len(global_map.parts))
    return written


def remove(folder: Path, keep: Sequence[Path] = ()) -> None:
    """Deletes what an earlier `save` wrote, and nothing else."""
    parts = [part for part in folder.glob("part-*") if part.is_dir() and part.name.removeprefix("part-").isdigit()]
    for path in {place / name for place in (folder, *parts) for name in _NAMES}.difference(keep):
        path.unlink(missing_ok=True)
    for part in parts:
        with suppress(OSError):
            part.rmdir()


def _contents(part: MapPart, origin: Origin | None) -> Iterator[bytes]:
    elements, paths = part.elements(), part.paths()
    if origin and (distance := np.linalg.norm(paths[0][0, :2])) > _FAR_M:
        message = "The drive starts %.0f km from the origin, which is the place of the fixed frame's (0, 0)"
        _log.warning(message, distance / 1000)
    yield to_geojson(elements, part.fixed_frame, origin)
    yield to_osm(elements, paths, part.fixed_frame, origin)
    yield PROJECTOR_INFO
