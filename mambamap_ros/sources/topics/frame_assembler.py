"""Camera, TF and pose messages in, frames out. A bag reader or the node's subscriptions feed it."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from mambamap_ros.data.frame import CameraImage, Frame
from mambamap_ros.errors import InputError
from mambamap_ros.sources.topics.camera_sync import CameraSync, Round, Shot
from mambamap_ros.sources.topics.cameras.camera_calibration import Calibration
from mambamap_ros.sources.topics.cameras.camera_feed import CameraFeed
from mambamap_ros.sources.topics.cameras.camera_topics import CameraTopics
from mambamap_ros.sources.topics.cameras.rig import open_rig
from mambamap_ros.sources.topics.images.photographs import PhotographWatch
from mambamap_ros.sources.topics.images.picture import Picture
from mambamap_ros.sources.topics.images.raw_images import ToBgr, to_bgr
from mambamap_ros.sources.topics.inputs import Inputs, is_static
from mambamap_ros.sources.topics.poses.locator import Locator
from mambamap_ros.sources.topics.poses.transform_tree import TransformTree
from mambamap_ros.sources.topics.poses.transforms import NotYet, Transforms, TransformStore
from mambamap_ros.sources.topics.poses.vehicle import Vehicle, find_vehicle
from mambamap_ros.sources.topics.stamps import SECOND, stamp_of
from mambamap_ros.sources.topics.topic_settings import TopicSettings

_MOST_WAITING = 100  # Rounds. It bounds the memory where the clock of arrival stands still.


class FrameAssembler:
    """Calls `drop` with the cause whenever images are given up, and `warn` for each correction.

    A round waits up to `tf_timeout` for calibration and poses. What has been waited for in vain is not waited for
    again until it shows signs of life: the frames go on without that camera, or without a pose.

    `now_ns` is always by the clock by which messages arrive.
    """

    def __init__(
        self,
        settings: TopicSettings,
        warn: Callable[[str], None],
        drop: Callable[[str], None],
        store: TransformStore | None = None,
        convert: ToBgr = to_bgr,
    ) -> None:
        self.inputs = Inputs([], [], [])
        self.transforms = Transforms(store or TransformTree(), warn)
        self._settings, self._convert, self._drop = settings, convert, drop
        self._warn = lru_cache(maxsize=64)(warn)
        rig = open_rig(settings.rig) if settings.rig else None
        self._height = rig.height if rig else None
        self._calibration = Calibration(rig, settings.images_are, self.transforms, self._warn)
        self.rectification = self._calibration.rectification
        self._locator = Locator(self.transforms, settings)
        self._photographs = None if settings.image_topics else PhotographWatch()
        self._sync = CameraSync(round(settings.sync_window * SECOND), drop)
        self._feeds: dict[str, CameraFeed] = {}  # By the camera's name.
        self._feed_of: dict[str, CameraFeed] = {}  # By image topic.
        self._arrived: deque[tuple[CameraTopics, int, Picture]] = deque()
        self._waiting: deque[tuple[int, Round]] = deque()
        self._given_up: set[str] = set()

    def follow(self, inputs: Inputs) -> None:
        """Takes the topics that there are, at first and when they change. A camera that stays keeps its state."""
        self.inputs, before, self._feeds = inputs, self._feeds, {}
        for camera in inputs.cameras:
            self._feeds[camera.name] = before.get(camera.name) or CameraFeed(camera, self._convert)
            self._feeds[camera.name].follow(camera)
        self._feed_of = {topic: feed for feed in self._feeds.values() for topic in feed.variants}
        self._sync.follow(self._active_topics())
        self._locator.sources.follow(inputs.poses, has_tf=not all(map(is_static, inputs.transforms)))

    def topics(self, now_ns: int) -> set[str]:
        """Those that it needs now."""
        of_cameras = (feed.topics(now_ns) for feed in self._feeds.values())
        return {*self.inputs.transforms, *self._locator.sources.needed_topics()}.union(*of_cameras)

    def add(self, topic: str, message: Any, now_ns: int) -> None:
        if feed := self._feed_of.get(topic):
            self._add_image(feed, topic, message, now_ns)
        elif hasattr(message, "transforms"):
            self.transforms.add(message, is_static(topic), now_ns)
        elif hasattr(message, "distortion_model"):
            self._calibration.infos[topic] = message
        elif topic in self._locator.sources.needed_topics():
            self._locator.sources.topics[topic].add(message, now_ns)

    def retime(self, clock_offset_s: float) -> None:
        """From any thread. Poses are looked up, and waited for, this much after the images' stamps."""
        self._locator.clock_offset_s = clock_offset_s

    def awaited(self) -> list[str]:
        """The image topics that the next round still needs."""
        return self._sync.awaited()

    @property
    def pose_source(self) -> str:
        """TF, a topic, or empty."""
        return self._locator.sources.in_use.name if self._locator.sources.in_use else ""

    def frames(self, now_ns: int, final: bool = False) -> Iterator[Frame]:
        """The frames that need wait no longer. `final` says that no more messages will come."""
        for feed in self._feeds.values() if final else ():
            self._arrived.extend((feed.active, now_ns, picture) for picture in feed.finish())
        while self._arrived:
            topics, arrival_ns, picture = self._arrived.popleft()
            if topics.name in self._feeds:
                self._sync.add(topics.name, Shot(picture.stamp_ns, arrival_ns, (topics, picture)))
        deadline_ns = now_ns + round((self._settings.tf_timeout + max(0, self._locator.clock_offset_s)) * SECOND)
        self._waiting.extend((deadline_ns, each) for each in self._sync.rounds(now_ns, final))
        while self._waiting:
            deadline_ns, current = self._waiting[0]
            newest = self._waiting[-1][1].last
            started_over = newest.stamp_ns < current.stamp_ns
            overdue = final or started_over or now_ns >= deadline_ns or len(self._waiting) > _MOST_WAITING
            try:
                frame = self._assemble(current, newest, overdue)
            except NotYet:
                return
            self._waiting.popleft()
            if frame.images:
                yield frame
            else:
                self._drop(next(iter(frame.missing.values())))
        if final:
            self.rectification.finish()

    def _active_topics(self) -> dict[str, str]:
        return {name: feed.active.image for name, feed in self._feeds.items()}

    def _add_image(self, feed: CameraFeed, topic: str, message: Any, now_ns: int) -> None:
        if stamp_ns := stamp_of(message):
            stamp_ns += feed.clock_offset_ns
        else:
            self._warn(f"the stamps on {topic} are zero, so TF's newest is used; stamp images at their capture")
        before = feed.active
        pictures = feed.read(topic, message, stamp_ns or self.transforms.latest_ns, now_ns)
        self._arrived.extend((feed.active, now_ns, picture) for picture in pictures)
        if feed.active is not before:
            self._warn(f"{before.image} is silent, so {topic} is used in its place")
            self._sync.follow(self._active_topics())

    def _assemble(self, current: Round, newest: Shot, overdue: bool) -> Frame:
        """Raises `NotYet` if the round should wait."""
        pictures: dict[CameraTopics, Picture] = dict(shot.message for shot in current.shots.values())
        frames = {topics.name: self._calibration.frame_of(topics, picture) for topics, picture in pictures.items()}
        vehicle = find_vehicle(
            self.transforms, self._settings.vehicle_frame.lstrip("/"), frames.values(), current.stamp_ns, self._height
        )
        # The pose comes first because it is what rounds usually wait for, and they ask again at every message.
        frame, poses = self._locator.locate(current, newest, vehicle, overdue)
        images, missing = self._calibrated(pictures, frames, vehicle, overdue)
        if self._photographs:
            missing |= self._photographs.faults(images, current.stamp_ns)
        self._locator.advance(current, frame)
        placed = [replace(image, ego_pose=poses.get(image.stamp_ns or 0)) for image in images.values()]
        usable = [image for image in placed if image.camera.name not in missing]
        return replace(frame, images=usable, missing=missing | current.absent)

    def _calibrated(
        self, pictures: dict[CameraTopics, Picture], frames: dict[str, str], vehicle: Vehicle, overdue: bool
    ) -> tuple[dict[str, CameraImage], dict[str, str]]:
        """By camera: the images with their cameras, and what is wrong with the others."""
        contents, images, missing, given_up = {}, {}, {}, set()
        for topics, picture in pictures.items():
            try:
                contents[topics] = picture.content()
            except InputError as error:
                missing[topics.name] = str(error)
        self._calibration.look(contents, max(picture.stamp_ns for picture in pictures.values()))
        for topics, (data, size) in contents.items():
            name, picture = topics.name, pictures[topics]
            others = [frame for other, frame in frames.items() if other != name]
            try:
                camera = self._calibration.camera(topics, picture, size, vehicle, others)
            except InputError as error:
                if isinstance(error, NotYet):
                    if not (overdue or name in self._given_up):
                        raise
                    given_up.add(name)
                missing[name] = str(error)
            else:
                images[name] = CameraImage(camera, data, picture.stamp_ns)
        self._given_up = given_up | (self._given_up - {topics.name for topics in contents})
        return images, missing
