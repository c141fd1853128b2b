"""`mambamap label`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, echo

from mambamap_ros.cli import topic_options as options
from mambamap_ros.cli.console import progress_bar, warn
from mambamap_ros.cli.map_options import MapOrigin


def label(
    context: Context,
    bags: Annotated[list[Path], Argument(metavar="BAG...", help="Bags in which the vehicle is localised on the map.")],
    map_file: Annotated[Path, Option("--map", help="A Lanelet2 .osm file, or a .geojson that `run` wrote.")],
    out: Annotated[Path, Option(help="The dataset's folder, which must be new.")],
    origin: MapOrigin = None,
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
    """Turn bags and a map of their site into a dataset, for `finetune`, `train` and `eval`."""
    from mambamap_ros.atomic import creating, remove_if_empty
    from mambamap_ros.export.origin import Origin
    from mambamap_ros.labelling.dataset import SAMPLES, describe, write_dataset
    from mambamap_ros.labelling.places import Use
    from mambamap_ros.labelling.survey import survey

    settings, place = options.topic_settings(context.params), Origin.parse(origin) if origin else None
    remove_if_empty([out])
    with creating(out) as draft, progress_bar() as progress:
        task = progress.add_task("Labelling", total=None)
        fits = survey(list({bag.resolve(): bag for bag in bags}.values()), map_file, place, settings, warn)
        summary = write_dataset(fits, draft, lambda total: progress.update(task, total=total, advance=1))
    frames = summary.frames
    echo(f"Wrote {frames.total()} frames to {out}, with the map placed by {fits[0].site.placed_by}")
    if summary.gap_m:
        echo(
            f"{frames[Use.TRAIN]} train and {frames[Use.VALIDATION]} validate. "
            f"{frames[Use.BETWEEN]} lie in the {summary.gap_m:.0f} m between those places, and do neither"
        )
    else:
        warn("the drives cover too little road to keep a place for validation, so all frames train")
    if +summary.left_out:
        echo(f"Left out: {describe(summary.left_out)}")
    echo(f"Check that the lines lie on the road in {out / SAMPLES}")
