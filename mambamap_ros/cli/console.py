"""Messages and progress go to standard error, which leaves standard output for results."""

import logging
from importlib.util import find_spec

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from mambamap_ros.errors import InputError

_console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def warn(message: str) -> None:
    _console.print(f"warning: {message}", style="yellow", soft_wrap=True)


def fail(message: str) -> None:
    _console.print(f"error: {message}", style="red", soft_wrap=True)


def require_ros(what: str) -> None:
    if find_spec("rclpy") is None:
        raise InputError(f"{what} needs ROS 2: source one, or run `make setup` and `. .venv/bin/activate`")


class _ToConsole(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            warn(record.getMessage())
        else:
            _console.print(record.getMessage(), soft_wrap=True)


_handler = _ToConsole()


def show_log() -> None:
    log = logging.getLogger("mambamap_ros")
    log.setLevel(logging.INFO)
    log.addHandler(_handler)
    log.propagate = False  # A library may have given the root logger a handler of its own.


def progress_bar() -> Progress:
    """Shown on a terminal only."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=_console, transient=True, disable=not _console.is_terminal)
