"""`mambamap synth`"""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

from mambamap_ros.cli.console import progress_bar
from mambamap_ros.errors import InputError


class _Conditions(str, Enum):
    day = "day"
    rain = "rain"
    night = "night"
    wet_night = "wet_night"


def _real(text: str) -> Any:
    return Option(help=text, rich_help_panel="Real data (its licence then covers the drives)")


def synth(
    out: Annotated[Path, Option(help="The dataset's folder.")],
    drives: Annotated[int, Option(help="How many drives.")] = 2,
    frames: Annotated[int, Option(help="Frames in a drive.")] = 20,
    seed: Annotated[int, Option(help="Different seeds share no generated roads.")] = 0,
    width: Annotated[int | None, Option(min=1, help="Of the images, in pixels. Default: the rig's, or 1600.")] = None,
    rate: Annotated[int, Option(min=1, max=20, help="Frames a second.")] = 2,
    random_rigs: Annotated[float, Option(min=0, max=1, help="The share of drives with a rig of their own.")] = 0,
    rig: Annotated[Path | None, Option(help="A rig file: render every drive through these cameras.")] = None,
    conditions: Annotated[
        _Conditions | None, Option(help="For every drive. The roads stay the same. Default: a mix.")
    ] = None,
    maps: Annotated[
        list[Path] | None, _real("Take roads from a Lanelet2 file, a nuScenes root or a folder of Argoverse 2 maps.")
    ] = None,
    only: Annotated[list[str] | None, _real("Drive only the routes of this scene or map.")] = None,
    avoid: Annotated[list[str] | None, _real("Stay 100 m away from this scene or map.")] = None,
    textures: Annotated[Path | None, _real("A dataset with maps, whose images lend ground and skyline.")] = None,
    texture_scene: Annotated[list[str] | None, _real("Its scenes to use. Default: all that are not avoided.")] = None,
) -> None:
    """Render drives on generated or real roads, with exact ground truth."""
    from mambamap_ros.sources.datasets import open_dataset
    from mambamap_ros.sources.datasets.site import is_site
    from mambamap_ros.synth.camera.rigs import own_rig
    from mambamap_ros.synth.dataset import Variety, write_drives
    from mambamap_ros.synth.photos import collect_photos
    from mambamap_ros.synth.roads.real import find_routes
    from mambamap_ros.synth.roads.site import site_routes

    if texture_scene and not textures:
        raise InputError("--texture-scene needs --textures, the dataset that holds it")
    if rig and random_rigs:
        raise InputError("--rig is for every drive; give --rig or --random-rigs, not both")
    cameras = own_rig(str(rig), width) if rig else []
    maps = [path.expanduser() for path in maps or ()]
    sites = [path for path in maps if is_site(path)]
    for site in sites:
        site_routes(site)  # Refuses a bad map before anything is written.
    routes = find_routes([folder for folder in maps if folder not in sites], only or (), avoid or ())
    scenes = open_dataset(textures, texture_scene or ()) if textures else []
    photos = collect_photos([scene for scene in scenes if scene.name not in (avoid or ())])
    with progress_bar() as progress:
        task = progress.add_task("Rendering", total=drives)
        variety = Variety(routes, photos, random_rigs, rate, conditions.value if conditions else None, sites, cameras)
        write_drives(out, drives, frames, seed, width or 1600, lambda: progress.advance(task), variety)
    echo(f"Wrote {drives} drives of {frames} frames to {out}")
