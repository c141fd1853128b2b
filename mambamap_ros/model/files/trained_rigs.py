"""The cameras that a model was trained with. Its file records them, so that an unlike rig can be named."""

from collections.abc import Iterable, Iterator

import numpy as np

from mambamap_ros.geometry.camera import Camera
from mambamap_ros.settings import Settings

_Span = tuple[float, float]
_HEIGHT_SLACK, _PITCH_SLACK_DEG, _VIEW_SLACK_DEG = 0.2, 4.0, 12.0


class TrainedRigs(Settings, extra="ignore"):
    """The least and the most of each."""

    height_m: _Span
    pitch_deg: _Span
    """Down."""
    view_deg: _Span
    """From side to side."""

    @classmethod
    def of(cls, cameras: Iterable[Camera], earlier: "TrainedRigs | None" = None) -> "TrainedRigs":
        """`earlier` is the record of the model that training starts from."""
        rows = [*map(_traits, cameras), *(zip(*vars(earlier).values(), strict=True) if earlier else ())]
        spans = np.stack([np.min(rows, axis=0), np.max(rows, axis=0)], axis=1).round(2).tolist()
        return cls(**dict(zip(cls.model_fields, spans, strict=True)))

    @classmethod
    def stored(cls, metadata: dict[str, str], source: object) -> "TrainedRigs | None":
        return cls.checked(metadata["rigs"], source) if "rigs" in metadata else None

    def unfamiliar(self, cameras: Iterable[Camera]) -> dict[str, str]:
        """For each camera that is unlike all of them, how."""
        found = {camera.name: " and ".join(self._differences(camera)) for camera in cameras}
        return {name: f"the model was trained with {how}" for name, how in found.items() if how}

    def _differences(self, camera: Camera) -> Iterator[str]:
        height, pitch, view = _traits(camera)
        if not self.height_m[0] / (1 + _HEIGHT_SLACK) <= height <= self.height_m[1] * (1 + _HEIGHT_SLACK):
            yield "cameras {:.1f} to {:.1f} m over the road, not {:.1f} m".format(*self.height_m, height)
        if not self.pitch_deg[0] - _PITCH_SLACK_DEG <= pitch <= self.pitch_deg[1] + _PITCH_SLACK_DEG:
            yield "cameras pitched down by {:.0f}° to {:.0f}°, not {:.0f}°".format(*self.pitch_deg, pitch)
        if not self.view_deg[0] - _VIEW_SLACK_DEG <= view <= self.view_deg[1] + _VIEW_SLACK_DEG:
            yield "views of {:.0f}° to {:.0f}°, not {:.0f}°".format(*self.view_deg, view)


def as_metadata(rigs: TrainedRigs | None) -> dict[str, str]:
    return {"rigs": rigs.model_dump_json()} if rigs else {}


def _traits(camera: Camera) -> tuple[float, float, float]:
    up = camera.vehicle_from_camera[2]
    return float(up[3]), -float(np.degrees(np.arcsin(up[2].clip(-1, 1)))), camera.view_deg
