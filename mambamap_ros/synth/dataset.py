"""Renders drives and writes them in the layout of `sources.drive_file`."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from os import cpu_count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import cv2
import numpy as np

from mambamap_ros.atomic import creating
from mambamap_ros.data.local_map import Label, Marking
from mambamap_ros.errors import InputError
from mambamap_ros.geometry.camera import Camera
from mambamap_ros.geometry.polylines import arc_lengths
from mambamap_ros.geometry.poses import Array, transform_points
from mambamap_ros.sources.datasets.drive_file import (
    SCENE_FILE,
    CameraEntry,
    Conditions,
    DriveFile,
    FrameEntry,
    ImageEntry,
    LineEntry,
)
from mambamap_ros.synth.camera.motion import Motion, random_progress
from mambamap_ros.synth.camera.rigs import random_rig, usual_rig
from mambamap_ros.synth.camera.sensor import Look, Sensor
from mambamap_ros.synth.camera.view import render
from mambamap_ros.synth.photos import Photos
from mambamap_ros.synth.roads import generate_layout
from mambamap_ros.synth.roads.layout import Layout
from mambamap_ros.synth.roads.real import Route, real_layout
from mambamap_ros.synth.roads.site import site_layout
from mambamap_ros.synth.scenery.weather import random_conditions
from mambamap_ros.synth.workers import stop_if_told, worker_pool
from mambamap_ros.synth.world import World

LONGEST_S = 50
"""The ground of a whole drive is one picture, whose area grows with the square of the drive's length."""
WIDTHS = (64, 3840)
_FIRST_STAMP_NS = 1_700_000_000 * 10**9
_DRIVE_SPACING_NS = 100 * 10**9
_FRAMES_WORTH_A_PROCESS = 200


@dataclass(frozen=True)
class Variety:
    routes: Sequence[Route] = ()
    """Of real maps. Without any, roads are generated."""
    photos: Photos = field(default_factory=Photos)
    random_rigs: float = 0.0
    """The share of drives whose rig is not like nuScenes'."""
    rate_hz: int = 2
    conditions: Conditions | None = None
    """Of every drive, instead of a mix."""
    sites: Sequence[Path] = ()
    """Lanelet2 maps. A drive on one has its poses in that map's frame."""
    rig: Sequence[Camera] = ()
    """Of every drive, as it is."""


