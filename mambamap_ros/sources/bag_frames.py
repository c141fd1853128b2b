"""A bag as a stream of frames."""

from collections.abc import Callable, Iterator

from mambamap_ros.errors import InputError
from mambamap_ros.mapper.frame import Frame
from mambamap_ros.sources.bag import Bag
from mambamap_ros.sources.camera_topics import find_cameras
from mambamap_ros.sources.frame_assembler import FrameAssembler
from mambamap_ros.sources.image_messages import to_bgr
from mambamap_ros.sources.stream_settings import StreamSettings
from mambamap_ros.sources.transform_tree import TransformTree
from mambamap_ros.sources.transforms import TF_STATIC_TOPIC, TF_TOPIC, Transforms


class BagFrames:
    """`warn` hears of topics and transforms that are ignored, `drop` of images that are given up."""

    def __init__(
        self, bag: Bag, settings: StreamSettings, warn: Callable[[str], None], drop: Callable[[str], None]
    ) -> None:
        self._bag, self._settings, self._warn, self._drop = bag, settings, warn, drop
        try:
            self._cameras = find_cameras(bag.types, settings, warn)
        except InputError as error:
            raise InputError(f"{bag.path}: {error}") from None
        if not {TF_TOPIC, TF_STATIC_TOPIC} & bag.types.keys():
            raise InputError(
                f"{bag.path}: no {TF_TOPIC} topic; record the vehicle's and cameras' poses with the images"
            )
        self.at_most = min(bag.counts[camera.image] for camera in self._cameras)

    def __iter__(self) -> Iterator[Frame]:
        transforms = Transforms(TransformTree(), self._warn)
        assembler = FrameAssembler(self._cameras, self._settings, transforms, to_bgr, self._drop)
        camera_topics = {topic for camera in self._cameras for topic in (camera.image, camera.info)}
        for topic, time_ns, message in self._bag.messages(camera_topics | {TF_TOPIC, TF_STATIC_TOPIC}):
            if topic in camera_topics:
                assembler.add(topic, message)
            else:
                transforms.add(message, static=topic == TF_STATIC_TOPIC)
            yield from assembler.frames(time_ns)
        yield from assembler.frames(0, final=True)
