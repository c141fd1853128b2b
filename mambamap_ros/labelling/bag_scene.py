"""A bag with its map, as a scene that can be scored."""

from collections.abc import Iterator

import numpy as np

from mambamap_ros.data.frame import Frame
from mambamap_ros.data.local_map import MapElement
from mambamap_ros.errors import InputError
from mambamap_ros.geometry.polylines import MapRange
from mambamap_ros.geometry.poses import Array
from mambamap_ros.labelling.fit import Fit
from mambamap_ros.labelling.survey import stretches
from mambamap_ros.sources.datasets.scene import Scene
from mambamap_ros.sources.datasets.truth.identities import with_lasting_ids


class BagScene(Scene):
    """The frames that the map covers, at the bag's own rate. `frames` is quick, and `frame` reads from the start."""

    def __init__(self, fit: Fit) -> None:
        self._recording, self.name = fit.recording, fit.recording.name
        found = list(stretches(fit, np.arange(len(fit.covered))))
        self._rows = [row for stretch in found for row in stretch.rows.tolist()]
        self._roads = [stretch.roads for stretch in found for _ in stretch.rows]
        self._truth: dict[MapRange, list[list[MapElement]]] = {}
        if not self._rows:
            raise InputError(f"{fit.site.path} ends within range of every frame of {fit.recording.path}")

    def __len__(self) -> int:
        return len(self._rows)

    def frames(self) -> Iterator[Frame]:
        return self._recording.frames(self._rows)

    def frame(self, index: int) -> Frame:
        return next(self._recording.frames([self._rows[index]]))

    def token(self, index: int) -> str:
        return f"{self.name}/{self.stamp_and_pose(index)[0]}"

    def stamp_and_pose(self, index: int) -> tuple[int, Array]:
        return int(self._recording.stamps[self._rows[index]]), self._recording.poses[self._rows[index]]

    def require_map(self) -> None:
        pass

    def ground_truth(self, index: int, map_range: MapRange) -> list[MapElement]:
        if map_range not in self._truth:
            placed = list(zip(self._recording.poses[self._rows], self._roads, strict=True))
            frames = with_lasting_ids(((pose, roads.in_range(pose, map_range)) for pose, roads in placed), map_range)
            self._truth[map_range] = [
                roads.marked_dividers.mark(elements, pose)
                for (pose, roads), elements in zip(placed, frames, strict=True)
            ]
        return self._truth[map_range][index]
