"""A part of the global map as GeoJSON."""

import json
from collections.abc import Sequence
from typing import Any

from mambamap_ros.data.local_map import Label
from mambamap_ros.export.global_map.georeference import ToDegrees
from mambamap_ros.export.global_map.level import Level
from mambamap_ros.export.global_map.merging.view import GlobalElement
from mambamap_ros.export.jsonl import rounded_metres
from mambamap_ros.geometry.poses import Array


def to_geojson(
    elements: Sequence[GlobalElement], fixed_frame: str, level: Level, to_degrees: ToDegrees | None
) -> bytes:
    """In longitude and latitude, or else in the fixed frame's metres."""

    def coordinates(points: Array) -> Any:
        if to_degrees:
            return to_degrees(points).round(9).tolist()
        return rounded_metres(level.to_fixed(points)[:, : 3 if level.kind == "tilted" else 2])

    features = [
        {
            "type": "Feature",
            "id": element.id,
            "geometry": (
                {"type": "Polygon", "coordinates": [coordinates(element.with_heights)]}
                if element.label is Label.CROSSING
                else {"type": "LineString", "coordinates": coordinates(element.with_heights)}
            ),
            "properties": {
                "label": element.label.value,
                "marking": element.marking.value,
                "score": round(element.score, 3),
                "sightings": element.frames_tracked,
                "sigma": rounded_metres(element.sigma[:, 0]),
            },
        }
        for element in elements
    ]
    units = "degrees" if to_degrees else "metres"
    collection = {"type": "FeatureCollection", "fixed_frame": fixed_frame, "units": units, "features": features}
    return json.dumps(collection, separators=(",", ":")).encode()
