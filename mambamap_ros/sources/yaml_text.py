"""YAML 1.2, in which `off` is a word and `1e-3` a number. A key given twice is an error."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from mambamap_ros.errors import InputError


def parse_yaml(source: str | Path, name: object) -> Any:
    """From text or a file. `name` is its origin in the error."""
    try:
        return YAML(typ="safe", pure=True).load(source)
    except (YAMLError, ValueError) as error:
        problem = " ".join(str(error).split("To suppress this check")[0].split())
        raise InputError(f"{name} is not valid YAML: {problem}") from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None
