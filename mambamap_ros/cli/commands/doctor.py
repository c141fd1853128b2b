"""`mambamap doctor`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, echo

from mambamap_ros.cli import topic_options as options
from mambamap_ros.cli.console import require_ros
from mambamap_ros.cli.marked_pictures import check_picture_name, save_picture
from mambamap_ros.cli.model_options import Model

_LIVE_SECONDS = 5.0


def doctor(
    context: Context,
    bag: Annotated[Path | None, Argument(help="A ROS 2 or ROS 1 bag. Default: the live graph.")] = None,
    picture: Annotated[Path, Option(help="The .jpg or .png file for the ground grids.")] = Path("doctor.jpg"),
    seconds: Annotated[
        float | None, Option(min=0.1, help=f"How much to examine. Default: a whole bag, or {_LIVE_SECONDS:g} s live.")
    ] = None,
    model: Model = None,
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
    """Say what in a bag or on the live graph would stop the node, and draw the ground over each camera."""
    check_picture_name(picture)
    settings = options.topic_settings(context.params)
    if bag is None:
        require_ros("doctor without a bag")
    from mambamap_ros.doctor.checkup import Checkup
    from mambamap_ros.doctor.ground_grid import draw_ground_grids
    from mambamap_ros.model.files.model_index import trained_rigs_of

    checkup = Checkup(settings, trained_rigs_of(model))
    if bag is None:
        from mambamap_ros.ros.commands.doctor import examine_graph

        findings = examine_graph(checkup, seconds or _LIVE_SECONDS)
    else:
        from mambamap_ros.doctor.bags import examine_bag

        findings = examine_bag(bag, checkup, seconds)

    facts = list(checkup.facts())
    echo("\n".join([*facts, *[""] * bool(facts), *(map(str, findings) if findings else ["No problems found."])]))
    if checkup.views:
        picture = save_picture(draw_ground_grids(checkup.views.values()), picture, "doctor")
        echo(f"\nLook at {picture}: where the calibration is right, the grid lies on the road.")
    if any(finding.serious for finding in findings):
        raise Exit(1)
