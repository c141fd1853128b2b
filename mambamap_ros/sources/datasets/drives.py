"""Our own dataset layout: a folder of drives, each with a `scene.json` and its images. `synth` writes it."""

from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import shapely

from mambamap_ros.data.frame import CameraImage, Frame, Pixels
from mambamap_ros.data.local_map import Label, MapElement
from mambamap_ros.data.surfaces import UNKNOWN, Surface
from mambamap_ros.errors import InputError
from mambamap_ros.geometry.camera import Camera
from mambamap_ros.geometry.polylines import MapRange
from mambamap_ros.geometry.poses import Array, invert, planar_pose, yaw_of
from mambamap_ros.sources.datasets.drive_file import SCENE_FILE, DriveFile
from mambamap_ros.sources.datasets.scene import Scene
from mambamap_ros.sources.datasets.truth.identities import with_lasting_ids
from mambamap_ros.sources.datasets.truth.markings import MarkedLines
from mambamap_ros.sources.datasets.truth.rules import Lines, joined, moved, parts, points_of, range_box

_FARTHEST_MAP_M = 100


def is_drives(root: Path) -> bool:
    return bool(_scene_files(root))


def open_drives(root: Path) -> list[Scene]:
    return [Drive(file) for file in _scene_files(root)]


def _scene_files(root: Path) -> list[Path]:
    """Of the drives in `root`, or of `root` itself. Without images beside it, a `scene.json` is a nuScenes table."""
    files = [root / SCENE_FILE] if (root / SCENE_FILE).is_file() else sorted(root.glob(f"*/{SCENE_FILE}"))
    return [file for file in files if not file.with_name("sample_data.json").exists()]


class Drive(Scene):
    def __init__(self, file: Path) -> None:
        self.name, self._file = file.parent.name, file
        self._truth: dict[MapRange, list[list[MapElement]]] = {}

    @cached_property
    def _content(self) -> DriveFile:
        return DriveFile.checked(self._file.read_text(encoding="utf-8-sig", errors="replace"), self._file)

    @cached_property
    def _cameras(self) -> list[Camera]:
        return [Camera(name, **dict(entry)) for name, entry in self._content.cameras.items()]

    @cached_property
    def _stop_lines(self) -> list[shapely.LineString]:
        return [shapely.LineString(line) for line in self._content.stop_lines or ()]

    def __len__(self) -> int:
        return len(self._content.frames)

    def token(self, index: int) -> str:
        return f"{self.name}/{self._content.frames[index].stamp_ns}"

    def frame(self, index: int) -> Frame:
        entry, images = self._content.frames[index], []
        for camera in self._cameras:
            image = entry.images[camera.name]
            data = self._read(index, image.file)
            images.append(CameraImage(camera, data, image.stamp_ns, image.ego_pose and np.array(image.ego_pose)))
        return Frame(entry.stamp_ns, images, np.array(entry.ego_pose))

    def stamp_and_pose(self, index: int) -> tuple[int, Array]:
        return self._content.frames[index].stamp_ns, np.array(self._content.frames[index].ego_pose)

    def image_labels(self, index: int) -> dict[str, Pixels]:
        images = self._content.frames[index].images
        return {name: self._labels(index, image.labels) for name, image in images.items() if image.labels}

    @property
    def conditions(self) -> str | None:
        return self._content.conditions

    def stop_lines(self, index: int, map_range: MapRange) -> list[Array] | None:
        if self._content.stop_lines is None:
            return None
        pose = np.array(self._content.frames[index].ego_pose)
        return _clipped(_near(self._stop_lines, pose, map_range), map_range)

    def require_map(self) -> None:
        if self._content.map is None:
            raise InputError(f"{self._file} has no `map`, which training and evaluation need")
        if self._metres_from_map > _FARTHEST_MAP_M:
            raise InputError(
                f"{self._file}: the drive comes no nearer to its map than {self._metres_from_map:,.0f} m; give the "
                "poses and the map in one frame"
            )

    @cached_property
    def _metres_from_map(self) -> float:
        lines = shapely.MultiLineString([line.points for line in self._content.map or ()])
        places = shapely.multipoints(np.array([frame.ego_pose for frame in self._content.frames])[:, :2, 3])
        return float(np.nan_to_num(lines.distance(places)))

    def ground_truth(self, index: int, map_range: MapRange) -> list[MapElement]:
        if map_range not in self._truth:
            self.require_map()
            world = {
                label: [shapely.LineString(line.points) for line in self._content.map or () if line.label == label]
                for label in Label
            }
            poses = [np.array(entry.ego_pose) for entry in self._content.frames]
            frames = ((pose, in_range(world, pose, map_range)) for pose in poses)
            markings = [line.marking for line in self._content.map or () if line.label is Label.DIVIDER]
            dividers = MarkedLines(world[Label.DIVIDER], markings)
            self._truth[map_range] = [
                dividers.mark(elements, pose)
                for pose, elements in zip(poses, with_lasting_ids(frames, map_range), strict=True)
            ]
        return self._truth[map_range][index]

    def _read(self, index: int, file: str) -> bytes:
        try:
            return (self._file.parent / file).read_bytes()
        except OSError as error:
            raise InputError(f"{self._file}, frame {index}: cannot read {file}: {error.strerror}") from None

    def _labels(self, index: int, file: str) -> Pixels:
        data = np.frombuffer(self._read(index, file), np.uint8)
        labels = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if len(data) else None
        if labels is None or labels.ndim != 2 or labels.dtype != np.uint8:
            raise InputError(f"{self._file}, frame {index}: {file} is not a greyscale PNG of 8 bits")
        if cv2.hasNonZero(cv2.inRange(labels, np.array(len(Surface)), np.array(UNKNOWN - 1))):
            raise InputError(f"{self._file}, frame {index}: {file} has labels other than 0 to {max(Surface)} and 255")
        return np.asarray(labels)


def in_range(world: dict[Label, list[shapely.LineString]], ego_pose: Array, map_range: MapRange) -> Lines:
    """A crossing is clipped as an area, and so stays closed. A line that leaves the range and returns is two lines."""
    near = {label: _near(world[label], ego_pose, map_range) for label in Label}
    box = range_box(map_range)
    areas = [shapely.make_valid(shapely.Polygon(line.coords)).intersection(box) for line in near[Label.CROSSING]]
    return {
        Label.CROSSING: points_of(shapely.get_exterior_ring(parts(areas, shapely.Polygon))),
        Label.DIVIDER: _clipped(near[Label.DIVIDER], map_range),
        Label.BOUNDARY: _clipped(near[Label.BOUNDARY], map_range),
    }


def _near(lines: list[shapely.LineString], ego_pose: Array, map_range: MapRange) -> list[shapely.LineString]:
    """Those that reach into the range, in the vehicle frame. The map is flat, so only x, y and yaw count."""
    local = moved(lines, invert(planar_pose(ego_pose[0, 3], ego_pose[1, 3], yaw_of(ego_pose))))
    return list(local[shapely.intersects(local, range_box(map_range))])


def _clipped(lines: list[shapely.LineString], map_range: MapRange) -> list[Array]:
    inside = shapely.intersection(lines, range_box(map_range))
    return [piece for line in inside for piece in points_of(joined(parts(line, shapely.LineString)))]
