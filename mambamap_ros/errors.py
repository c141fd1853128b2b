"""The one error that users are meant to see."""

from importlib.util import find_spec


class InputError(Exception):
    """Something that the user supplied cannot be used. The message names the cause and the fix."""


def require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"this needs {module}: run `pip install '.[{extra}]'` in the mambamap_ros folder")
