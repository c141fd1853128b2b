"""Renders drives and writes them in the layout of `sources.drive_file`."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from os import cpu_count
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from mambamap_ros.errors import InputError
from mambamap_ros.mapper.local_map import Label
from mambamap_ros.sources.drive_file import SCENE_FILE, CameraEntry, DriveFile, FrameEntry, ImageEntry, LineEntry
from mambamap_ros.synth.ground import Ground
from mambamap_ros.synth.obstacles import place_obstacles
from mambamap_ros.synth.render import World, render
from mambamap_ros.synth.roads import generate_layout
from mambamap_ros.synth.vehicle import FIRING_OFFSETS_NS, Motion, random_progress, random_rig

MOST_FRAMES = 100
"""The ground of a whole drive is one picture, whose area grows with the square of the drive's length."""
WIDTHS = (64, 3840)
_FIRST_STAMP_NS = 1_700_000_000 * 10**9
_DRIVE_SPACING_NS = 100 * 10**9
_PERIOD_NS = 500_000_000
# No chroma subsampling: a small image then looks like a large one decoded at reduced size.
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 90, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
_FRAMES_WORTH_A_PROCESS = 200


def write_drives(
    out: Path, drives: int, frames: int, seed: int = 0, width: int = 1600, on_drive: Callable[[], object] = lambda: None
) -> None:
    """The same seed gives the same roads at any width. Different seeds share none, and may go into one folder."""
    if not (drives > 0 and seed >= 0 and 0 < frames <= MOST_FRAMES and WIDTHS[0] <= width <= WIDTHS[1]):
        raise InputError(
            f"synth takes 1 drive or more, 1 to {MOST_FRAMES} frames, a width of {WIDTHS[0]} to {WIDTHS[1]} pixels "
            "and a seed of 0 or more"
        )
    if taken := [path for index in range(drives) if (path := out / _name(seed, index)).exists()]:
        raise InputError(f"{taken[0]} exists already; choose another folder or another seed")
    out.mkdir(parents=True, exist_ok=True)
    write = partial(_write_drive, out, frames, width, seed)
    workers = min(cpu_count() or 1, drives, drives * frames // _FRAMES_WORTH_A_PROCESS)
    with ProcessPoolExecutor(max(1, workers), get_context("spawn"), cv2.setNumThreads, (1,)) as pool:
        for _ in (pool.map if workers > 1 else map)(write, range(drives)):
            on_drive()


def _name(seed: int, index: int) -> str:
    return f"drive-{seed}-{index:04d}"


def _write_drive(out: Path, frames: int, width: int, seed: int, index: int) -> None:
    rng = np.random.default_rng([seed, index])
    times = np.arange(-1, frames, dtype=np.float64) * (
        _PERIOD_NS / 1e9
    )  # The first round of images begins before time zero.
    progress = random_progress(rng, times)
    layout = generate_layout(rng, progress[-1])
    motion = Motion(rng, layout.route, times, progress)
    positions = np.array([motion.pose(seconds)[:2, 3] for seconds in times])
    sky = rng.uniform(170, 250) * np.array([1, 1, 1]) - rng.uniform(0, 1) * np.array([0, 35, 80])
    world = World(Ground(rng, layout, positions), place_obstacles(rng, layout, positions, times), sky)
    rig = random_rig(rng, width)
    exposure = dict(zip(rig, rng.uniform(0.75, 1.2) * rng.normal(1, 0.06, len(rig)), strict=True))
    start_ns = _FIRST_STAMP_NS + index * _DRIVE_SPACING_NS

    with TemporaryDirectory(dir=out, prefix=".") as scratch:  # An interrupted run leaves only whole drives.
        folder, entries = Path(scratch) / "drive", []
        for number in range(frames):
            images = {}
            for camera in rig:
                since_start_ns = number * _PERIOD_NS + FIRING_OFFSETS_NS[camera.name]
                pose = motion.pose(since_start_ns / 1e9)
                pixels = cv2.convertScaleAbs(render(world, camera, pose, since_start_ns / 1e9), alpha=exposure[camera])
                file = f"{camera.name}/{number:04d}.jpg"
                (folder / camera.name).mkdir(parents=True, exist_ok=True)
                (folder / file).write_bytes(cv2.imencode(".jpg", pixels, _JPEG)[1].tobytes())
                images[camera.name] = ImageEntry(file=file, stamp_ns=start_ns + since_start_ns, ego_pose=pose.tolist())
            pose = motion.pose(number * _PERIOD_NS / 1e9)
            entries.append(FrameEntry(stamp_ns=start_ns + number * _PERIOD_NS, ego_pose=pose.tolist(), images=images))

        lines = {Label.CROSSING: layout.crossings, Label.DIVIDER: layout.dividers, Label.BOUNDARY: layout.boundaries}
        drive = DriveFile(
            cameras={camera.name: CameraEntry.of(camera) for camera in rig},
            frames=entries,
            map=[LineEntry(label=label, points=line.round(3).tolist()) for label in lines for line in lines[label]],
        )
        (folder / SCENE_FILE).write_text(drive.model_dump_json(), encoding="utf-8")
        folder.rename(out / _name(seed, index))
