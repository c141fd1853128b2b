"""Camera images to BGR pixels, shrunk on the way by a power of two.

Weights depend on this step. libjpeg shrinks inside its inverse DCT, which is close to averaging blocks of pixels, so
every other format is shrunk by that average and gives nearly the same input.
"""

from typing import cast

import cv2
import numpy as np

from mambamap_ros.errors import InputError
from mambamap_ros.mapper.frame import CameraImage, Pixels

_JPEG_FLAGS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


def reduction_for(width: int, wanted_width: int) -> int:
    """The largest reduction that leaves at least `wanted_width` pixels."""
    return max(factor for factor in _JPEG_FLAGS if factor == 1 or width >= wanted_width * factor)


def decode(image: CameraImage, reduction: int = 1) -> Pixels:
    """The image at 1/`reduction` of its calibrated size, rounded up."""
    camera, data = image.camera, image.data
    if isinstance(data, np.ndarray):
        if data.dtype != np.uint8 or data.ndim != 3 or data.shape[2] != 3:
            raise InputError(f"camera {camera.name}: expected uint8 BGR pixels, got {data.dtype} of shape {data.shape}")
        pixels, reduced_by = data, 1
    else:
        reduced_by = reduction if data[:2] == b"\xff\xd8" else 1
        # Calibration describes the sensor's own rows and columns, whatever EXIF says.
        flags = _JPEG_FLAGS[reduced_by] | cv2.IMREAD_IGNORE_ORIENTATION
        decoded = cv2.imdecode(np.frombuffer(data, np.uint8), flags) if len(data) else None
        if decoded is None:
            raise InputError(f"camera {camera.name}: the image is corrupt, or neither JPEG nor PNG")
        pixels = cast(Pixels, decoded)

    height, width = pixels.shape[:2]
    if (width, height) != (-(-camera.width // reduced_by), -(-camera.height // reduced_by)):
        raise InputError(
            f"camera {camera.name}: the image is {width * reduced_by}x{height * reduced_by} but the calibration is for "
            f"{camera.width}x{camera.height}; supply the calibration for this resolution"
        )
    if reduced_by == reduction:
        return pixels
    padded = cv2.copyMakeBorder(pixels, 0, -height % reduction, 0, -width % reduction, cv2.BORDER_REPLICATE)
    return cast(Pixels, cv2.resize(padded, None, fx=1 / reduction, fy=1 / reduction, interpolation=cv2.INTER_AREA))
