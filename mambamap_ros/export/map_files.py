"""The files of a global map."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mambamap_ros.atomic import has_mark, writing
from mambamap_ros.errors import InputError
from mambamap_ros.export.global_map import GlobalMap
from mambamap_ros.export.global_map.geojson import to_geojson
from mambamap_ros.export.global_map.georeference import ToDegrees, georeference
from mambamap_ros.export.global_map.merging.part import MapPart
from mambamap_ros.export.origin import Origin
from mambamap_ros.geometry.polylines import arc_lengths
from mambamap_ros.output_folder import OutputFolder

NAMES = ("global_map.geojson", "lanelet2_map.osm", "map_projector_info.yaml")
PATTERNS = (*NAMES, *(f"part-*/{name}" for name in NAMES))
_FAR_M = 200_000
_log = logging.getLogger(__name__)


def save(global_map: GlobalMap, folder: Path, origin: Origin | None = None) -> list[Path]:
    """Writes the longest part into `folder` and any other with lines into `folder/part-N`, and returns the files.

    They replace an earlier map of ours, and no other file. The origin is that of the longest part's fixed frame. Raises
    `InputError` if no frame had a pose, or if the folder cannot be written.
    """
    with OutputFolder(folder, PATTERNS, recognise) as output, writing(folder):
        write(global_map, output.draft, origin)
    return output.published


def write(global_map: GlobalMap, folder: Path, origin: Origin | None) -> None:
    """As `save`, into a draft."""
    from mambamap_ros.export.global_map.lanelet2_osm import (  # The first map should not wait for this.
        PROJECTOR_INFO,
        to_osm,
    )

    if not global_map.parts:
        raise InputError("there is no global map to save: no frame with a pose has been mapped")
    longest = _longest(global_map)
    if origin and longest.fixed_frame.rpartition("/")[2] == "odom":
        _log.warning("The origin is taken for that of %s, and not of map", longest.fixed_frame)
    for number, (part, part_origin) in enumerate(with_origins(global_map, origin), 1):
        elements = part.elements()
        if not (elements or part is longest):
            continue
        place = _to_degrees(part, part_origin)
        geojson = to_geojson(elements, part.fixed_frame, part.level, place)
        osm = to_osm(elements, part.stop_lines(), part.paths(), part.fixed_frame, place)
        projector = part_origin.projector if part_origin and part.level.kind in ("up", "down") else None
        own_folder = folder if part is longest else folder / f"part-{number}"
        own_folder.mkdir(parents=True, exist_ok=True)
        for name, content in zip(
            NAMES, (geojson, osm, projector.to_yaml() if projector else PROJECTOR_INFO), strict=True
        ):
            (own_folder / name).write_bytes(content)
    if len(global_map.parts) > 1:
        _log.warning(
            "The time, the pose or the fixed frame jumped, so the global map has %d parts. "
            "All but the longest are in folders named part-N",
            len(global_map.parts),
        )


def recognise(folder: Path) -> Iterator[Path]:
    """The files of a map that we wrote, by their content. An editor that saves Lanelet2 puts its own name there."""
    for place in (folder, *folder.glob("part-*")):
        _, osm, _ = files = [place / name for name in NAMES]
        if all(map(Path.is_file, files)) and has_mark(osm, b'generator="mambamap_ros"'):
            yield from files


def with_origins(global_map: GlobalMap, origin: Origin | None) -> list[tuple[MapPart, Origin | None]]:
    """Each part, with `origin` if it is in the frame of the longest."""
    frame = _longest(global_map).fixed_frame if global_map.parts else None
    return [(part, origin if part.fixed_frame == frame else None) for part in global_map.parts]


def _longest(global_map: GlobalMap) -> MapPart:
    """The first is often a scrap from before the vehicle was localised."""
    return max(global_map.parts, key=_metres_driven)


def _metres_driven(part: MapPart) -> float:
    return sum(arc_lengths(path[:, :2])[-1] for path in part.paths())


def _to_degrees(part: MapPart, origin: Origin | None) -> ToDegrees | None:
    """An origin that would misplace the map is refused, and the map is kept."""
    start = part.paths()[0][0, :3]
    try:
        to_degrees = georeference(origin, part.level, start)
    except InputError as error:
        _log.warning("The map is written in metres, since %s", error)
        return None
    if origin and not origin.for_drive_at(start).crs and (distance := np.linalg.norm(start[:2])) > _FAR_M:
        message = "The drive starts %.0f km from the origin, which is the place of the fixed frame's (0, 0)"
        _log.warning(message, distance / 1000)
    return to_degrees
