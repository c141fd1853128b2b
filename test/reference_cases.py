"""Reads the fixtures that hold what StreamMapNet's evaluator and extractor gave on invented data."""

import json
from pathlib import Path

from mambamap_ros.mapper.local_map import Label

CLASSES = {"ped_crossing": Label.CROSSING, "divider": Label.DIVIDER, "boundary": Label.BOUNDARY}


def load(name):
    return json.loads((Path(__file__).parent / "fixtures" / f"{name}.json").read_text())
