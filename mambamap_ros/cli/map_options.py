"""The options that place a map on the earth."""

from typing import Annotated

from typer import Option

_FORMS = "LAT,LON[,HEADING], MGRS:54SUE, UTM:LAT,LON, a grid such as EPSG:32632, or a map_projector_info.yaml."

MapOrigin = Annotated[str | None, Option(help=f"Where on Earth the poses' frame is, if the map does not say: {_FORMS}")]
SavedOrigin = Annotated[
    str | None,
    Option(help=f"Where on Earth the global map's frame is: {_FORMS} HEADING is x's, anticlockwise from east."),
]
