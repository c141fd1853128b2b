"""`mambamap`"""

import sys

import typer

from mambamap_ros.cli.commands.bench import bench
from mambamap_ros.cli.commands.calibrate import calibrate
from mambamap_ros.cli.commands.convert import convert
from mambamap_ros.cli.commands.doctor import doctor
from mambamap_ros.cli.commands.eval import evaluate
from mambamap_ros.cli.commands.export import export
from mambamap_ros.cli.commands.finetune import finetune
from mambamap_ros.cli.commands.import_streammapnet import import_streammapnet
from mambamap_ros.cli.commands.label import label
from mambamap_ros.cli.commands.merge import merge
from mambamap_ros.cli.commands.replay import replay
from mambamap_ros.cli.commands.run import run
from mambamap_ros.cli.commands.synth import synth
from mambamap_ros.cli.commands.train import train
from mambamap_ros.cli.console import fail, show_log
from mambamap_ros.errors import InputError
from mambamap_ros.interrupts import catch_stop_signals
from mambamap_ros.own_process import tune_process

app = typer.Typer(
    help="MambaMap: online vector maps from surround cameras.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(run)
app.command("eval")(evaluate)
app.command()(merge)
app.command()(label)
app.command()(finetune)
app.command()(train)
app.command()(convert)
app.command()(synth)
app.command()(replay)
app.command()(doctor)
app.command()(calibrate)
app.command("import-streammapnet")(import_streammapnet)
app.command()(export)
app.command()(bench)


def main() -> None:
    show_log()
    tune_process()
    catch_stop_signals()
    try:
        app(prog_name="mambamap")
    except (InputError, OSError) as error:
        fail(str(error))
        sys.exit(1)
