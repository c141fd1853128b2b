"""`mambamap finetune`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from mambamap_ros.cli.console import progress_bar, warn
from mambamap_ros.cli.model_options import Device
from mambamap_ros.errors import InputError


def finetune(
    dataset: Annotated[Path, Argument(help="What `label` or `synth` wrote, or another dataset's root folder.")],
    out: Annotated[Path, Option(help="The folder for model.safetensors.")],
    model: Annotated[str | None, Option(help="The model file or shipped model to start from. Default: small.")] = None,
    minutes: Annotated[float, Option(help="About how long it may take in all.")] = 30,
    epochs: Annotated[float, Option(help="It ends sooner once it has seen each frame this often.")] = 20,
    licence: Annotated[str | None, Option(help="Of the data, such as CC-BY-4.0. The model takes it on.")] = None,
    device: Device = None,
) -> None:
    """Adapt a model to your own roads and cameras, and compare it with what it was."""
    if not (minutes > 0 and epochs > 0):
        raise InputError("--minutes and --epochs must be above 0")
    from rich.console import Console

    from mambamap_ros.evaluation.table import before_and_after_table
    from mambamap_ros.model.files.licence import notice
    from mambamap_ros.training.fine_tuning import OWN, fine_tune

    with progress_bar() as progress:
        task = progress.add_task("Starting", total=100)

        def show(stage: str, share: float) -> None:
            progress.update(task, description=stage, completed=100 * share)

        outcome = fine_tune(dataset, out.expanduser(), model, minutes, epochs, licence, device, show)
    echo(f"Wrote {outcome.model} after {outcome.epochs:.1f} epochs")
    if restriction := notice(outcome.licence):
        echo(restriction)
    if outcome.scores:
        Console().print(before_and_after_table(outcome.scores))
    if (own := outcome.scores.get(OWN)) and own[1].mean_ap <= own[0].mean_ap:
        warn("it is no better on the validation places; check the dataset's samples, or give it more roads or minutes")
