"""What every dataset gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from mambamap_ros.geometry.polylines import MapRange
from mambamap_ros.mapper.frame import Frame
from mambamap_ros.mapper.local_map import MapElement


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

    def frames(self) -> Iterator[Frame]:
        return map(self.frame, range(len(self)))
