"""`mambamap run`"""

import signal
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Argument, Context, Exit, Option, echo

import mambamap_ros
from mambamap_ros.cli import topic_options as options
from mambamap_ros.cli.console import progress_bar, warn
from mambamap_ros.cli.map_options import SavedOrigin
from mambamap_ros.cli.model_options import Calibration, Device, Model, Precision
from mambamap_ros.errors import InputError

if TYPE_CHECKING:
    from mambamap_ros.data.frame import Frame
    from mambamap_ros.data.local_map import LocalMap
    from mambamap_ros.export.run_folder import RunFolder
    from mambamap_ros.mapper.mapper import Mapper
    from mambamap_ros.sources.datasets.scene import Scene
    from mambamap_ros.sources.topics.topic_settings import TopicSettings

_INTERRUPTED = 128 + signal.SIGINT


class _Drive(NamedTuple):
    name: str
    frames: Iterable["Frame"]
    length: int
    with_map: "Scene | None" = None
    recorded_ns: Callable[[], int | None] = lambda: None


class _Faults:
    """Counted by cause, to be told once at the end."""

    def __init__(self, on_skip: Callable[[str], None]) -> None:
        self._on_skip = on_skip
        self.skipped: Counter[str] = Counter()
        self._mapped: Counter[tuple[str, str]] = Counter()
        self._last: dict[str, LocalMap] = {}
        self._unfamiliar: dict[str, str] = {}

    def skip(self, cause: str) -> None:
        self.skipped[cause] += 1
        self._on_skip(cause)

    def add(self, drive: str, local_map: "LocalMap") -> None:
        self._last[drive] = local_map
        for name in local_map.cameras:  # A correction may have made it familiar.
            self._unfamiliar.pop(name, None)
        self._unfamiliar |= local_map.unfamiliar
        for name, cause in local_map.masked.items():
            self._mapped[f"camera {name} was left out of", cause] += 1
        if not local_map.has_pose:
            self._mapped["there was no pose, and so no memory, in", local_map.no_pose_cause] += 1
        elif local_map.memory_cleared:
            self._mapped["the memory was cleared at", local_map.memory_cleared] += 1

    def lines(self, mapped: int) -> Iterator[str]:
        from mambamap_ros.data.local_map import describe_unfamiliar

        for cause, count in self.skipped.most_common():
            yield f"skipped images {count} {'time' if count == 1 else 'times'}: {cause}"
        for (what, cause), count in self._mapped.most_common():
            yield f"{what} {count} of {mapped} frames: {cause}"
        for drive, local_map in self._last.items():
            where = f" in {drive}" * (len(self._last) > 1)
            yield from (f"corrected{where}: {finding}" for finding in local_map.calibration.findings())
        if self._unfamiliar:
            yield describe_unfamiliar(self._unfamiliar)


def run(
    context: Context,
    source: Annotated[Path, Argument(metavar="INPUT", help="A ROS 2 or ROS 1 bag, or a dataset's root folder.")],
    out: Annotated[Path, Option(help="The folder for maps.jsonl, the global map and the pictures.")],
    scene: Annotated[list[str] | None, Option(help="A dataset's scene; repeat for several. Default: all.")] = None,
    model: Model = None,
    min_score: Annotated[float | None, Option(min=0, max=1, help="Leave out elements with a lower score.")] = None,
    device: Device = None,
    precision: Precision = "auto",
    calibration: Calibration = True,
    pictures: Annotated[bool, Option(help="Draw each map from above and over the camera images.")] = True,
    bag: Annotated[bool, Option(help="Also write the maps and markers as a bag, for Foxglove or RViz.")] = False,
    origin: SavedOrigin = None,
    image_topics: options.ImageTopics = None,
    camera_info_topics: options.CameraInfoTopics = None,
    rig: options.Rig = None,
    images_are: options.ImagesAre = None,
    vehicle_frame: options.VehicleFrame = None,
    fixed_frame: options.FixedFrame = None,
    pose_topic: options.PoseTopic = None,
    clock_offset: options.ClockOffset = None,
    sync_window: options.SyncWindow = None,
    tf_timeout: options.TfTimeout = None,
) -> None:
    """Map a bag or a dataset, without ROS."""
    from mambamap_ros.data.local_map import DEFAULT_MIN_SCORE
    from mambamap_ros.export.run_folder import RunFolder
    from mambamap_ros.model.files.licence import notice

    folder = RunFolder(out, pictures, origin, bag)
    faults, interrupted = _Faults(folder.skip), False
    try:
        with ExitStack() as stack:
            stack.enter_context(folder)
            drives = _open(source, scene or [], options.topic_settings(context.params), stack, faults.skip)
            min_score = DEFAULT_MIN_SCORE if min_score is None else min_score
            mapper = mambamap_ros.Mapper.load(model, device, min_score, precision=precision, calibration=calibration)
            _map(drives, mapper, folder, faults)
    except KeyboardInterrupt:
        interrupted = True

    if not (folder.count or interrupted):
        cause = faults.skipped.most_common(1)[0][0] if faults.skipped else "it has no frames"
        raise InputError(f"{source}: nothing was mapped: {cause}")
    for line in faults.lines(folder.count):
        warn(line)
    echo(f"{'Interrupted. ' * interrupted}Mapped {folder.count} frames to {folder.maps_path}")
    if folder.count:
        echo(f"Open {folder.page_path} to see them")
        if restriction := notice(mapper.licence):
            echo(restriction)
    if interrupted:
        raise Exit(_INTERRUPTED)


def _map(drives: list[_Drive], mapper: "Mapper", folder: "RunFolder", faults: _Faults) -> None:
    from mambamap_ros.data.frame import retime

    with progress_bar() as progress:
        task = progress.add_task("Mapping", total=sum(drive.length for drive in drives))
        for drive in drives:
            mapper.reset()
            folder.start_drive(drive.name)
            for index, frame in enumerate(drive.frames):
                progress.advance(task)
                try:
                    local_map = mapper.step(frame)
                except InputError as error:
                    faults.skip(str(error))
                    continue
                truth = drive.with_map.ground_truth(index, mapper.map_range) if drive.with_map else None
                retime(drive.frames, local_map.calibration.clock_offset_s)
                faults.add(drive.name, local_map)
                folder.add(frame, local_map, truth, drive.recorded_ns())
                if mapper.device.type == "cpu":
                    folder.finish_pictures()


def _open(
    source: Path, scenes: list[str], settings: "TopicSettings", stack: ExitStack, drop: Callable[[str], None]
) -> list[_Drive]:
    from mambamap_ros.sources.bags.bag import Bag
    from mambamap_ros.sources.bags.frames import BagFrames
    from mambamap_ros.sources.datasets import is_dataset, open_dataset

    if is_dataset(source):
        if given := sorted(settings.model_fields_set):
            raise InputError(f"{', '.join(given)} can only be set for a bag, and {source} is a dataset")
        return [_Drive(each.name, each.frames(), len(each), _if_mapped(each)) for each in open_dataset(source, scenes)]
    warn_once = cache(warn)
    bag = stack.enter_context(Bag(source, warn_once))
    if scenes:
        raise InputError(f"--scene can only be set for a dataset, and {source} is a bag")
    frames = BagFrames(bag, settings, warn_once, drop)
    return [_Drive(source.resolve().stem, frames, frames.expected, recorded_ns=lambda: bag.read_until_ns)]


def _if_mapped(scene: "Scene") -> "Scene | None":
    try:
        scene.require_map()
    except InputError:
        return None
    return scene
