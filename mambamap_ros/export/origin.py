"""Where on Earth the fixed frame is."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mambamap_ros.errors import InputError
from mambamap_ros.export.projector import MGRS_SQUARE, Projector, read_projector
from mambamap_ros.geometry.poses import Array, planar_pose, transform_points

_NEAR_M, _FARTHEST_M = 100_000, 1_000_000


@dataclass(frozen=True)
class Origin:
    """Of the fixed frame's (0, 0), in degrees on WGS 84."""

    latitude: float
    longitude: float
    heading: float = 0.0
    """Of the x axis, anticlockwise from east, as in REP 103."""
    crs: str = ""
    """Such as `EPSG:32632`, if the fixed frame is that grid. The other fields then say nothing."""
    projector: Projector | None = None
    """Autoware's name for that grid, if it has one."""

    @classmethod
    def of(cls, projector: Projector) -> "Origin":
        return cls(0, 0, crs=projector.crs, projector=projector)

    @classmethod
    def parse(cls, text: str) -> "Origin":
        """From `lat,lon[,heading]`, `EPSG:32632`, `MGRS:54SUE`, `UTM:lat,lon` or a `map_projector_info.yaml`."""
        if text.strip().endswith((".yaml", ".yml")):
            projector = read_projector(Path(text.strip()).expanduser())
            if projector.projector_type == "Local":
                raise InputError(f"the origin {text} has the projector Local, which is no place on Earth; leave it out")
            return cls.of(projector)
        if square := re.fullmatch(rf"mgrs:(.*)|({MGRS_SQUARE})", text.replace(" ", ""), re.IGNORECASE):
            values = {"projector_type": "MGRS", "mgrs_grid": square[1] or square[2]}
            return cls.of(Projector.checked(values, f"the origin {text!r}"))
        if utm := re.fullmatch(r"utm:([^,]*,[^,]*)", text.strip(), re.IGNORECASE):
            place = cls.parse(utm[1])
            return cls.of(Projector.utm_at(place.latitude, place.longitude))
        if re.fullmatch(r"epsg:\d+", text.strip(), re.IGNORECASE):
            return cls(0, 0, crs=_checked_grid(text.strip().upper()))
        try:
            numbers = [float(field) for field in text.split(",")]
        except ValueError:
            numbers = []
        if len(numbers) not in (2, 3) or not all(map(math.isfinite, numbers)):
            raise InputError(
                f"the origin {text!r} is not lat,lon or lat,lon,heading in decimal degrees, such as 48.137,11.575, "
                "nor a grid such as EPSG:32632, MGRS:54SUE or UTM:48.137,11.575"
            )
        origin = cls(numbers[0], numbers[1], sum(numbers[2:]))
        for name, limit in (("latitude", 90), ("longitude", 180), ("heading", 360)):
            if abs(getattr(origin, name)) > limit:
                raise InputError(f"the origin {text!r} needs a {name} from -{limit} to {limit}; give lat,lon[,heading]")
        return origin

    def for_drive_at(self, start: Array) -> "Origin":
        """A frame that is UTM takes its zone from the origin, which then need only be near the drive."""
        east, north = start[:2]
        is_like_utm = 100_000 < east < 900_000 and _NEAR_M < north < 10_000_000
        if self.crs or not (is_like_utm or math.hypot(east, north) > _FARTHEST_M):
            return self
        from pyproj import Geod

        # Countries stretch a zone over its neighbours.
        zones = ((int(self.longitude + 180) // 6 + step) % 60 + 1 for step in (0, -1, 1, -2, 2, -3, 3))
        for crs in (f"EPSG:{base + zone}" for zone in zones for base in (32600, 32700)):
            utm = replace(self, crs=crs)
            longitude, latitude = utm.to_degrees(start[None])[0]
            _, _, metres = Geod(ellps="WGS84").inv(longitude, latitude, self.longitude, self.latitude)
            if metres < _NEAR_M and not self.heading:
                return utm
        raise InputError(
            f"the drive starts at x {east:.0f} m, y {north:.0f} m, so its frame is a grid such as UTM, and the origin "
            f"{self.latitude:g},{self.longitude:g} does not place it; give a lat,lon near the drive with no heading, "
            "or the grid's code, such as EPSG:32632"
        )

    def to_degrees(self, points: Array) -> Array:
        """[n, 2] or [n, 3] metres in the fixed frame to (longitude, latitude)."""
        east, north, _ = transform_points(planar_pose(0, 0, math.radians(self.heading)), points).T
        return np.column_stack(self._projection(east, north, inverse=True))

    def to_metres(self, degrees: Array) -> Array:
        """[n, 2] (longitude, latitude) to x and y in the fixed frame."""
        east_north = np.column_stack(self._projection(*degrees.T))
        return transform_points(planar_pose(0, 0, -math.radians(self.heading)), east_north)[:, :2]

    @cached_property
    def _projection(self) -> Any:
        from pyproj import Proj  # Slow to import, and not needed until a map is saved.

        if self.crs:
            return Proj(self.crs, preserve_units=False)
        return Proj(proj="tmerc", lat_0=self.latitude, lon_0=self.longitude, k=1, ellps="WGS84")


def _checked_grid(code: str) -> str:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    with suppress(CRSError):
        if CRS(code).is_projected:
            return code
    raise InputError(
        f"the origin {code} is not a grid; UTM's zone 32 is EPSG:32632 in the north, EPSG:32732 in the south"
    )
