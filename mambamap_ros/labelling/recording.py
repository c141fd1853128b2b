"""A bag's frames, and the vehicle's way through the map's frame."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from mambamap_ros.data.frame import Frame
from mambamap_ros.errors import InputError
from mambamap_ros.export.global_map.level import Level
from mambamap_ros.geometry.drive_breaks import GAP, DriveWatch, StampedPose
from mambamap_ros.geometry.poses import Array
from mambamap_ros.sources.bags.bag import Bag
from mambamap_ros.sources.bags.frames import BagFrames
from mambamap_ros.sources.topics.topic_settings import TopicSettings


class Recording:
    """Reads the bag once for its poses, and again whenever its images are wanted. It keeps no image.

    Its arrays have a row for each frame that has a pose in the map's frame.
    """

    def __init__(self, path: Path, settings: TopicSettings, warn: Callable[[str], None]) -> None:
        self.path, self.settings, self.name = path, settings, path.resolve().stem
        self.left_out: Counter[str] = Counter()
        """How many frames, by cause."""
        rows, rigs, cause = [], dict[object, int](), "it has no frames"

        def drop(why: str) -> None:
            nonlocal cause
            cause = why

        for number, frame in enumerate(self._all_frames(cache(warn), drop)):
            if frame.ego_pose is None or not np.isfinite(frame.ego_pose).all():
                drop(frame.no_pose_cause or "its poses are not finite")
                self.left_out["had no pose"] += 1
            else:
                pose = _global_from_fixed(frame) @ frame.ego_pose
                rig = rigs.setdefault(_rig_of(frame), len(rigs))
                rows.append((number, frame.stamp_ns, pose, rig, frame.global_frame or frame.fixed_frame))
        if not rows:
            raise InputError(f"{path} has no frame with a pose, so it cannot be placed on a map: {cause}")
        self.frame_name = rows[-1][-1]  # A localiser often speaks a little after the odometry.
        placed = [row[:-1] for row in rows if row[-1] == self.frame_name]
        self.left_out[f"had no pose in {self.frame_name}"] += len(rows) - len(placed)
        self._numbers, self.stamps, poses, self.rigs = map(np.array, zip(*placed, strict=True))
        self._level_from_global = Level.at(poses[0]).from_fixed
        self.poses: Array = self._level_from_global @ poses
        watch = DriveWatch()
        causes = [watch.add(StampedPose(*each)) for each in zip(self.stamps.tolist(), self.poses, strict=True)]
        self.legs = np.cumsum([bool(cause) and not cause.startswith(GAP) for cause in causes])
        """The same for frames with no jump in pose or time between them."""

    @property
    def positions(self) -> Array:
        return self.poses[:, :2, 3]

    def frames(self, rows: Collection[int]) -> Iterator[Frame]:
        """Those rows' frames in order, as `run` gets them."""
        wanted = set(self._numbers[list(rows)].tolist())
        frames = self._all_frames(lambda message: None, lambda cause: None)
        for number, frame in zip(range(max(wanted, default=-1) + 1), frames, strict=False):
            if number in wanted:
                yield frame

    def on_the_map(self, frame: Frame) -> Frame:
        """With all its poses in the map's frame."""
        move = self._level_from_global @ _global_from_fixed(frame)
        assert frame.ego_pose is not None
        images = [
            each if each.ego_pose is None else replace(each, ego_pose=move @ each.ego_pose) for each in frame.images
        ]
        return Frame(frame.stamp_ns, images, move @ frame.ego_pose, frame.frame_id, self.frame_name)

    def _all_frames(self, warn: Callable[[str], None], drop: Callable[[str], None]) -> Iterator[Frame]:
        with Bag(self.path, warn) as bag:
            yield from BagFrames(bag, self.settings, warn, drop)


def _global_from_fixed(frame: Frame) -> Array:
    return np.eye(4) if frame.global_from_fixed is None else frame.global_from_fixed


def _rig_of(frame: Frame) -> object:
    cameras = (image.camera for image in frame.images)
    return frozenset(
        (each.name, each.width, each.height, each.intrinsics.tobytes(), each.distortion) for each in cameras
    )
