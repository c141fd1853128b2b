"""Finds what ROS would silently ignore or misread in the command line and its parameter files."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node

from mambamap_ros.errors import InputError

_PARAMETERS = "ros__parameters"

Sections = dict[str, list[str]]
"""The parameters' names in one file, by the pattern of node names that they are for."""


def read_files(arguments: Sequence[str]) -> dict[Path, Sections]:
    """`arguments` is the command line without the program's name."""
    if arguments and arguments[0] != "--ros-args":
        raise InputError(f"ROS would ignore '{arguments[0]}'; write parameters as: --ros-args -p name:=value")
    return {Path(path): _read(Path(path)) for flag, path in pairwise(arguments) if flag == "--params-file"}


def check_sections(files: dict[Path, Sections], node: str, known: Collection[str], warn: Callable[[str], None]) -> None:
    """`node` is a fully qualified name. A file may be shared with other nodes, even with another of this kind."""
    for path, sections in files.items():
        read = {pattern: names for pattern, names in sections.items() if _matches(pattern, node)}
        skipped = [
            pattern
            for pattern, names in sections.items()
            if pattern not in read and _is_for_this_kind(pattern, names, known)
        ]
        if skipped and not any(name in known for names in read.values() for name in names):
            raise InputError(
                f"{path} has parameters for {', '.join(skipped)}, but this node is {node}; put them under that or /**"
            )
        if skipped or not read:
            warn(f"{path}: ignoring {', '.join(skipped) or 'the whole file'}, since this node is {node}")


def _matches(pattern: str, node: str) -> bool:
    """As rclpy does."""
    return bool(re.fullmatch(re.escape(pattern).replace(r"/\*", r"(/\w+)").replace(r"\*", "*"), node))


def _is_for_this_kind(pattern: str, names: list[str], known: Collection[str]) -> bool:
    names = [name for name in names if name != "use_sim_time"]
    named_alike = "mamba" in pattern.lower().rpartition("/")[2]
    return bool(names) and (named_alike or 2 * sum(name in known for name in names) > len(names))


def _read(path: Path) -> Sections:
    try:
        root = YAML(typ="safe", pure=True).compose(path.read_bytes())
    except YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    sections: Sections = {}
    for keys, value in _leaves(path, root, ()):
        if _PARAMETERS not in keys[:-1]:
            raise _problem(path, value, f"{keys[-1]} must be indented under a node's name and then {_PARAMETERS}:")
        if str(value.tag).endswith(":null"):
            raise _problem(path, value, f'{keys[-1]} has no value; write "" or leave the line out')
        if str(value.tag).endswith(":int") and re.fullmatch(r"[-+]?0\d+", value.value):
            raise _problem(path, value, f"ROS reads {value.value} as octal; leave out the leading zero")
        split = keys.index(_PARAMETERS)
        pattern = "/" + "/".join(key.strip("/") for key in keys[:split])
        sections.setdefault(pattern, []).append(".".join(keys[split + 1 :]))
    return sections


def _leaves(path: Path, node: Node | None, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Node]]:
    if not isinstance(node, MappingNode):
        if node is None or not keys:
            raise InputError(f"{path} holds no parameters; see config/node.yaml for the form")
        yield keys, node
        return
    seen = set()
    for key, value in node.value:
        if str(key.value) in seen:
            raise _problem(path, key, f"{key.value} is given twice")
        seen.add(str(key.value))
        if value.start_mark.index < key.start_mark.index:
            raise _problem(path, key, "ROS does not read YAML aliases; write the value out")
        yield from _leaves(path, value, (*keys, str(key.value)))


def _problem(path: Path, node: Node, text: str) -> InputError:
    return InputError(f"{path}, line {node.start_mark.line + 1}: {text}")
