"""sensor_msgs/Image and CompressedImage to what a `CameraImage` holds."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, cast

import cv2
import numpy as np
from rosbags.image.image import ImageError, image_to_cvimage, to_cvtype

from mambamap_ros.errors import InputError
from mambamap_ros.mapper.frame import Pixels

ToBgr = Callable[[Any], Pixels]
"""Converts an Image message, as `to_bgr` or cv_bridge does. Raises TypeError or ValueError where it cannot."""


def to_bgr(message: Any) -> Pixels:
    try:
        bits, _, _, channels = to_cvtype(message.encoding)
        # rosbags takes no notice of padding at the ends of rows.
        rows = np.frombuffer(message.data, np.uint8).reshape(message.height, message.step)
        unpadded = SimpleNamespace(
            data=np.ascontiguousarray(rows[:, : message.width * channels * bits // 8]),
            **{name: getattr(message, name) for name in ("height", "width", "encoding", "is_bigendian")},
        )
        return cast(Pixels, image_to_cvimage(cast(Any, unpadded), "bgr8"))
    except (ImageError, cv2.error) as error:
        raise ValueError(error) from error


def image_data(topic: str, message: Any, convert: ToBgr) -> bytes | Pixels:
    """Compressed images stay compressed: the mapper decodes them at reduced size."""
    if hasattr(message, "format"):
        if "bayer" in message.format and "bgr8" not in message.format:
            raise InputError(f"{topic}: compressed Bayer images are not supported; use the debayered topic")
        return bytes(message.data)
    if len(message.data) != message.height * message.step:
        raise InputError(f"{topic}: the image is corrupt, its data is not height x step bytes long")
    if message.encoding == "8UC3":  # What OpenCV's own pixels are called when they are published as they are.
        message.encoding = "bgr8"
    try:
        return convert(message)
    except (TypeError, ValueError) as error:
        raise InputError(f"{topic}: cannot read the '{message.encoding}' image as colour ({error})") from None
