from types import SimpleNamespace

import numpy as np
import pytest
from debian_oracle import ask, cv_bridge_bgr

from mambamap_ros import InputError
from mambamap_ros.sources.image_messages import image_data, to_bgr

BYTES_PER_PIXEL = {
    **{"bgr8": 3, "rgb8": 3, "bgra8": 4, "rgba8": 4, "mono8": 1, "mono16": 2, "rgb16": 6, "yuv422": 2},
    **{f"bayer_{pattern}8": 1 for pattern in ("rggb", "bggr", "gbrg", "grbg")},
}


def fields(encoding, pixel_bytes, padding=0, is_bigendian=0):
    step = (12 + padding) * pixel_bytes
    data = np.random.default_rng(2).integers(0, 256, 8 * step).tolist()
    return {"height": 8, "width": 12, "encoding": encoding, "is_bigendian": is_bigendian, "step": step, "data": data}


def decoded(image):
    return image_data("/camera", SimpleNamespace(**{**image, "data": np.array(image["data"], np.uint8)}), to_bgr)


def test_decoding_equals_cv_bridge():
    images = [fields(*each) for each in BYTES_PER_PIXEL.items()] + [fields("mono16", 2, is_bigendian=1)]
    for image, expected in zip(images, ask(cv_bridge_bgr, images), strict=True):
        # One rounds 16 bits to 8, the other truncates.
        tolerance = 1 if "16" in image["encoding"] else 0
        np.testing.assert_allclose(decoded(image).astype(int), expected, atol=tolerance, err_msg=image["encoding"])


@pytest.mark.parametrize(("encoding", "order"), [("rgb8", -1), ("bgr8", 1), ("8UC3", 1)])
def test_padding_is_cut_off(encoding, order):
    image = fields(encoding, 3, padding=4)
    np.testing.assert_array_equal(decoded(image), np.reshape(image["data"], (8, 16, 3))[:, :12, ::order])


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (fields("16UC1", 2), "16UC1"),
        (fields("h264", 1), "h264"),
        (fields("bgr8", 1), "bgr8"),
        ({**fields("bgr8", 3), "data": [0] * 10}, "corrupt"),
    ],
)
def test_unusable_images_are_refused(image, cause):
    with pytest.raises(InputError, match=f"/camera.*{cause}"):
        decoded(image)
