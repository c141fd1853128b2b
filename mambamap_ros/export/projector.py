"""Autoware's `map_projector_info.yaml`, which says how a map's latitude and longitude become metres."""

import json
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveFloat, field_validator, model_validator

from mambamap_ros.settings import Settings
from mambamap_ros.sources.yaml_text import parse_yaml

PROJECTOR_FILE = "map_projector_info.yaml"
MGRS_SQUARE = r"(\d\d?)([C-HJ-NP-X])([A-HJ-NP-Z])([A-HJ-NP-V])"
_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ"
_SQUARE_M, _ROWS, _METRES_PER_DEGREE = 100_000, 20, 111_000
_UTM_SCALE = 0.9996


class _Place(Settings, extra="ignore"):
    latitude: float = Field(ge=-90, le=90)
    longitude: float = Field(ge=-180, le=180)
    altitude: float = 0.0


class Projector(Settings, extra="ignore"):
    projector_type: Literal["Local", "MGRS", "LocalCartesianUTM", "LocalCartesian", "TransverseMercator"]
    vertical_datum: str = "WGS84"
    mgrs_grid: str | None = None
    map_origin: _Place | None = None
    scale_factor: PositiveFloat | None = None

    @classmethod
    def utm_at(cls, latitude: float, longitude: float) -> "Projector":
        """Metres along UTM's axes from that place, as by Lanelet2's `UtmProjector`."""
        return cls(projector_type="LocalCartesianUTM", map_origin=_Place(latitude=latitude, longitude=longitude))

    @classmethod
    def mgrs_at(cls, latitude: float, longitude: float) -> "Projector":
        zone = utm_zone(latitude, longitude)
        east, north = _from_equator(zone, latitude, longitude)
        band = _LETTERS[2 + min(max(int(latitude + 80) // 8, 0), 19)]
        column = _LETTERS[(zone - 1) % 3 * 8 + int(east // _SQUARE_M) + 4]
        row = _LETTERS[(int(north // _SQUARE_M) + _first_row(zone)) % _ROWS]
        return cls(projector_type="MGRS", mgrs_grid=f"{zone:02}{band}{column}{row}")

    @field_validator("projector_type", mode="before")
    @classmethod
    def _as_older_autoware_spelt_it(cls, name: object) -> object:
        return "Local" if name == "local" else name

    @field_validator("mgrs_grid")
    @classmethod
    def _in_capitals(cls, code: str | None) -> str | None:
        return code and code.upper().zfill(5)

    @model_validator(mode="after")
    def _is_whole(self) -> "Projector":
        if self.projector_type == "MGRS":
            _square(self.mgrs_grid or "")
        elif self.projector_type != "Local" and not self.map_origin:
            raise ValueError(f"{self.projector_type} needs a map_origin with a latitude and a longitude")
        return self

    @property
    def crs(self) -> str:
        """For PROJ. `Local` has none."""
        if self.projector_type == "MGRS":
            return _shifted_utm(*_square(self.mgrs_grid or ""))
        assert self.map_origin
        latitude, longitude = self.map_origin.latitude, self.map_origin.longitude
        if self.projector_type == "LocalCartesianUTM":
            zone = utm_zone(latitude, longitude)
            return _shifted_utm(zone, *_from_equator(zone, latitude, longitude))
        scale = 1 if self.projector_type == "LocalCartesian" else self.scale_factor or _UTM_SCALE
        return f"+proj=tmerc +lat_0={latitude} +lon_0={longitude} +k={scale} +ellps=WGS84"

    def to_yaml(self) -> bytes:
        values = self.model_dump(exclude_none=True)
        return "".join(f"{key}: {json.dumps(value)}\n" for key, value in values.items()).encode()


def read_projector(path: Path) -> Projector:
    return Projector.checked(parse_yaml(path, path) or {}, path)


def utm_zone(latitude: float, longitude: float) -> int:
    if 56 <= latitude < 64 and 3 <= longitude < 12:  # Norway's is wider, and so are Svalbard's.
        return 32
    if latitude >= 72 and 0 <= longitude < 42:
        return 31 + 2 * int((longitude + 3) // 12)
    return int(longitude + 180) // 6 % 60 + 1


def _first_row(zone: int) -> int:
    return 0 if zone % 2 else 5


def _square(code: str) -> tuple[int, float, float]:
    """Its zone, and its south-west corner from where the zone's middle meets the equator."""
    match = re.fullmatch(MGRS_SQUARE, code)
    if not match or not 1 <= int(match[1]) <= 60 or _LETTERS.index(match[3]) // 8 != (int(match[1]) - 1) % 3:
        raise ValueError(f"mgrs_grid must be a square of 100 km such as 54SUE, not {code!r}")
    zone, (band, column, row) = int(match[1]), map(_LETTERS.index, match.groups()[1:])
    # Rows repeat every 2,000 km, and the band of latitude tells which is meant.
    row, middle = row - _first_row(zone), (8 * (band - 2) - 76) * _METRES_PER_DEGREE / _SQUARE_M
    return zone, (column % 8 - 4) * _SQUARE_M, (row + _ROWS * round((middle - row) / _ROWS)) * _SQUARE_M


def _shifted_utm(zone: int, east: float, north: float) -> str:
    return f"+proj=tmerc +lon_0={6 * zone - 183} +k={_UTM_SCALE} +x_0={-east} +y_0={-north} +ellps=WGS84"


def _from_equator(zone: int, latitude: float, longitude: float) -> Any:
    from pyproj import Proj  # Slow to import.

    return Proj(_shifted_utm(zone, 0, 0))(longitude, latitude)
