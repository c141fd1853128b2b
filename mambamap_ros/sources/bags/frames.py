"""A bag as a stream of frames."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from mambamap_ros.data.frame import Frame
from mambamap_ros.errors import InputError
from mambamap_ros.sources.bags.bag import Bag
from mambamap_ros.sources.topics.cameras.camera_topics import CameraTopics
from mambamap_ros.sources.topics.cameras.rig import open_rig
from mambamap_ros.sources.topics.frame_assembler import FrameAssembler
from mambamap_ros.sources.topics.inputs import Inputs, find_inputs, is_static
from mambamap_ros.sources.topics.message_types import POSE_TYPES, TF_STATIC_TOPIC, TF_TOPIC
from mambamap_ros.sources.topics.names import listed
from mambamap_ros.sources.topics.topic_settings import TopicSettings

_SCOUTED_MESSAGES = 5000
_MOST_STATIC = 50  # Messages. With more, it is repeated throughout.


class BagFrames:
    """`warn` hears of what is ignored or corrected, `drop` of images that are given up."""

    def __init__(
        self, bag: Bag, settings: TopicSettings, warn: Callable[[str], None], drop: Callable[[str], None]
    ) -> None:
        self._bag, self._settings, self._warn, self._drop = bag, settings, warn, drop
        rig = open_rig(settings.rig) if settings.rig else None
        try:
            self._inputs = inputs_of(bag, settings, warn)
        except InputError as error:
            raise InputError(f"{bag.path}: {error}") from None
        self.cameras = self._inputs.cameras
        if not (self._inputs.transforms or (rig and any(camera.rig_name in rig.mounted for camera in self.cameras))):
            raise InputError(
                f"{bag.path}: no {TF_TOPIC} topic and no {TF_STATIC_TOPIC}, so the cameras' mountings are missing; "
                f"{static_advice(bag)}"
            )
        counts = sorted(bag.counts[camera.image] for camera in self.cameras)
        self.expected = counts[len(counts) // 2]
        """About how many frames there are."""
        self._clock_offset_s = 0.0

    def retime(self, clock_offset_s: float) -> None:
        """Frames that are yet to be read get the poses of this much after their stamps."""
        self._clock_offset_s = clock_offset_s

    def __iter__(self) -> Iterator[Frame]:
        assembler = FrameAssembler(self._settings, self._warn, self._drop)
        assembler.rectification.learn_from(self._scout().rectification)
        return self._frames(assembler)

    def _scout(self) -> FrameAssembler:
        """Reads a little ahead, so that the first frames too get the right lens."""
        scout = FrameAssembler(self._settings, lambda message: None, lambda cause: None)
        with suppress(InputError):  # It is met again, after what can be read.
            for _ in self._frames(scout, _SCOUTED_MESSAGES):
                if not scout.rectification.wants_to_see_more:
                    break
        return scout

    def _frames(self, assembler: FrameAssembler, most_messages: int | None = None) -> Iterator[Frame]:
        assembler.follow(self._inputs)
        assembler.transforms.static_advice = static_advice(self._bag)
        time_ns, messages = 0, self._bag.messages(*topics_to_read(self._bag, self._inputs))
        for topic, time_ns, message in islice(messages, most_messages):
            assembler.retime(self._clock_offset_s)
            assembler.add(topic, message, time_ns)
            yield from assembler.frames(time_ns)
        yield from assembler.frames(time_ns, final=True)


def inputs_of(bag: Bag, settings: TopicSettings, warn: Callable[[str], None]) -> Inputs:
    """Unlike a graph, a bag will never have a topic that it lacks."""
    try:
        inputs = find_inputs(bag.types, settings, warn)
    except InputError as error:
        if _first_file(bag) and str(error).startswith(("no calibration", "no CameraInfo")):
            raise InputError(f"{error}. If it was sent only once, it is in {_first_file(bag)}") from None
        raise
    if settings.pose_topic and not inputs.poses:
        poses = sorted(topic for topic, kind in bag.types.items() if kind in POSE_TYPES)
        raise InputError(f"no pose topic {settings.pose_topic}; the pose topics are: {listed(poses) or 'none'}")
    return inputs


def topics_to_read(bag: Bag, inputs: Inputs) -> tuple[set[str], set[str]]:
    """All of them, and those whose messages hold from the start, since a recorder may get to them late."""
    cameras = [each for camera in inputs.cameras for each in (camera, *camera.spares * _has_gaps(bag, camera))]
    infos = {camera.info for camera in cameras if camera.info}
    sent_once = {topic for topic in infos if bag.counts[topic] == 1}
    sent_once |= {topic for topic in filter(is_static, inputs.transforms) if bag.counts[topic] <= _MOST_STATIC}
    return {*inputs.transforms, *inputs.poses, *infos, *(camera.image for camera in cameras)}, sent_once


def static_advice(bag: Bag) -> str:
    first = _first_file(bag) or "its first file"
    return (
        f"a split recording has {TF_STATIC_TOPIC} only in {first}, so give a folder that has that file too, or set rig "
        "to a rig file with the mountings"
    )


def _has_gaps(bag: Bag, camera: CameraTopics) -> bool:
    """Whether it may have. Reading a camera's other topics is not worth their size where its best is whole."""
    return abs(bag.counts[camera.image] - bag.counts[camera.info or ""]) > 2 + bag.counts[camera.image] // 100


def _first_file(bag: Bag) -> str:
    """In words, if the bag is named as a later file of a split recording."""
    later = re.fullmatch(r"(.*_)[1-9]\d*(\..*)", bag.path.name)
    return f"its first file, {later[1]}0{later[2]}" if later else ""
