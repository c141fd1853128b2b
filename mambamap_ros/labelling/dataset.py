"""Writes bags and their map in the layout of `sources.datasets.drive_file`."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import shapely

from mambamap_ros.data.decoding import decode, whole_jpeg
from mambamap_ros.data.frame import CameraImage, Frame
from mambamap_ros.data.local_map import Label, LocalMap, Marking
from mambamap_ros.errors import InputError
from mambamap_ros.export.pictures.frame_picture import draw
from mambamap_ros.geometry.camera import Camera
from mambamap_ros.geometry.poses import invert
from mambamap_ros.labelling.fit import Fit
from mambamap_ros.labelling.places import Use, split_by_place
from mambamap_ros.labelling.recording import Recording
from mambamap_ros.labelling.survey import stretches
from mambamap_ros.sources.datasets.drive_file import (
    SCENE_FILE,
    CameraEntry,
    DriveFile,
    FrameEntry,
    ImageEntry,
    LineEntry,
)
from mambamap_ros.sources.datasets.site.roads import Roads

SAMPLES = "samples"
_PERIOD_NS = 450_000_000  # A little under the models' half second, since stamps jitter.
_LEAST_STEP_M = 0.5
_MOST_FRAMES = 50
_SAMPLE_COUNT, _SAMPLE_RANGE = 8, (60.0, 30.0)
_IN_SIGHT_M = 20.0
_JPEG_QUALITY = 95


@dataclass
class Summary:
    frames: Counter[Use]
    gap_m: float
    left_out: Counter[str]


class _Pick(NamedTuple):
    """One frame of the dataset."""

    row: int
    roads: Roads


def write_dataset(fits: Sequence[Fit], folder: Path, on_frame: Callable[[int], object] = lambda total: None) -> Summary:
    """Into a new folder."""
    left_out = sum((fit.recording.left_out for fit in fits), Counter[str]())
    picks = [list(_picks(fit, left_out)) for fit in fits]
    placed = [
        (fit.recording.positions[pick.row], pick.roads) for fit, own in zip(fits, picks, strict=True) for pick in own
    ]
    if not placed:
        raise InputError(f"no frame is left to label: {describe(left_out)}")
    uses, gap = split_by_place(
        np.array([place for place, _ in placed]), np.array([_lines_in_sight(*each) for each in placed])
    )
    writer = _Writer(folder, len(placed), on_frame)
    for fit, own, own_uses in zip(fits, picks, np.split(uses, np.cumsum([*map(len, picks)])), strict=False):
        frames = map(fit.recording.on_the_map, fit.recording.frames([pick.row for pick in own]))
        for use, roads, count in _drives(fit.recording, own, own_uses):
            writer.add(fit, use, roads, islice(frames, count))
    if not writer.frames.total():
        raise InputError(f"no frame is left to label: {describe(writer.left_out)}")
    for use in (Use.TRAIN, Use.VALIDATION):
        if names := [name for name, its_use in writer.uses.items() if its_use == use]:
            (folder / f"{use.name.lower()}.txt").write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
    return Summary(writer.frames, gap, left_out + writer.left_out)


def describe(left_out: Counter[str]) -> str:
    return ", ".join(f"{count} {cause}" for cause, count in (+left_out).most_common())


def _picks(fit: Fit, left_out: Counter[str]) -> Iterator[_Pick]:
    """At 2 Hz, and only once the vehicle has moved."""
    recording, rows, last_ns = fit.recording, list[int](), None
    is_odd = np.zeros(len(recording.rigs), bool)  # One lost image should not cut a drive in three.
    is_odd[1:-1] = (recording.rigs[:-2] == recording.rigs[2:]) & (recording.rigs[1:-1] != recording.rigs[2:])
    for row, stamp_ns in enumerate(recording.stamps.tolist()):
        if is_odd[row] or (last_ns is not None and 0 <= stamp_ns - last_ns < _PERIOD_NS):
            continue
        last_ns = stamp_ns
        if rows and np.linalg.norm(recording.positions[row] - recording.positions[rows[-1]]) < _LEAST_STEP_M:
            left_out["were at a standstill"] += 1
        else:
            rows.append(row)
    left_out["saw ground that the map does not cover"] += len(rows)
    for covered, roads in stretches(fit, np.array(rows)):
        left_out["saw ground that the map does not cover"] -= len(covered)
        yield from (_Pick(row, roads) for row in covered.tolist())


def _lines_in_sight(position: Any, roads: Roads) -> list[int]:
    """Of each class."""
    return [int(shapely.dwithin(roads.shapes[label], shapely.Point(position), _IN_SIGHT_M).sum()) for label in Label]


def _drives(recording: Recording, picks: Sequence[_Pick], uses: Any) -> Iterator[tuple[Use, Roads, int]]:
    """Each has one use, one map and one rig. The last is how many of the picks it takes."""
    keys = ((Use(use), pick.roads, recording.rigs[pick.row]) for pick, use in zip(picks, uses, strict=True))
    for (use, roads, _), same in groupby(keys):
        count = len(list(same))
        for part in np.array_split(range(count), -(-count // _MOST_FRAMES)):
            yield use, roads, len(part)


class _Writer:
    def __init__(self, folder: Path, total: int, on_frame: Callable[[int], object]) -> None:
        self._folder, self._total, self._on_frame = folder, total, on_frame
        self._sampled = set(((np.arange(_SAMPLE_COUNT) + 0.5) * total / _SAMPLE_COUNT).astype(int).tolist())
        self.uses: dict[str, Use] = {}
        self.frames, self.left_out = Counter[Use](), Counter[str]()
        (folder / SAMPLES).mkdir(parents=True)

    def add(self, fit: Fit, use: Use, roads: Roads, frames: Iterator[Frame]) -> None:
        name, cameras, entries = (
            f"{len(self.uses):04}-{_file_name(fit.recording.name)}",
            dict[str, Camera](),
            list[FrameEntry](),
        )
        for frame in frames:
            self._on_frame(self._total)
            cameras = cameras or {image.camera.name: image.camera for image in frame.images}
            try:
                entries.append(_write_frame(frame, cameras, self._folder / name, len(entries)))
            except InputError as error:
                self.left_out[f"had an unusable image ({error})"] += 1
                continue
            if self.frames.total() in self._sampled:
                _draw_sample(frame, roads, self._folder / SAMPLES / f"{name}-{len(entries) - 1:04}.jpg")
            self.frames[use] += 1
        if entries:
            drive = DriveFile(
                cameras={key: CameraEntry.of(camera) for key, camera in cameras.items()},
                frames=entries,
                map=_map_of(roads),
                stop_lines=[line.round(3).tolist() for line in roads.stop_lines] if fit.site.stop_lines else None,
            )
            (self._folder / name / SCENE_FILE).write_text(drive.model_dump_json(), encoding="utf-8")
            self.uses[name] = use


def _write_frame(frame: Frame, cameras: dict[str, Camera], folder: Path, number: int) -> FrameEntry:
    assert frame.ego_pose is not None
    jpegs, images = {image.camera.name: (image, _jpeg(image)) for image in frame.images}, {}
    for index, (name, camera) in enumerate(cameras.items()):
        image, jpeg = jpegs[name]
        file = f"{index}-{_file_name(name)}/{number:04}.jpg"
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(jpeg)
        # A drive has one mounting for each camera. If TF has moved it since, the image's pose makes up for that.
        pose = frame.ego_pose @ invert(frame.camera_from_vehicle(image)) @ invert(camera.vehicle_from_camera)
        images[name] = ImageEntry(file=file, stamp_ns=image.stamp_ns, ego_pose=pose.tolist())
    return FrameEntry(stamp_ns=frame.stamp_ns, ego_pose=frame.ego_pose.tolist(), images=images)


def _jpeg(image: CameraImage) -> bytes:
    return (
        whole_jpeg(image) or cv2.imencode(".jpg", decode(image), (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))[1].tobytes()
    )


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.-]", "_", text)[-50:].strip("_")


def _map_of(roads: Roads) -> list[LineEntry]:
    return [
        LineEntry(
            label=label,
            points=line.round(3).tolist(),
            marking=roads.markings[index] if label is Label.DIVIDER else Marking.UNKNOWN,
        )
        for label, lines in roads.lines.items()
        for index, line in enumerate(lines)
    ]


def _draw_sample(frame: Frame, roads: Roads, path: Path) -> None:
    assert frame.ego_pose is not None
    cameras, elements = (
        tuple(image.camera.name for image in frame.images),
        roads.elements(frame.ego_pose, _SAMPLE_RANGE),
    )
    local_map = LocalMap(
        frame.stamp_ns, frame.frame_id, frame.fixed_frame, frame.ego_pose, _SAMPLE_RANGE, cameras, 0, elements
    )
    path.write_bytes(cv2.imencode(".jpg", draw(frame, local_map))[1].tobytes())
