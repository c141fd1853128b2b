"""The GeoJSON that `run` and `merge` write, perhaps corrected since."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mambamap_ros.data.local_map import Label, Marking
from mambamap_ros.export.origin import Origin
from mambamap_ros.geometry.poses import Array
from mambamap_ros.settings import Settings
from mambamap_ros.sources.datasets.site.placing import projected
from mambamap_ros.sources.datasets.site.site_map import Paint, SiteMap

_Line = Annotated[list[Annotated[list[float], Field(min_length=2)]], Field(min_length=2)]


class _LineString(Settings, extra="ignore"):
    type: Literal["LineString"]
    coordinates: _Line


class _Lines(Settings, extra="ignore"):
    type: Literal["Polygon", "MultiLineString"]
    coordinates: list[_Line]


class _Properties(Settings, extra="ignore"):
    label: Literal["crossing", "divider", "boundary", "stop_line", "lane"]
    marking: Marking | None = None


class _Feature(Settings, extra="ignore"):
    geometry: _LineString | _Lines = Field(discriminator="type")
    properties: _Properties

    def lines(self) -> list[Array]:
        lines = [self.geometry.coordinates] if self.geometry.type == "LineString" else self.geometry.coordinates
        return [np.array([[*point, 0][:3] for point in line]) for line in lines]  # type: ignore[list-item]


class _Collection(Settings, extra="ignore"):
    units: Literal["degrees", "metres"] | None = None
    features: list[_Feature] = Field(min_length=1)


def geojson_sites(path: Path, origin: Origin | None) -> Iterator[SiteMap]:
    content = _Collection.checked(path.read_text(encoding="utf-8-sig", errors="replace"), path)
    found = [(feature.properties, line) for feature in content.features for line in feature.lines()]
    points = np.concatenate([np.empty((0, 3)), *(line for _, line in found)])
    # An editor may drop `units`. No site is a degree wide, or under a metre.
    in_degrees = (
        content.units == "degrees" if content.units else len(points) and np.ptp(points[:, :2], axis=0).max() < 1
    )
    for placed_by, places in projected(points[:, :2], origin) if in_degrees else [("its metres", points[:, :2])]:
        lines = np.split(np.column_stack([places, points[:, 2]]), np.cumsum([len(line) for _, line in found])[:-1])
        by_label: dict[str, list[Array]] = {label: [] for label in ("crossing", "boundary", "stop_line", "lane")}
        paint = []
        for (properties, _), line in zip(found, lines, strict=False):
            if properties.label == Label.DIVIDER:
                paint.append(Paint(line, properties.marking or Marking.UNKNOWN))
            elif properties.label != Label.CROSSING or len(line) > 2:
                by_label[properties.label].append(line)
        yield SiteMap(path, placed_by, paint, by_label["boundary"], by_label["crossing"], by_label["stop_line"])
