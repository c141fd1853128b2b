"""`mambamap synth`"""

from pathlib import Path
from typing import Annotated

import typer

from mambamap_ros.cli.console import progress_bar


def synth(
    out: Annotated[Path, typer.Option(help="The dataset's folder.")],
    drives: Annotated[int, typer.Option(help="How many drives, each on roads of its own.")] = 2,
    frames: Annotated[int, typer.Option(help="Frames in a drive, two a second.")] = 20,
    seed: Annotated[int, typer.Option(help="Different seeds share no roads.")] = 0,
    width: Annotated[int, typer.Option(help="Of the images, which are 16:9.")] = 1600,
) -> None:
    """Render six-camera drives on generated roads, with exact ground truth."""
    from mambamap_ros.synth.dataset import write_drives

    with progress_bar() as progress:
        task = progress.add_task("Rendering", total=drives)
        write_drives(out, drives, frames, seed, width, lambda: progress.advance(task))
    typer.echo(f"Wrote {drives} drives of {frames} frames to {out}")
