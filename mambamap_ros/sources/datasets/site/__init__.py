"""A map of the user's own site as ground truth: Lanelet2, or GeoJSON that we exported.

site = read_site("lanelet2_map.osm")
roads = site.around(positions)
truth = roads.elements(pose, (60, 30))
"""

from collections.abc import Iterator
from pathlib import Path

from mambamap_ros.errors import InputError
from mambamap_ros.export.origin import Origin
from mambamap_ros.sources.datasets.site.geojson import geojson_sites
from mambamap_ros.sources.datasets.site.lanelet2 import lanelet2_sites
from mambamap_ros.sources.datasets.site.site_map import SiteMap

_IN_A_FOLDER = "lanelet2_map.osm"
_LARGEST_BYTES = 2 * 10**9


def is_site(path: Path) -> bool:
    return path.is_file() or path.suffix.lower() == ".osm" or (path / _IN_A_FOLDER).is_file()


def read_site(path: str | Path, origin: Origin | None = None) -> SiteMap:
    """In the frame that the map most likely means."""
    return next(readings(path, origin))


def readings(path: str | Path, origin: Origin | None = None) -> Iterator[SiteMap]:
    """The map in each frame that it may mean, the likeliest first. Latitude and longitude alone do not say."""
    path = Path(path).expanduser()
    path = path / _IN_A_FOLDER if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"the map {path} does not exist; give a Lanelet2 .osm file, or a .geojson that `run` wrote")
    if path.stat().st_size > _LARGEST_BYTES:
        raise InputError(f"the map {path} is past the limit of {_LARGEST_BYTES // 10**9} GB; cut it to the site")
    for site in (geojson_sites if path.suffix.lower().endswith("json") else lanelet2_sites)(path, origin):
        if not (site.lanes or site.paint or site.borders or site.crossings):
            raise InputError(f"{path} has no lanelet, painted line, road border or crosswalk; is it a Lanelet2 map?")
        yield site
