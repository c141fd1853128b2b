"""`mambamap merge`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from mambamap_ros.cli.console import progress_bar
from mambamap_ros.cli.map_options import SavedOrigin


def merge(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Folders that `run` wrote, or their maps.jsonl.")],
    out: Annotated[Path, Option(help="The folder for the GeoJSON and Lanelet2 files.")],
    origin: SavedOrigin = None,
) -> None:
    """Merge drives that were localised in one frame into one global map."""
    from mambamap_ros.export.global_map.drives import merge_runs
    from mambamap_ros.export.map_files import save
    from mambamap_ros.export.origin import Origin

    place = Origin.parse(origin) if origin else None
    with progress_bar() as progress:
        task = progress.add_task("Merging", total=None)
        global_map = merge_runs(runs, lambda: progress.advance(task))
    save(global_map, out, place)
    echo(f"Merged {len(runs)} {'run' if len(runs) == 1 else 'runs'} into {out}")