def write_drives(
    out: Path,
    drives: int,
    frames: int,
    seed: int = 0,
    width: int = 1600,
    on_drive: Callable[[], object] = lambda: None,
    variety: Variety | None = None,
) -> None:
    """The same seed gives the same roads at any width and in any conditions.

    Drives of different seeds may go into one folder.
    """
    variety = variety or Variety()
    most_frames = LONGEST_S * variety.rate_hz
    if not (drives > 0 and seed >= 0 and 0 < frames <= most_frames and WIDTHS[0] <= width <= WIDTHS[1]):
        raise InputError(
            f"synth takes 1 drive or more, 1 to {most_frames} frames, a width of {WIDTHS[0]} to {WIDTHS[1]} pixels "
            "and a seed of 0 or more"
        )
    if taken := [path for index in range(drives) if (path := out / _name(seed, index)).exists()]:
        raise InputError(f"{taken[0]} exists already; choose another folder or another seed")
    out.mkdir(parents=True, exist_ok=True)
    write = partial(_write_drive, out, frames, width, seed, variety)
    workers = min(cpu_count() or 1, drives, drives * frames // _FRAMES_WORTH_A_PROCESS)
    with worker_pool(max(1, workers)) as pool:
        # Photos and routes travel to a worker with each chunk.
        chunk = 1 + drives // (20 * max(1, workers))
        for _ in pool.map(write, range(drives), chunksize=chunk) if workers > 1 else map(write, range(drives)):
            on_drive()


def _name(seed: int, index: int) -> str:
    return f"drive-{seed}-{index:04d}"


def _write_drive(out: Path, frames: int, width: int, seed: int, variety: Variety, index: int) -> None:
    stop_if_told()
    rng, period_ns = np.random.default_rng([seed, index]), 10**9 // variety.rate_hz
    # In half seconds at any rate, so that rates can be compared. The first round of images begins before time zero.
    times = np.arange(-1, np.ceil(2 * (frames - 1) / variety.rate_hz) + 1) / 2
    progress = random_progress(rng, times)
    layout, placed = _layout(rng, variety, progress[-1])
    progress *= min(1, arc_lengths(layout.route)[-1] / (progress[-1] + 1e-6))
    mixed = random_conditions(rng)  # Drawn in any case, so that what follows does not depend on the option.
    conditions = variety.conditions or mixed
    world = World(rng, layout, times, progress, conditions, variety.photos)
    motion = Motion(rng, world.site, times, progress)
    rig = (random_rig if rng.random() < variety.random_rigs else usual_rig)(rng, width)
    rig = dict.fromkeys(variety.rig, 0) or rig
    look = Look.random(rng, world.weather)
    sensors = {camera: Sensor(rng.spawn(1)[0], camera, look, world.weather) for camera in rig}
    start_ns = _FIRST_STAMP_NS + index * _DRIVE_SPACING_NS

    def shoot(folder: Path, number: int, camera: Camera) -> tuple[str, ImageEntry]:
        since_start_ns = number * period_ns + rig[camera]
        seconds = since_start_ns / 1e9
        pose = motion.pose(seconds)
        jpeg, png = sensors[camera].capture(*render(world, camera, pose, seconds), pose, motion.speed(seconds))
        file, labels = (
            f"{quote(camera.name, safe='').replace('.', '%2E')}/{number:04d}.{ending}" for ending in ("jpg", "png")
        )
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(jpeg)
        (folder / labels).write_bytes(png)
        stamp_ns = start_ns + since_start_ns
        return camera.name, ImageEntry(file=file, stamp_ns=stamp_ns, ego_pose=(placed @ pose).tolist(), labels=labels)

    # An interrupted run leaves only whole drives. Each sensor has its own random numbers, so threads change no image.
    with creating(out / _name(seed, index)) as folder, ThreadPoolExecutor(cv2.getNumThreads()) as threads:
        entries = []
        for number in range(frames):
            stop_if_told()
            images = dict(threads.map(partial(shoot, folder, number), rig))
            pose = placed @ motion.pose(number * period_ns / 1e9)
            entries.append(FrameEntry(stamp_ns=start_ns + number * period_ns, ego_pose=pose.tolist(), images=images))

        drive = DriveFile(
            cameras={camera.name: CameraEntry.of(camera) for camera in rig},
            frames=entries,
            map=_map_of(layout, placed),
            stop_lines=[_points(line, placed) for line in layout.stop_lines],
            conditions=conditions,
        )
        (folder / SCENE_FILE).write_text(drive.model_dump_json(), encoding="utf-8")


def _layout(rng: np.random.Generator, variety: Variety, length: float) -> tuple[Layout, Array]:
    """With its pose in the drive's world."""
    if variety.sites and (choice := rng.integers(len(variety.sites) + bool(variety.routes))) < len(variety.sites):
        return site_layout(rng, variety.sites[int(choice)], length)
    return real_layout(rng, variety.routes, length) if variety.routes else generate_layout(rng, length), np.eye(4)


def _points(line: Array, placed: Array) -> Any:
    return transform_points(placed, line)[:, :2].round(3).tolist()


def _map_of(layout: Layout, placed: Array) -> list[LineEntry]:
    lines = [
        *((Label.CROSSING, outline, Marking.UNKNOWN) for outline in layout.crossings),
        *((Label.DIVIDER, *marked) for marked in zip(layout.dividers, layout.markings, strict=True)),
        *((Label.BOUNDARY, ring, Marking.UNKNOWN) for ring in layout.boundaries),
    ]
    return [LineEntry(label=label, points=_points(line, placed), marking=marking) for label, line, marking in lines]
