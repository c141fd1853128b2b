"""The folder that `mambamap run` fills: maps.jsonl and a picture for each of its lines."""

from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import cv2

from mambamap_ros.export.jsonl import to_line
from mambamap_ros.export.origin import Origin
from mambamap_ros.export.pictures import draw
from mambamap_ros.mapper.frame import Frame
from mambamap_ros.mapper.local_map import LocalMap, MapElement


class RunFolder:
    """Use it in a `with` block. An earlier run's files are replaced only once there is a first map."""

    def __init__(self, folder: Path, pictures: bool, origin: str | None = None) -> None:
        self._origin = Origin.parse(origin) if origin else None
        self.maps_path = folder / "maps.jsonl"
        self.count = 0
        self._pictures_path = folder / "pictures"
        self._pictures = pictures
        self._lines: TextIO | None = None

    def __enter__(self) -> "RunFolder":
        return self

    def __exit__(self, *_: object) -> None:
        if self._lines:
            self._lines.close()

    def start_drive(self, name: str) -> None:
        self._drive_name = name

    def add(self, frame: Frame, local_map: LocalMap, truth: Sequence[MapElement] | None = None) -> None:
        self._lines = self._lines or self._start()
        self._lines.write(to_line(local_map) + "\n")
        self._lines.flush()
        if self._pictures:
            _, jpeg = cv2.imencode(".jpg", draw(frame, local_map, truth))
            (self._pictures_path / f"map_{self.count:06}.jpg").write_bytes(jpeg.tobytes())
        self.count += 1

    def _start(self) -> TextIO:
        (self._pictures_path if self._pictures else self.maps_path.parent).mkdir(parents=True, exist_ok=True)
        for earlier in self._pictures_path.glob(f"map_{'[0-9]' * 6}.jpg"):
            earlier.unlink()
        return self.maps_path.open("w", encoding="utf-8")
