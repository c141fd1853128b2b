"""The files of a global map."""

from pathlib import Path

from mambamap_ros.atomic import replacing
from mambamap_ros.errors import InputError
from mambamap_ros.export.geojson import to_geojson
from mambamap_ros.export.global_map import GlobalMap
from mambamap_ros.export.origin import Origin


def save(global_map: GlobalMap, folder: Path, origin: Origin | None = None) -> list[Path]:
    """Writes the first part into `folder` and any later one into `folder/part-N`, and returns the files.

    Raises `InputError` if no frame had a pose, or if the folder cannot be written.
    """
    if not global_map.parts:
        raise InputError("there is no global map to save: no frame with a pose has been mapped")
    written = []
    for number, part in enumerate(global_map.parts, 1):
        path = (folder if number == 1 else folder / f"part-{number}") / "global_map.geojson"
        try:
            with replacing(path) as file:
                file.write(to_geojson(part.elements(), part.fixed_frame, origin))
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}; choose another folder") from error
        written.append(path)
    return written
