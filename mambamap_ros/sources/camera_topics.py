"""Which topics are cameras, in a bag or on a live graph."""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from mambamap_ros.errors import InputError
from mambamap_ros.sources.stream_settings import StreamSettings

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"


@dataclass(frozen=True)
class CameraTopics:
    name: str
    image: str
    info: str

    @property
    def rectified(self) -> bool:
        return _is_rectified(self.image)


def absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")


def find_cameras(types: Mapping[str, str], settings: StreamSettings, warn: Callable[[str], None]) -> list[CameraTopics]:
    """`types` has the message type of every topic that carries messages, by absolute name."""
    images = sorted(topic for topic, kind in types.items() if kind in (IMAGE, COMPRESSED_IMAGE))
    infos = sorted(topic for topic, kind in types.items() if kind == CAMERA_INFO)
    if settings.image_topics or settings.camera_info_topics:
        pairs = _chosen(images, infos, settings)
    else:
        pairs = _discovered(images, infos, types, warn)
    names = [_namespace(image).strip("/") for image in pairs]
    if not all(names) or len(set(names)) < len(names):
        names = [image.strip("/") for image in pairs]
    return [CameraTopics(name, image, info) for name, (image, info) in zip(names, pairs.items(), strict=True)]


def _chosen(images: list[str], infos: list[str], settings: StreamSettings) -> dict[str, str]:
    wanted_images = [absolute(topic) for topic in settings.image_topics]
    wanted_infos = [absolute(topic) for topic in settings.camera_info_topics] or list(map(_info_beside, wanted_images))
    if len(wanted_infos) != len(wanted_images):
        raise InputError(f"{len(wanted_infos)} camera_info_topics for {len(wanted_images)} image_topics; give one each")
    for kind, wanted, present in (("image", wanted_images, images), ("CameraInfo", wanted_infos, infos)):
        if missing := [topic for topic in wanted if topic not in present]:
            raise InputError(
                f"no {kind} topic {', '.join(missing)}; the {kind} topics are: {', '.join(present) or 'none'}"
            )
    return dict(zip(wanted_images, wanted_infos, strict=True))


def _discovered(
    images: list[str], infos: list[str], types: Mapping[str, str], warn: Callable[[str], None]
) -> dict[str, str]:
    images = [topic for topic in images if not _is_depth(topic)]
    if not images:
        raise InputError("no camera topics: the cameras must publish sensor_msgs Image or CompressedImage")
    uncalibrated = ", ".join(topic for topic in images if _info_beside(topic) not in infos)
    no_calibration = f"no calibration for {uncalibrated}: a CameraInfo topic named camera_info must lie beside each"
    if not any(_info_beside(topic) in infos for topic in images):
        raise InputError(f"{no_calibration}, or be named in camera_info_topics")
    if uncalibrated:
        warn(f"{no_calibration}; going on with the other cameras")

    def merit(topic: str) -> tuple[bool, ...]:
        return "mono" not in topic, _is_rectified(topic), "color" in topic, types[topic] == COMPRESSED_IMAGE

    pairs = {}
    for info in infos:
        if variants := [topic for topic in images if _info_beside(topic) == info]:
            pairs[max(variants, key=merit)] = info
        elif not _is_depth(info):
            warn(f"no image topic beside {info}; going on with the other cameras")
    return pairs


def _namespace(image: str) -> str:
    return posixpath.dirname(image.removesuffix("/compressed"))


def _info_beside(image: str) -> str:
    return posixpath.join(_namespace(image), "camera_info")


def _is_rectified(image: str) -> bool:
    return bool(re.search(r"[/_](rect|rectified|undistorted)([/_]|$)", image))


def _is_depth(topic: str) -> bool:
    return bool(re.search(r"[/_]depth([/_]|$)|/compressedDepth$", topic))
