"""Calibration from outside the stream: a rig file, ROS's calibration files, or a dataset's root. See docs/bags.md."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Protocol

import numpy as np
from pydantic import Field, model_validator

from mambamap_ros.errors import InputError
from mambamap_ros.geometry.camera import Camera, check_camera_count
from mambamap_ros.settings import Settings
from mambamap_ros.sources.datasets import is_dataset, open_dataset
from mambamap_ros.sources.datasets.drive_file import CameraEntry
from mambamap_ros.sources.datasets.scene import Scene
from mambamap_ros.sources.topics.cameras import calibration_files
from mambamap_ros.sources.topics.cameras.camera_info import Intrinsics
from mambamap_ros.sources.topics.stamps import SECOND
from mambamap_ros.sources.yaml_text import parse_yaml

_LARGEST_FILE_BYTES = 1_000_000
_FARTHEST_MOUNTING_METRES = 30
_ANY_INTRINSICS = {"width": 2, "height": 2, "intrinsics": [[1, 0, 1], [0, 1, 1], [0, 0, 1]]}
_HELP = "docs/bags.md describes rig files"


class Rig(Protocol):
    names: Mapping[str, tuple[str, ...]]
    """Each camera, with the names that its topic may go by."""
    calibrated: Collection[str]
    """The cameras whose intrinsics are known."""
    mounted: Collection[str]
    """The cameras whose `vehicle_from_camera` is known."""
    height: float | None = None
    """Of the vehicle frame over the road."""
    overrides_tf: bool = True
    fits_any_camera: bool = False
    """Whether it is for a vehicle's only camera, whatever that is called."""

    def camera(self, name: str, stamp_ns: int) -> Camera | Intrinsics: ...


def open_rig(source: str) -> Rig:
    path = Path(source).expanduser().resolve()
    if not path.exists():
        raise InputError(
            f"the rig {source} does not exist; give a rig file, camera_calibration's YAML or a folder of them, or a "
            "dataset's root folder"
        )
    return _open(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=2)  # The node looks for its cameras several times a second.
def _open(path: Path, modified_ns: int) -> Rig:
    if path.is_dir() and is_dataset(path):
        return _DatasetRig(path)
    try:
        if path.is_dir():
            return _RosFiles(_calibrations_in(path))
        values = _parse(path)
        return _RosFiles({path: values}) if calibration_files.KEY in values else _RigFile(values, path)
    except InputError as error:
        raise InputError(f"{error}{'' if '; ' in str(error) else f'; {_HELP}'}") from None


def _parse(path: Path) -> Mapping[str, Any]:
    if not path.is_file() or path.stat().st_size > _LARGEST_FILE_BYTES:
        raise InputError(f"{path} is not a rig file, which is YAML or JSON of under 1 MB")
    values = parse_yaml(path, path)
    if not isinstance(values, dict):
        raise InputError(
            f"{path} is not a rig file; it must start with `cameras:` or `height:`, or be camera_calibration's YAML"
        )
    return values


def _calibrations_in(folder: Path) -> dict[Path, Mapping[str, Any]]:
    """Each camera may have a folder of its own, since camera_calibration calls every file ost.yaml."""
    paths = sorted(path for pattern in ("*.y*ml", "*/*.y*ml") for path in folder.glob(pattern) if path.is_file())
    files = {path: _parse(path) for path in paths if _may_be_calibration(path)}
    if not (found := {path: values for path, values in files.items() if calibration_files.KEY in values}):
        raise InputError(f"{folder} is neither a dataset nor a folder of camera_calibration's YAML files")
    return found


def _may_be_calibration(path: Path) -> bool:
    """Other files are not parsed, so that their faults do not count. Zeros are those of UTF-16."""
    small = path.stat().st_size <= _LARGEST_FILE_BYTES and not path.name.startswith(".")
    return small and calibration_files.KEY.encode() in path.read_bytes().replace(b"\0", b"")


class _RosFiles(Rig):
    mounted = ()

    def __init__(self, files: Mapping[Path, Mapping[str, Any]]) -> None:
        self._intrinsics, self.names = {}, {}
        for path, values in files.items():
            file, name = calibration_files.CalibrationFile.checked(values, path), f"{path.parent.name}/{path.name}"
            self._intrinsics[name] = file.intrinsics(path)
            # The file's name first: `camera_name` is often left at a default, or copied with the file.
            aliases = (f"{path.parent.name}/{path.stem}", path.stem, path.parent.name, file.camera_name)
            self.names[name] = tuple(filter(None, aliases))
        self.calibrated, self.fits_any_camera = self.names, len(files) == 1

    def camera(self, name: str, stamp_ns: int) -> Intrinsics:
        return self._intrinsics[name]


