"""Camera images to BGR pixels, shrunk on the way by a power of two.

Weights depend on this step. libjpeg shrinks inside its inverse DCT, which is close to averaging blocks of pixels, so
every other format is shrunk by that average and gives nearly the same input.
"""

import re
import struct
from io import BytesIO
from typing import cast

import cv2
import numpy as np

from mambamap_ros.data.frame import CameraImage, Pixels, RawImage
from mambamap_ros.errors import InputError
from mambamap_ros.geometry.camera import Camera, check_image_size

_JPEG_FLAGS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}
_JPEG, _PNG = b"\xff\xd8", b"\x89PNG\r\n\x1a\n"
_TIFF_WEBP_OR_BMP = re.compile(rb"II\*\0|MM\0\*|RIFF....WEBP|BM", re.DOTALL)
_END_OF_JPEG = b"\xff\xd9"
_START_OF_FRAME = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_WITHOUT_LENGTH = {0x00, 0x01, 0xFF, *range(0xD0, 0xDA)}


_SAMPLE_SIDE, _NEARLY = 400, 0.8
"""The longer side of the grey sample by which an image is checked. What is nearly that is left as it is."""


def reduction_for(width: int, wanted_width: int) -> int:
    """The largest reduction that leaves at least `wanted_width` pixels."""
    return max(factor for factor in _JPEG_FLAGS if factor == 1 or width >= wanted_width * factor)


def is_image_file(data: bytes) -> bool:
    return data.startswith((_JPEG, _PNG)) or bool(_TIFF_WEBP_OR_BMP.match(data))


def declared_size(name: str, data: bytes) -> tuple[int, int]:
    """The width and height in a file's header, checked against the limits before anything is decoded."""
    try:
        if _TIFF_WEBP_OR_BMP.match(data):
            width, height = _size_by_pillow(data)
        else:
            width, height = struct.unpack_from(">II", data, 16) if data[:8] == _PNG else _jpeg_size(data)
    except (ValueError, IndexError, OSError, struct.error):
        raise _corrupt(name) from None
    check_image_size(name, width, height)
    return width, height


def decompress(name: str, data: bytes, flags: int) -> Pixels:
    # Calibration describes the sensor's own rows and columns, whatever EXIF says.
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise _corrupt(name)
    return cast(Pixels, pixels)


def whole_jpeg(image: CameraImage) -> bytes | None:
    """Its bytes, if they are a JPEG that is not cut short. Raises `InputError` unless it has the calibrated size."""
    data = image.data
    if not isinstance(data, bytes) or data[:2] != _JPEG or not data.rstrip(b"\0").endswith(_END_OF_JPEG):
        return None
    _check_calibrated_for(image.camera, *declared_size(image.camera.name, data))
    return data


def decode(image: CameraImage, reduction: int = 1) -> Pixels:
    """The image at 1/`reduction` of its calibrated size, rounded up."""
    camera, data = image.camera, image.data
    if isinstance(data, RawImage):
        if data.shrunk and not (camera.width % reduction or camera.height % reduction):
            pixels = data.shrunk(reduction)
            _check_calibrated_for(camera, pixels.shape[1] * reduction, pixels.shape[0] * reduction)
            return pixels
        data = data.to_bgr()
    if isinstance(data, np.ndarray):
        if data.dtype != np.uint8 or data.ndim != 3 or data.shape[2] != 3:
            raise InputError(f"camera {camera.name}: expected uint8 BGR pixels, got {data.dtype} of shape {data.shape}")
        _check_calibrated_for(camera, data.shape[1], data.shape[0])
        pixels, reduced_by = data, 1
    else:
        _check_calibrated_for(camera, *declared_size(camera.name, data))
        reduced_by = reduction if data[:2] == _JPEG else 1
        pixels = decompress(camera.name, data, _JPEG_FLAGS[reduced_by])

    height, width = pixels.shape[:2]
    if reduced_by == reduction:
        return pixels
    padded = cv2.copyMakeBorder(pixels, 0, -height % reduction, 0, -width % reduction, cv2.BORDER_REPLICATE)
    return cast(Pixels, cv2.resize(padded, None, fx=1 / reduction, fy=1 / reduction, interpolation=cv2.INTER_AREA))


def sample_size(width: int, height: int) -> tuple[int, int]:
    scale = _SAMPLE_SIDE / max(width, height)
    return (width, height) if scale >= _NEARLY else (round(width * scale), round(height * scale))


def decode_sample(image: CameraImage, decoded: Pixels | None = None) -> Pixels:
    """[height, width], in grey. The image is not decoded again if `decoded` is large enough."""
    side = max(image.camera.width, image.camera.height)
    if decoded is None or max(decoded.shape) < min(side, _NEARLY * _SAMPLE_SIDE):
        decoded = decode(image, reduction_for(side, _SAMPLE_SIDE))
    grey, size = cv2.cvtColor(decoded, cv2.COLOR_BGR2GRAY), sample_size(decoded.shape[1], decoded.shape[0])
    return cast(Pixels, cv2.resize(grey, size, interpolation=cv2.INTER_AREA))


def _check_calibrated_for(camera: Camera, width: int, height: int) -> None:
    if (width, height) != (camera.width, camera.height):
        raise InputError(
            f"camera {camera.name}: the image is {width}x{height} but the calibration is for "
            f"{camera.width}x{camera.height}; supply the calibration for this resolution"
        )


def _size_by_pillow(data: bytes) -> tuple[int, int]:
    from PIL import Image  # It reads the header alone, which OpenCV cannot.

    try:
        return Image.open(BytesIO(data), formats=("TIFF", "WEBP", "BMP")).size
    except Image.DecompressionBombError as error:
        raise ValueError(error) from error


def _jpeg_size(data: bytes) -> tuple[int, int]:
    if data[:2] != _JPEG:
        raise ValueError("not a JPEG")
    at = 2
    while True:
        at = data.index(0xFF, at)
        marker = data[at + 1]
        if marker in _START_OF_FRAME:
            height, width = struct.unpack_from(">HH", data, at + 5)
            return width, height
        at += 1 if marker in _WITHOUT_LENGTH else 2 + struct.unpack_from(">H", data, at + 2)[0]


def _corrupt(name: str) -> InputError:
    return InputError(
        f"camera {name}: the image is corrupt, or neither JPEG nor PNG, TIFF, WebP or BMP; check the camera's driver"
    )
