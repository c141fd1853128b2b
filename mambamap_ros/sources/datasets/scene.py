"""What every dataset gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from mambamap_ros.data.frame import Frame, Pixels
from mambamap_ros.data.local_map import MapElement
from mambamap_ros.geometry.polylines import MapRange
from mambamap_ros.geometry.poses import Array


class Scene(ABC):
    """One drive: frames in order of time, read on demand."""

    name: str

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def frame(self, index: int) -> Frame: ...

    @abstractmethod
    def token(self, index: int) -> str:
        """The dataset's own name for the frame, unique across its scenes."""

    @abstractmethod
    def ground_truth(self, index: int, map_range: MapRange) -> list[MapElement]:
        """The map inside the range, in the vehicle frame, neither simplified nor resampled. Reads no image."""

    @abstractmethod
    def require_map(self) -> None:
        """Raises `InputError` if there is no map, without the work of cutting ground truth from it."""

    def image_labels(self, index: int) -> dict[str, Pixels]:
        """By camera name, the `Surface` of each pixel. They cover the same extent as the images, at any resolution."""
        return {}

    def stop_lines(self, index: int, map_range: MapRange) -> list[Array] | None:
        """Those inside the range, in the vehicle frame. None where the dataset does not label them."""
        return None

    @property
    def conditions(self) -> str | None:
        """The weather and light, if the dataset says: day, rain, night or wet_night."""
        return None

    def stamp_and_pose(self, index: int) -> tuple[int, Array]:
        """The frame's own. A dataset on disk gives them without reading an image."""
        frame = self.frame(index)
        assert frame.ego_pose is not None
        return frame.stamp_ns, frame.ego_pose

    def frames(self) -> Iterator[Frame]:
        return map(self.frame, range(len(self)))


class FirstFrames(Scene):
    """The start of another scene, or as many frames from a later `start`."""

    def __init__(self, whole: Scene, count: int, start: int = 0) -> None:
        self.name, self._whole, self._indices = whole.name, whole, range(len(whole))[start : start + count]

    def __len__(self) -> int:
        return len(self._indices)

    def frame(self, index: int) -> Frame:
        return self._whole.frame(self._indices[index])

    def token(self, index: int) -> str:
        return self._whole.token(self._indices[index])

    def ground_truth(self, index: int, map_range: MapRange) -> list[MapElement]:
        return self._whole.ground_truth(self._indices[index], map_range)

    def require_map(self) -> None:
        self._whole.require_map()

    def image_labels(self, index: int) -> dict[str, Pixels]:
        return self._whole.image_labels(self._indices[index])

    def stop_lines(self, index: int, map_range: MapRange) -> list[Array] | None:
        return self._whole.stop_lines(self._indices[index], map_range)

    @property
    def conditions(self) -> str | None:
        return self._whole.conditions
