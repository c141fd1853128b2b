"""`mambamap calibrate`"""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, echo

from mambamap_ros.atomic import replacing
from mambamap_ros.cli import topic_options as options
from mambamap_ros.cli.console import progress_bar, warn
from mambamap_ros.cli.marked_pictures import check_picture_name, save_picture
from mambamap_ros.errors import InputError

if TYPE_CHECKING:
    from mambamap_ros.data.frame import Frame


def calibrate(
    context: Context,
    bag: Annotated[Path, Argument(help="A ROS 2 or ROS 1 bag of 100 m or more of driving.")],
    out: Annotated[Path, Option(metavar="RIG.yaml", help="The rig file to write.")],
    picture: Annotated[
        Path | None, Option(help="The .jpg or .png file for before and after. Default: beside the rig file.")
    ] = None,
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
    """Measure the rig's pitch, roll and height over the road from a drive, and write a file that --rig reads."""
    from mambamap_ros.doctor import calibrated_rig
    from mambamap_ros.doctor.before_and_after import Moments, draw_before_and_after
    from mambamap_ros.mapper.calibration import survey
    from mambamap_ros.sources.bags.bag import Bag
    from mambamap_ros.sources.bags.frames import BagFrames

    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"--out takes the name of a .yaml file, not {out}")
    check_picture_name(picture := picture or out.with_suffix(".jpg"))
    calibrated_rig.check_replaceable(out)
    settings, warn_once = options.topic_settings(context.params), cache(warn)
    with Bag(bag, warn_once) as opened, progress_bar() as progress:
        frames = BagFrames(opened, settings, warn_once, warn_once)
        moments, task = Moments(), progress.add_task("Calibrating", total=frames.expected)

        def on_frame(frame: "Frame") -> None:
            moments.add(frame)
            progress.advance(task)
            if frame.ego_pose is None:
                warn_once(f"frames without a pose are left out: {frame.no_pose_cause}")

        found = survey.calibrate(frames, on_frame)
    calibrated_rig.check_usable(found)
    with replacing(out) as file:
        file.write(calibrated_rig.rig_file(found, frames.cameras))
    echo("\n".join(calibrated_rig.report(found)))
    if found.calibration.clock_offset_s:
        warn([*found.calibration.findings()][-1])
    echo(f"\nWrote {out}. Give it to `mambamap run` as --rig, or to the node as rig.")
    if moments.pair:
        drawn = draw_before_and_after(moments.pair, found.calibration)
        echo(f"Look at {save_picture(drawn, picture, 'calibrate')} for before and after.")
