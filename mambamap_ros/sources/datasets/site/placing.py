"""Where a map's points lie in the frame of the vehicle's poses."""

from collections.abc import Iterator

import numpy as np

from mambamap_ros.errors import InputError
from mambamap_ros.export.origin import Origin
from mambamap_ros.export.projector import PROJECTOR_FILE, Projector, read_projector, utm_zone
from mambamap_ros.geometry.polylines import as_complex, as_pairs
from mambamap_ros.geometry.poses import Array
from mambamap_ros.sources.datasets.site.osm import Osm

_MOVED_M = 0.05
_FITS = 6


def placings(osm: Osm, origin: Origin | None) -> Iterator[tuple[str, Array]]:
    """Each frame that the map may mean, the likeliest first: in words, and with the x and y of every node."""
    on_earth = np.asarray((abs(osm.degrees) <= (180, 90)).all(axis=1))
    has_degrees, has_local = on_earth.all() and osm.degrees.any(), np.isfinite(osm.local.sum(axis=1))
    beside = osm.path.with_name(PROJECTOR_FILE)
    projector = read_projector(beside) if beside.exists() and not origin else None
    if has_degrees and origin:
        yield from projected(osm.degrees, origin)
    elif has_degrees and projector and projector.projector_type != "Local":
        yield f"the {projector.projector_type} projector of {beside}", Origin.of(projector).to_metres(osm.degrees)
    if has_local.all() or (has_local.sum() > 1 and on_earth[~has_local].all() and has_degrees):
        yield "its local_x and local_y", _after_editing(osm, has_local) if has_degrees else osm.local
    elif not has_degrees:
        node = next((key for key, row in osm.rows.items() if not (has_local[row] or on_earth[row])), "0")
        raise InputError(f"{osm.path}: node {node} has neither a valid lat and lon nor a local_x and local_y")
    elif not origin and (not projector or projector.projector_type == "Local"):
        yield from projected(osm.degrees, None)


def projected(degrees: Array, origin: Origin | None) -> Iterator[tuple[str, Array]]:
    """With no origin the frame is MGRS, as Autoware assumes, or else UTM."""
    longitude, latitude = np.median(degrees, axis=0).tolist()
    utm = Origin(0, 0, crs=f"EPSG:{(32700 if latitude < 0 else 32600) + utm_zone(latitude, longitude)}")
    if origin is None:
        mgrs = Projector.mgrs_at(latitude, longitude)
        choices = {f"the MGRS square {mgrs.mgrs_grid}": Origin.of(mgrs), f"UTM ({utm.crs})": utm}
    elif origin.crs or origin.heading:
        choices = {"the origin": origin}
    else:  # Grid north is up to 3° off true north, and teams use both.
        along_grid = Origin.of(Projector.utm_at(origin.latitude, origin.longitude))
        choices = {"the origin": origin, "the origin, along UTM's axes": along_grid, f"UTM ({utm.crs})": utm}
    for name, choice in choices.items():
        yield name, choice.to_metres(degrees)


def _after_editing(osm: Osm, has_local: np.ndarray) -> Array:
    """JOSM moves a node's lat and lon alone, and gives a new one no local_x. The other nodes show how they relate."""
    by_josm = osm.generator.startswith("JOSM")
    if has_local.all() and not by_josm:
        return osm.local
    longitude, latitude = np.median(osm.degrees, axis=0).tolist()
    flat, local = as_complex(Origin(latitude, longitude).to_metres(osm.degrees)), as_complex(osm.local)
    fitting = has_local
    for _ in range(_FITS):
        from_degrees = np.polyval(np.polyfit(flat[fitting], local[fitting], 1), flat)
        errors = abs(from_degrees - local)
        fitting = errors <= max(_MOVED_M, 2 * np.median(errors[fitting]))
    return as_pairs(np.where(fitting if by_josm else has_local, local, from_degrees))