class _Layout(Settings):
    cameras: dict[str, dict[str, Any]] = Field({}, min_length=1)
    height: Annotated[float, Field(ge=-1, le=4)] | None = None

    @model_validator(mode="after")
    def _says_something(self) -> "_Layout":
        if not self.cameras and self.height is None:
            raise ValueError("it needs `cameras`, or the vehicle frame's `height` in metres")
        return self


class _RigFile(Rig):
    def __init__(self, values: Mapping[str, Any], path: Path) -> None:
        layout = _Layout.checked(values, path)
        entries, self.height = layout.cameras, layout.height
        check_camera_count(len(entries))
        self.names = {name: (name,) for name in entries}
        self.mounted = [name for name, entry in entries.items() if "vehicle_from_camera" in entry]
        self.calibrated = [name for name, entry in entries.items() if entry.keys() != {"vehicle_from_camera"}]
        self._cameras = {
            name: _camera_of(name, entry if name in self.calibrated else entry | _ANY_INTRINSICS, path)
            for name, entry in entries.items()
        }

    def camera(self, name: str, stamp_ns: int) -> Camera:
        return self._cameras[name]


def _camera_of(name: str, values: dict[str, Any], path: Path) -> Camera:
    source = f"{path}: camera {name}"
    entry = CameraEntry.checked({"vehicle_from_camera": np.eye(4).tolist(), **values}, source)
    intrinsics, mounting = np.array(entry.intrinsics), np.array(entry.vehicle_from_camera)
    (fx, _, cx), (below_diagonal, fy, cy) = intrinsics[:2]
    if below_diagonal or not (0 < cx < entry.width and 0 < cy < entry.height and min(fx, fy) > entry.width / 20):
        raise InputError(
            f"{source}: the intrinsics do not fit {entry.width}x{entry.height} pixels; write them in pixels, as "
            "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]"
        )
    if any(entry.distortion) and all(value.is_integer() for value in entry.distortion):
        raise InputError(f"{source}: the distortion has only whole numbers; write decimals with a point, not a comma")
    if np.linalg.norm(mounting[:3, 3]) > _FARTHEST_MOUNTING_METRES:
        raise InputError(f"{source}: it is over {_FARTHEST_MOUNTING_METRES} m from the vehicle; write metres")
    try:
        return Camera(name, entry.width, entry.height, intrinsics, mounting, entry.distortion, entry.lens)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


class _DatasetRig(Rig):
    """Calibration differs from scene to scene, so the stamp picks the scene."""

    overrides_tf = False  # A converter may have put the vehicle frame elsewhere.

    def __init__(self, root: Path) -> None:
        self._root = root
        self._spans = {scene: [scene.stamp_and_pose(end)[0] for end in (0, -1)] for scene in open_dataset(root)}
        self._select(next(iter(self._spans)))
        self.mounted = self.calibrated = self.names = {name: (name,) for name in self._cameras}

    def camera(self, name: str, stamp_ns: int) -> Camera:
        # A round begins before its frame's stamp, and a bag's images reach past the scene's key frames.
        gaps = {scene: max(first - stamp_ns, stamp_ns - last, 0) for scene, (first, last) in self._spans.items()}
        nearest = min(gaps.values())
        scenes = [scene for scene, gap in gaps.items() if gap == nearest]
        if len(scenes) > 1 or (nearest > SECOND and len(gaps) > 1):
            raise InputError(
                f"{'more than one' if nearest <= SECOND else 'no'} scene of {self._root} covers the images' stamps; "
                "set rig to the dataset or drive that the bag was made from, or to a rig file"
            )
        if scenes[0] is not self._scene:
            self._select(scenes[0])
        if name not in self._cameras:
            raise InputError(f"{self._scene.name} in {self._root} has no camera {name}; set rig to a rig file")
        return self._cameras[name]

    def _select(self, scene: Scene) -> None:
        self._scene, self._cameras = scene, {image.camera.name: image.camera for image in scene.frame(0).images}
