"""An OSM file's nodes, ways and relations, read as a stream."""

from array import array
from math import nan
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

import numpy as np

from mambamap_ros.errors import InputError
from mambamap_ros.geometry.poses import Array

_COLUMNS = {"local_x": -3, "local_y": -2, "ele": -1}


class Way(NamedTuple):
    nodes: list[str]
    tags: dict[str, str]


class Relation(NamedTuple):
    members: list[tuple[str, str]]
    """The role and id of each of its ways."""
    tags: dict[str, str]


class Osm:
    """What an editor has marked as deleted is left out."""

    def __init__(self, path: Path) -> None:
        self.path, self.generator = path, ""
        self.rows: dict[str, int] = {}
        """Of each node in `degrees`, `local` and `heights`, which are NaN where the file does not say."""
        self.ways: dict[str, Way] = {}
        self.relations: dict[str, Relation] = {}
        self._numbers = array("d")
        self._open: Way | Relation | None = None
        self._in_node = False
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        try:
            with path.open("rb") as file:
                parser.ParseFile(file)
        except expat.ExpatError as error:
            raise InputError(f"{path} is not the XML of a Lanelet2 map: {error}") from None
        except (ValueError, LookupError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(f"{path}, line {parser.CurrentLineNumber}: {problem}") from None
        numbers: Array = np.array(self._numbers).reshape(-1, 5)
        numbers[~(abs(numbers) < 1e8)] = nan
        self.degrees, self.local, self.heights = numbers[:, :2], numbers[:, 2:4], numbers[:, 4]

    def _start(self, name: str, values: dict[str, str]) -> None:
        if name == "tag":
            if self._open:
                self._open.tags[values["k"]] = values.get("v", "").strip().lower()
            elif self._in_node and values["k"] in _COLUMNS:
                self._numbers[_COLUMNS[values["k"]]] = float(values["v"] or nan)
        elif name == "nd" and isinstance(self._open, Way):
            self._open.nodes.append(values["ref"])
        elif name == "member" and isinstance(self._open, Relation) and values.get("type") == "way":
            self._open.members.append((values.get("role", ""), values["ref"]))
        elif name in ("node", "way", "relation"):
            self._open, self._in_node = None, False
            if values.get("action") != "delete" and values.get("visible") != "false":
                self._add(name, values)
        elif name == "osm":
            self.generator = values.get("generator", "")

    def _add(self, name: str, values: dict[str, str]) -> None:
        if name == "node":
            self._in_node, self.rows[values["id"]] = True, len(self._numbers) // 5
            self._numbers.extend((float(values.get("lon") or nan), float(values.get("lat") or nan), nan, nan, nan))
        elif name == "way":
            self._open = self.ways[values["id"]] = Way([], {})
        else:
            self._open = self.relations[values["id"]] = Relation([], {})
