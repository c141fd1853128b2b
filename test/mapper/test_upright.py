"""However a camera is rolled, every kind of model gets the images that it would get from an upright one."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from mambamap_ros import Camera, CameraImage
from mambamap_ros.data.decoding import decode
from mambamap_ros.geometry.poses import invert, planar_pose
from mambamap_ros.mapper.images.gpu_resizing import GpuResizer
from mambamap_ros.mapper.images.preprocess import resize_image
from mambamap_ros.model.config import ImageConfig, ModelConfig
from mambamap_ros.sources.datasets import open_dataset

from support import bag_cases as cases

FITS = ("stretch", "horizon", "level")


def config_of(fit):
    return ModelConfig(images=ImageConfig(size=(64, 160), fit=fit))


def quarter_turned(image):
    """The camera is rolled clockwise, so its image turns the other way."""
    camera = image.camera
    (fx, _, cx), (_, fy, cy), _ = camera.intrinsics
    k1, k2, p1, p2 = camera.distortion
    intrinsics, mounting = [[fy, 0, cy], [0, fx, camera.width - 1 - cx], [0, 0, 1]], camera.vehicle_from_camera
    turned = Camera(
        "turned", camera.height, camera.width, intrinsics, mounting @ planar_pose(0, 0, np.pi / 2), (k1, k2, -p2, p1)
    )
    return CameraImage(turned, np.rot90(image.data).copy())


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("distortion", [(0, 0, 0, 0), (-0.1, 0.02, 0.01, -0.02)])
def test_quarter_turns_change_nothing(rendered, fit, distortion):
    first, config = open_dataset(rendered)[0].frame(0).images[1], config_of(fit)
    camera = replace(first.camera, height=224, distortion=distortion)
    image = CameraImage(camera, decode(first)[:224])
    expected = resize_image(image, config)
    for _ in range(3):
        image = quarter_turned(image)
        results = [resize_image(image, config), *GpuResizer(config, torch.device("cpu"))([image])]
        for result in results:
            assert (result.pixels.float() - expected.pixels)[2:-2, 2:-2].abs().mean() < 1
            np.testing.assert_allclose(
                result.pixel_from_camera @ invert(image.camera.vehicle_from_camera)[:3],
                expected.pixel_from_camera @ invert(camera.vehicle_from_camera)[:3],
                atol=0.3,
            )


@pytest.mark.parametrize("fit", FITS)
def test_a_camera_at_a_slant_gets_a_level_horizon(fit):
    mounting = cases.OPTICAL @ planar_pose(0, 0, np.radians(30))
    camera = Camera("slanted", 320, 180, [[250, 0, 160], [0, 250, 90], [0, 0, 1]], mounting)
    pixels, spots = np.zeros((180, 320, 3), np.uint8), np.array([(12, 2, 0, 1), (12, -2, 0, 1)]).T
    for x, y, z in (camera.intrinsics @ invert(mounting)[:3] @ spots).T:
        cv2.circle(pixels, (round(x / z), round(y / z)), 3, (255, 255, 255), -1)
    result = resize_image(CameraImage(camera, pixels), config_of(fit))
    x, y, z = result.pixel_from_camera @ invert(mounting)[:3] @ spots
    assert y[0] / z[0] == pytest.approx(y[1] / z[1], abs=0.1)
    assert result.pixels[(y / z).astype(int), (x / z).astype(int)].min() > 150
