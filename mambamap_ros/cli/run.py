"""`mambamap run`"""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, echo

import mambamap_ros
from mambamap_ros.cli.console import progress_bar, warn
from mambamap_ros.errors import InputError

if TYPE_CHECKING:
    from mambamap_ros.mapper.frame import Frame


def _for_bags(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel="Bags (as the node's parameters)")


def run(
    source: Annotated[Path, Argument(metavar="INPUT", help="A ROS 2 or ROS 1 bag, or a dataset's root folder.")],
    out: Annotated[Path, Option(help="The folder for maps.jsonl and the pictures.")],
    scene: Annotated[list[str] | None, Option(help="A dataset's scene; repeat for several. Default: all.")] = None,
    model: Annotated[str | None, Option(help="A model file, or a shipped model's name. Default: small.")] = None,
    min_score: Annotated[float | None, Option(min=0, max=1, help="Leave out elements with a lower score.")] = None,
    device: Annotated[str | None, Option(help="cpu, cuda or cuda:N. Default: CUDA where there is one.")] = None,
    pictures: Annotated[bool, Option(help="Draw each map from above and over the camera images.")] = True,
    image_topics: Annotated[list[str] | None, _for_bags("Repeat for each camera.", "--image-topic")] = None,
    camera_info_topics: Annotated[
        list[str] | None, _for_bags("One for each image topic.", "--camera-info-topic")
    ] = None,
    vehicle_frame: Annotated[str | None, _for_bags("The maps' frame.")] = None,
    fixed_frame: Annotated[str | None, _for_bags("The frame in which the memory is kept.")] = None,
    sync_window: Annotated[float | None, _for_bags("Seconds from the first to the last image of a round.")] = None,
    tf_timeout: Annotated[float | None, _for_bags("Seconds that a round waits for late transforms.")] = None,
) -> None:
    """Map a bag or a dataset, without ROS."""
    from mambamap_ros.export.run_folder import RunFolder
    from mambamap_ros.mapper.local_map import DEFAULT_MIN_SCORE

    bag_options = {
        "image_topics": image_topics or None,
        "camera_info_topics": camera_info_topics or None,
        "vehicle_frame": vehicle_frame,
        "fixed_frame": fixed_frame,
        "sync_window": sync_window,
        "tf_timeout": tf_timeout,
    }
    drops: Counter[str] = Counter()
    with ExitStack() as stack:
        drives, total = _open(source, scene or [], bag_options, stack, lambda cause: drops.update([cause]))
        mapper = mambamap_ros.Mapper.load(model, device, DEFAULT_MIN_SCORE if min_score is None else min_score)
        folder = stack.enter_context(RunFolder(out, pictures))
        progress = stack.enter_context(progress_bar())
        task = progress.add_task("Mapping", total=total)
        for drive in drives:
            mapper.reset()
            for frame in drive:
                try:
                    local_map = mapper.step(frame)
                except InputError as error:
                    drops[str(error)] += 1
                else:
                    folder.add(frame, local_map)
                progress.advance(task)

    if not folder.count:
        raise InputError(f"{source}: nothing was mapped: {drops.most_common(1)[0][0] if drops else 'it has no frames'}")
    for cause, count in drops.most_common():
        warn(f"skipped {count} of {total} frames: {cause}")
    echo(f"Mapped {folder.count} frames to {folder.maps_path}")


def _open(
    source: Path, scenes: list[str], bag_options: dict[str, Any], stack: ExitStack, drop: Callable[[str], None]
) -> tuple[list[Iterable["Frame"]], int]:
    """Each drive's frames, and how many there are in all."""
    from mambamap_ros.sources.bag import Bag
    from mambamap_ros.sources.bag_frames import BagFrames
    from mambamap_ros.sources.datasets import is_dataset, open_dataset
    from mambamap_ros.sources.stream_settings import StreamSettings

    given = {name: value for name, value in bag_options.items() if value is not None}
    if is_dataset(source):
        if given:
            raise InputError(f"{', '.join(given)} can only be set for a bag, and {source} is a dataset")
        chosen = open_dataset(source, scenes)
        return [scene.frames() for scene in chosen], sum(map(len, chosen))
    bag = stack.enter_context(Bag(source))
    if scenes:
        raise InputError(f"--scene can only be set for a dataset, and {source} is a bag")
    frames = BagFrames(bag, StreamSettings.checked(given, "options"), cache(warn), drop)
    return [frames], frames.expected
