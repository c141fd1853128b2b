"""The folder that `mambamap run` fills: maps.jsonl, pictures, a video, a bag, the global map and a page."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from mambamap_ros.atomic import has_mark, writing
from mambamap_ros.data.frame import Frame
from mambamap_ros.data.local_map import LocalMap, MapElement
from mambamap_ros.export import map_files
from mambamap_ros.export.global_map import GlobalMap
from mambamap_ros.export.global_map.georeference import check_origin
from mambamap_ros.export.jsonl import to_line
from mambamap_ros.export.messages.map_bag import MapBag
from mambamap_ros.export.origin import Origin
from mambamap_ros.export.pictures import picture_files
from mambamap_ros.export.pictures.events import Event, Kind, events_of
from mambamap_ros.export.pictures.page import Page
from mambamap_ros.export.pictures.page.records import Cameras
from mambamap_ros.export.pictures.shapes import Shape, shapes_of
from mambamap_ros.interrupts import uninterrupted
from mambamap_ros.output_folder import OutputFolder

_MAPS, _PAGE, _BAG = "maps.jsonl", "index.html", "maps_bag"
_PATTERNS = (
    *(_MAPS, _PAGE, f"{_BAG}/metadata.yaml", f"{_BAG}/{_BAG}.mcap", *picture_files.PATTERNS),
    *(f"{place}{pattern}" for place in ("", "drives/*/") for pattern in map_files.PATTERNS),
)
_LONGEST_FOLDER_NAME = 50
_log = logging.getLogger(__name__)


class RunFolder:
    """Use it in a `with` block, whose end finishes the files even after an error or Ctrl-C.

    Only a run that ends well replaces an earlier one. A frame is merged and drawn on threads while the caller maps the
    next, so an error in that comes out of the next `add`, or of the block's end.
    """

    def __init__(self, folder: Path, pictures: bool, origin: str | None = None, bag: bool = False) -> None:
        """`origin` is as for `Origin.parse`."""
        self.count = 0
        self._place, self._with_pictures, self._with_bag = folder, pictures, bag
        self._output = OutputFolder(folder, _PATTERNS, _recognise)
        self._origin = None if origin is None else Origin.parse(origin)
        self._unfinished = ExitStack()
        self._pictures: picture_files.PictureFiles | None = None
        self._bag: MapBag | None = None
        self._previous: LocalMap | None = None
        self._skipped: dict[Event, None] = {}
        self._truth: GlobalMap | None = None
        self._next_name: str | None = "drive"
        self._drives = 0
        self._threads = ThreadPoolExecutor(2, "run_folder")
        self._pending: Future[None] | None = None
        self._write_failed = self._has_pose = False

    @property
    def maps_path(self) -> Path:
        return self._place / _MAPS

    @property
    def page_path(self) -> Path:
        return self._place / _PAGE

    def __enter__(self) -> "RunFolder":
        return self

    @uninterrupted()
    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        is_whole = False
        with closing(self._output):
            try:
                with self._writing(), self._unfinished, self._threads:
                    self._wait()
                is_whole = not failure
            finally:
                if self.count and not self._write_failed:
                    self._place = self._output.publish(is_whole)
                    if self._place != self._output.folder:
                        _log.warning("the earlier run is kept, and the frames so far are in %s", self._place)

    def start_drive(self, name: str) -> None:
        """The frames that follow get a global map of their own."""
        self._next_name = name

    def skip(self, cause: str) -> None:
        """Images could not be mapped. The time line says so at the next frame."""
        self._skipped[Event(Kind.SKIPPED, cause)] = None

    @uninterrupted()
    def add(
        self,
        frame: Frame,
        local_map: LocalMap,
        truth: Sequence[MapElement] | None = None,
        recorded_ns: int | None = None,
    ) -> None:
        """Ground truth comes with all the frames of a drive, or with none.

        `recorded_ns` is the frame's time on the recorder's clock, if that may differ from its stamp.
        """
        if self._origin and not self._has_pose and local_map.has_pose:
            check_origin(self._origin, local_map.in_global_frame().ego_pose)
            self._has_pose = True
        with self._writing():
            self._wait()
            if not self._drives:
                self._start()
            self._add_line(local_map)
            if self._next_name is not None:
                self._change_drive(self._next_name, with_truth=truth is not None)
        frame = local_map.calibration.applied_to(frame)
        events = [*self._skipped, *events_of(local_map, self._previous)]
        self._previous, self._skipped = local_map, {}
        recorded_ns = frame.stamp_ns if recorded_ns is None else recorded_ns
        shapes = shapes_of(local_map, truth or ())
        drawn = None
        if self._pictures:
            drawn = self._threads.submit(self._pictures.add, self.count - 1, frame, local_map, shapes)
        self._pending = self._threads.submit(self._merge, local_map, truth or (), shapes, events, drawn, recorded_ns)

    def finish_pictures(self) -> None:
        """For a caller that needs every core next. A network's threads wait for each other, so it shares them badly."""
        if self._pictures and self._pending:
            wait([self._pending])

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """After a failed write the draft may have a torn file, so it is not published."""
        with writing(self._output.folder):
            try:
                yield
            except OSError:
                self._write_failed = True
                raise

    def _add_line(self, local_map: LocalMap) -> None:
        """A full disk leaves no part of a line."""
        size = self._lines.stat().st_size
        try:
            with self._lines.open("a", encoding="utf-8") as lines:
                lines.write(to_line(local_map) + "\n")
        except OSError:
            os.truncate(self._lines, size)
            raise
        self.count += 1

    def _wait(self) -> None:
        pending, self._pending = self._pending, None
        if pending:
            pending.result()

    def _merge(
        self,
        local_map: LocalMap,
        truth: Sequence[MapElement],
        shapes: Sequence[Shape],
        events: Sequence[Event],
        drawn: Future[Cameras] | None,
        recorded_ns: int,
    ) -> None:
        self._map.add(local_map)
        if self._truth:
            self._truth.add(replace(local_map, elements=list(truth)))
        self._page.add_frame(local_map, shapes, events, drawn.result() if drawn else None)
        if self._bag:
            self._bag.add(local_map, shapes, recorded_ns)

    def _start(self) -> None:
        self._draft = self._output.open()
        (self._draft / _MAPS).touch()
        self._lines = self._output.show(self._draft / _MAPS)
        self._page = self._unfinished.enter_context(closing(Page(self._draft / _PAGE)))
        if self._with_pictures:
            self._pictures = picture_files.PictureFiles(self._draft, self._output.show)
            self._unfinished.callback(self._pictures.close)
        if self._with_bag:
            self._bag = self._unfinished.enter_context(closing(MapBag(self._draft / _BAG)))

    def _change_drive(self, name: str, with_truth: bool) -> None:
        if self._drives:
            self._end_drive(is_only=False)
        else:
            self._unfinished.callback(lambda: self._end_drive(is_only=self._drives == 1))
        self._name, self._next_name, self._drives = name, None, self._drives + 1
        self._map, self._truth = GlobalMap(), GlobalMap() if with_truth else None
        self._previous = None
        self._page.start_drive(name, self._map, self._truth)

    def _end_drive(self, is_only: bool) -> None:
        self._page.end_drive(self._origin)
        if self._map.parts:
            safe_name = re.sub(r"[^\w.-]", "_", self._name)[:_LONGEST_FOLDER_NAME]
            own_folder = self._draft / "drives" / f"{self._drives:03}-{safe_name}"
            map_files.write(self._map, self._draft if is_only else own_folder, self._origin)


def _recognise(folder: Path) -> Iterator[Path]:
    """A run's files by their content: those that go with its maps.jsonl."""
    if not has_mark(folder / _MAPS, b'{"stamp_ns":'):
        return
    with (folder / _MAPS).open("rb") as lines:
        frames = sum(1 for _ in lines)
    yield from (folder / _MAPS, *picture_files.recognise(folder, frames))
    if has_mark(folder / _PAGE, b"<title>MambaMap"):
        yield folder / _PAGE
    for place in (folder, *folder.glob("drives/[0-9][0-9][0-9]*-*")):
        yield from map_files.recognise(place)
