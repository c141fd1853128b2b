"""`mambamap eval`"""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mambamap_ros.cli import topic_options as options
from mambamap_ros.cli.console import progress_bar, warn
from mambamap_ros.cli.map_options import MapOrigin
from mambamap_ros.cli.model_options import Calibration, Device, Model, Precision
from mambamap_ros.errors import InputError

if TYPE_CHECKING:
    from mambamap_ros.data.local_map import MapElement
    from mambamap_ros.sources.datasets.scene import Scene
    from mambamap_ros.sources.topics.topic_settings import TopicSettings


def evaluate(
    context: typer.Context,
    dataset: Annotated[Path, typer.Argument(metavar="INPUT", help="A dataset's root folder, or a bag with --map.")],
    map_file: Annotated[
        Path | None, typer.Option("--map", help="The bag's ground truth: a Lanelet2 .osm file, or our .geojson.")
    ] = None,
    origin: MapOrigin = None,
    scene: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A scene to score; repeat for more.")] = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="An official split, such as val, or a file of scene names.")
    ] = None,
    model: Model = None,
    device: Device = None,
    precision: Precision = "auto",
    maps: Annotated[Path | None, typer.Option(help="Score this maps.jsonl instead of running a model.")] = None,
    submission: Annotated[
        Path | None, typer.Option(help="Also write the predictions here, in the field's submission format.")
    ] = None,
    tracking: Annotated[
        bool, typer.Option(help="Without it, the network's own lines are scored, as in the paper.")
    ] = True,
    calibration: Calibration = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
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
    """Score a model on a dataset or a bag: Chamfer AP for each class and threshold, and how steady its lines are."""
    from rich.console import Console

    from mambamap_ros.evaluation.scenes import evaluate_mapper, evaluate_maps
    from mambamap_ros.evaluation.submission import writing_submission
    from mambamap_ros.evaluation.table import ap_table, lanes_table, steadiness_table
    from mambamap_ros.export import jsonl
    from mambamap_ros.sources.datasets import is_dataset, open_dataset

    if maps and model:
        raise InputError("--maps scores saved maps and runs no model; give --maps or --model, not both")
    if maps and not (tracking and calibration and precision == "auto"):
        raise InputError(
            "--maps scores saved maps as they are; --no-tracking, --no-calibration and --precision are for a model"
        )
    if submission and (submission.is_dir() or submission.suffix != ".json"):
        raise InputError(f"--submission takes the name of a .json file to write, not {submission}")
    if maps and maps.suffix.lower() in (".osm", ".geojson"):
        raise InputError(f"--maps takes the maps.jsonl of a run; give the ground truth as --map {maps}")
    settings = options.topic_settings(context.params)
    if map_file and (is_dataset(dataset) or scene or split):
        raise InputError("--map is for a bag, and a dataset has its own; --scene and --split are for a dataset")
    if not map_file and (
        origin or settings.model_fields_set or dataset.is_file() or (dataset / "metadata.yaml").exists()
    ):
        raise InputError("a bag is scored against a map of its site; give a bag and --map FILE, or a dataset alone")
    scenes = [_bag(dataset, map_file, origin, settings)] if map_file else open_dataset(dataset, scene or (), split)

    with progress_bar() as progress, writing_submission(submission) if submission else nullcontext() as submit:
        task = progress.add_task("Scoring", total=sum(map(len, scenes)))

        def on_frame(token: str, elements: Sequence["MapElement"]) -> None:
            if submit:
                submit(token, elements)
            progress.advance(task)

        if maps:
            result = evaluate_maps(jsonl.read(maps), scenes, on_frame)
        else:
            from mambamap_ros.mapper.mapper import Mapper

            mapper = Mapper.load(model, device, 0, tracking, precision, calibration)
            result = evaluate_mapper(mapper, scenes, on_frame)

    if as_json:
        print(json.dumps(result.to_dict() | {"scenes": [opened.name for opened in scenes]}, indent=2))
    else:
        Console().print(ap_table(result), steadiness_table(result), lanes_table(result) if result.lanes else "")


def _bag(bag: Path, map_file: Path, origin: str | None, settings: "TopicSettings") -> "Scene":
    from mambamap_ros.export.origin import Origin
    from mambamap_ros.labelling.bag_scene import BagScene
    from mambamap_ros.labelling.survey import survey

    (fit,) = survey([bag], map_file, Origin.parse(origin) if origin else None, settings, warn)
    scene, frames = BagScene(fit), len(fit.covered) + fit.recording.left_out.total()
    if len(scene) < frames:
        warn(f"{frames - len(scene)} of the {frames} frames are not scored: they have no pose, or see unmapped ground")
    return scene
