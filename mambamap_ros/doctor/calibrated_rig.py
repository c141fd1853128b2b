"""What `mambamap calibrate` says and writes."""

import json
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mambamap_ros.data.calibration import STALLED
from mambamap_ros.errors import InputError
from mambamap_ros.mapper.calibration.survey import DriveCalibration
from mambamap_ros.sources.datasets.drive_file import CameraEntry
from mambamap_ros.sources.topics.cameras.camera_topics import CameraTopics
from mambamap_ros.sources.topics.cameras.topic_names import without_transport

_FIGURES = {
    "pitch_deg": ("pitch", "°", "nose down"),
    "roll_deg": ("roll", "°", "right side down"),
    "heading_deg": ("heading", "°", "to the left"),
    "height_m": ("height", " m", "up"),
}


def check_usable(found: DriveCalibration) -> None:
    if found.swapped:
        name, cause = next(iter(found.swapped.items()))
        raise InputError(f"camera {name}: {cause}, and calibrate again")
    if found.calibration.state == "measuring":
        cause = (
            STALLED
            if found.stalls
            else f"it has only {found.pairs} pairs of frames in which the images move with the poses, over "
            f"{found.metres:.0f} m; record 100 m or more of driving by day, and try `mambamap doctor` on it"
        )
        raise InputError(f"the bag cannot be calibrated: {cause}")


def report(found: DriveCalibration) -> Iterator[str]:
    yield f"Measured over {found.metres:.0f} m, in {found.pairs} pairs of frames. Against its stated mountings:"
    for name in (None, *found.calibration.cameras):
        applied, estimate, sigmas = (
            each.cameras[name] if name else each for each in (found.calibration, found.estimate, found.sigmas)
        )
        yield f"camera {name}, on top of that" if name else "the rig"
        for key, (what, unit, way) in _FIGURES.items():
            if hasattr(applied, key):
                value, sigma = getattr(applied, key), getattr(sigmas, key)
                figure = f"{value or getattr(estimate, key):+.2f} ± {sigma:.2f}{unit}"
                yield f"  {what:8} {figure:15} {f'(+ is {way})':23} {'corrected' if value else 'left as stated'}"
    yield "Each ± is one standard deviation. A figure that is unsure, or too small to matter, is left as stated."


def rig_file(found: DriveCalibration, topics: Sequence[CameraTopics]) -> bytes:
    """Mountings alone, but for cameras whose intrinsics came from a rig too."""
    lines = [*(f"# {line}" for line in report(found)), "cameras:"]
    for each in topics:
        if each.name in found.cameras:
            entry = CameraEntry.of(found.calibration.mounted(found.cameras[each.name])).model_dump()
            entry["vehicle_from_camera"] = (np.round(entry["vehicle_from_camera"], 6) + 0).tolist()
            is_plain = sum(f"/{each.name}/".lower() in f"{other.image}/".lower() for other in topics) == 1
            lines.append(f"  {json.dumps(each.name if is_plain else without_transport(each.image).strip('/'))}:")
            keys = entry if each.info is None else ["vehicle_from_camera"]
            lines += [f"    {key}: {json.dumps(entry[key])}" for key in keys]
    body = "\n".join([*lines, ""]).encode()
    return _heading(body) + b"\n" + body


def check_replaceable(path: Path) -> None:
    if path.exists():
        heading, _, body = (path.read_bytes() if path.is_file() else b"").partition(b"\n")
        if heading != _heading(body):
            raise InputError(f"{path} exists, and is not as `mambamap calibrate` wrote it; choose another name")


def _heading(body: bytes) -> bytes:
    return b"# Written by mambamap calibrate (%08x)" % zlib.crc32(body)
