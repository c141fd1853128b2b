"""Opens nuScenes, Argoverse 2 or a folder of drives, and picks scenes from it."""

import logging
from collections.abc import Sequence
from pathlib import Path

from mambamap_ros.errors import InputError
from mambamap_ros.sources.datasets.argoverse import Argoverse, log_folders
from mambamap_ros.sources.datasets.drives import is_drives, open_drives
from mambamap_ros.sources.datasets.nuscenes import NuScenes, table_folders
from mambamap_ros.sources.datasets.scene import Scene
from mambamap_ros.sources.datasets.split_files import read_split

_log = logging.getLogger(__name__)


class _Drives:
    def __init__(self, root: Path) -> None:
        self._scenes = {scene.name: scene for scene in open_drives(root)}
        self.names, self._root = list(self._scenes), root

    def official_split(self, name: str) -> list[str] | None:
        """A list in the root, as `label` writes them."""
        return read_split(str(self._root / f"{'validation' if name == 'val' else name}.txt"))

    def open(self, names: Sequence[str], as_split: bool) -> list[Scene]:
        return [self._scenes[name] for name in names]


def is_dataset(path: str | Path) -> bool:
    return _kind_of(Path(path).expanduser()) is not None


def open_dataset(root: str | Path, scenes: Sequence[str] = (), split: str | None = None) -> list[Scene]:
    """The named scenes, those of a split (a name or a file), or all. Logs a warning when some are not there."""
    root = Path(root).expanduser().resolve()
    kind = _kind_of(root)
    if kind is None:
        raise InputError(
            f"{root} {'is not a dataset' if root.exists() else 'does not exist'}; give the folder that holds "
            "nuScenes' v1.0-* and samples, Argoverse 2's train and val, or drives as `mambamap synth` writes them"
        )
    dataset = kind(root)
    listed = dataset.names if split is None else read_split(split) or dataset.official_split(split)
    if listed is None:
        raise InputError(
            f"the split {split} is neither a file of scene names nor one of this dataset's own: "
            "nuScenes has train, val, test, mini_train and mini_val, Argoverse 2 has train, val and test, and "
            "`label` writes train and validation"
        )
    where = str(root) if split is None else f"the split {split}"
    wanted = list(dict.fromkeys(scenes)) or listed
    known = set(dataset.names)
    for name in scenes:
        if name not in listed:
            raise InputError(f"there is no scene {name} in {where}; it has {_some(listed)}")

    to_open = [name for name in (wanted if split is None else listed) if name in known]
    # A scene whose images have not been downloaded comes back empty, or not at all.
    found = {scene.name: scene for scene in dataset.open(to_open, as_split=split is not None) if len(scene)}
    absent = [name for name in wanted if name not in found]
    if len(absent) == len(wanted) or (scenes and absent):
        problem = "has no camera images for" if known.intersection(absent) else "has no scene called"
        raise InputError(f"{root} {problem} {_some(absent)}; finish the download, or choose other scenes")
    if absent:
        message = "Partial download: using %d of the %d scenes of %s. Not there: %s"
        _log.warning(message, len(wanted) - len(absent), len(wanted), where, _some(absent))
    return [found[name] for name in wanted if name in found]


def _kind_of(root: Path) -> type[NuScenes | _Drives | Argoverse] | None:
    if not root.is_dir():
        return None
    if table_folders(root):
        return NuScenes
    if is_drives(root):
        return _Drives
    return Argoverse if log_folders(root) else None


def _some(names: Sequence[str], count: int = 5) -> str:
    return ", ".join(names[:count]) + (f" and {len(names) - count} more" if len(names) > count else "")
