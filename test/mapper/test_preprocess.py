"""From pixels and calibration to the network's input: where a port goes wrong in silence."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial.transform import Rotation

from mambamap_ros import Camera, CameraImage, Frame, InputError
from mambamap_ros.geometry.poses import make_pose, planar_pose
from mambamap_ros.mapper.images.preprocess import views_of
from mambamap_ros.model.backbone.normaliser import Normaliser
from mambamap_ros.model.config import ModelConfig
from mambamap_ros.model.grid import cell_centres, normalise, to_metres
from mambamap_ros.sources.datasets import open_dataset
from mambamap_ros.training.batches import augment
from mambamap_ros.training.config_file import read_config

from support import FIXTURES
from support.parity_inputs import generated_image

SMALL, STREAMMAPNET = (read_config(name).model for name in ("small", "streammapnet"))
HORIZON, LEVEL = (ModelConfig(images={"size": (112, 400), "fit": fit}) for fit in ("horizon", "level"))
LOOKING_AHEAD = make_pose((1.5, 0, 1.5), [[0, 0, 1], [-1, 0, 0], [0, -1, 0]])


def camera(width=1600, height=900, **lens):
    f = 0.8 * width
    return Camera(
        "front", width, height, [[f, 0, 0.51 * width], [0, f, 0.52 * height], [0, 0, 1]], LOOKING_AHEAD, **lens
    )


def frame_of(camera, data, **image):
    return Frame(0, [CameraImage(camera, data, **image)], np.eye(4))


def spot_image(camera, ground):
    """A soft white spot where OpenCV projects a ground point."""
    optical = (np.linalg.inv(camera.vehicle_from_camera) @ [*ground, 0, 1])[None, None, :3]
    project = cv2.fisheye.projectPoints if camera.lens == "fisheye" else cv2.projectPoints
    u, v = project(optical, np.zeros(3), np.zeros(3), camera.intrinsics, np.array(camera.distortion or [0.0] * 4))[
        0
    ].flat
    rows, columns = np.ogrid[: camera.height, : camera.width]
    spot = 255 * np.exp(-((columns - u) ** 2 + (rows - v) ** 2) / (camera.width / 150) ** 2)
    return np.dstack([spot.round().astype(np.uint8)] * 3)


def spot_error(views, config, ground):
    """Pixels between the spot and where the network is told to look for it."""
    weights = views.pixels[0, ..., 0].numpy().astype(float)
    rows, columns = np.indices(weights.shape) + 0.5
    a, b, depth = views.projections[0] @ [*ground, 0, 1]
    height, width = config.padded_size
    return np.hypot(
        np.average(columns, weights=weights) - a / depth * width, np.average(rows, weights=weights) - b / depth * height
    )


@pytest.mark.parametrize(("case", "source", "size"), [("down", (96, 192), (64, 96)), ("pad", (64, 96), (40, 72))])
def test_stretching_equals_the_originals(case, source, size):
    arrays, config = np.load(FIXTURES / "parity_small.npz"), ModelConfig(images={"size": size})
    given = Camera("c", *source[::-1], np.eye(3), np.eye(4))
    views = views_of(frame_of(given, generated_image(0, 0, *source)), config)
    np.testing.assert_allclose(Normaliser(config)(views.pixels)[0], arrays[f"pre/{case}/image"], atol=1e-3)
    to_pixels = np.diag([96, 64, 1]) @ views.projections[0]
    np.testing.assert_allclose(
        to_pixels @ arrays[f"pre/{case}/ego2img_in"], arrays[f"pre/{case}/ego2img_out"][:3], atol=1e-4
    )


def test_a_real_jpeg_and_calibration_reach_streammapnet_as_specified(shared):
    root = shared / "data" / "nuscenes-mini"
    frame = open_dataset(root, ["scene-0523"])[0].frame(10)
    index = [image.camera.name for image in frame.images].index("CAM_FRONT")
    views = views_of(frame, STREAMMAPNET)

    rgb = np.array(Image.open(sorted(root.glob("samples/CAM_FRONT/n008*"))[10]), np.float32)
    bgr = torch.from_numpy(rgb).permute(2, 0, 1).flip(0)
    expected = torch.nn.functional.interpolate(bgr[None], (480, 800), mode="bilinear")[0]
    expected -= torch.tensor([103.53, 116.28, 123.675])[:, None, None]
    assert (Normaliser(STREAMMAPNET)(views.pixels)[index] - expected).abs().mean() < 0.05

    # From the camera's calibrated_sensor record. The camera's own ego pose plays no part.
    w, x, y, z = 0.5077241387638071, -0.4973392230703816, 0.49837167536166627, -0.4964832014373754
    axis = np.array([x, y, z])
    rotation = cv2.Rodrigues(axis / np.linalg.norm(axis) * 2 * np.arccos(w))[0]
    optical = rotation.T @ (np.array([20, 3, 0]) - [1.72200568478, 0.00475453292289, 1.49491291905])
    pixel = 1252.8131021185304 * optical[:2] / optical[2] + [826.588114781398, 469.9846626224581]
    a, b, depth = views.projections[index] @ [20, 3, 0, 1]
    np.testing.assert_allclose([a / depth, b / depth], pixel / [1600, 900], atol=1e-6)


def test_axes_of_the_grid_and_of_the_output():
    np.testing.assert_allclose(cell_centres((50, 100), (60, 30))[[0, -1], [0, -1]], [[-29.7, 14.7], [29.7, -14.7]])
    np.testing.assert_allclose(to_metres(np.array([[0, 0], [1, 0.75]]), (60, 30)), [[-30, -15], [30, 7.5]], atol=2e-5)
    np.testing.assert_allclose(normalise(np.array([15, -7.5]), (60, 30)), [0.75, 0.25], atol=1e-6)


def test_small_sees_red_as_its_first_channel():
    red = cv2.imencode(".jpg", np.full((900, 1600, 3), (0, 0, 255), np.uint8))[1].tobytes()
    images = Normaliser(SMALL)(views_of(frame_of(camera(), red), SMALL).pixels)
    np.testing.assert_allclose(images.mean((0, 2, 3)), [2.249, -2.036, -1.804], atol=0.03)


@pytest.mark.parametrize("size", [(1600, 900), (1936, 1216), (1550, 2048), (1283, 721), (320, 240)])
@pytest.mark.parametrize("encoding", [None, ".jpg", ".png"])
def test_the_ground_is_where_the_projection_says_at_any_resolution(size, encoding):
    pixels = spot_image(camera(*size), (12, 2))
    data = cv2.imencode(encoding, pixels)[1].tobytes() if encoding else pixels
    assert spot_error(views_of(frame_of(camera(*size), data), SMALL), SMALL, (12, 2)) < 0.15


@pytest.mark.parametrize("config", [HORIZON, LEVEL, STREAMMAPNET], ids=["horizon", "level", "stretch"])
@pytest.mark.parametrize(
    "lens", [{"distortion": (-0.3, 0.1, 0.002, 0, 0)}, {"distortion": (0.05, 0, 0, 0), "lens": "fisheye"}]
)
def test_lens_distortion_is_removed(config, lens):
    pixels = spot_image(camera(**lens), (9, 3.5))
    assert spot_error(views_of(frame_of(camera(**lens), pixels), config), config, (9, 3.5)) < 0.6
    assert spot_error(views_of(frame_of(camera(), pixels), config), config, (9, 3.5)) > 5


@pytest.mark.parametrize("config", [HORIZON, LEVEL, STREAMMAPNET], ids=["horizon", "level", "stretch"])
@pytest.mark.parametrize(("pitch", "roll"), [(0, 0), (40, 0), (25, 180)])
def test_a_wide_fisheye_gives_a_level_view_of_near_and_far_ground(config, pitch, roll):
    mounting = LOOKING_AHEAD @ make_pose((0, 0, 0), Rotation.from_euler("XZ", (-pitch, roll), degrees=True).as_matrix())
    # 200 degrees across.
    fisheye = Camera("f", 1280, 960, [[366, 0, 640], [0, 366, 480], [0, 0, 1]], mounting, (0.02, 0, 0, 0), "fisheye")
    rows = []
    for ground in [(28, 0), (7, 0), (12, 9), (12, -9)]:
        views = views_of(frame_of(fisheye, spot_image(fisheye, ground)), config)
        assert spot_error(views, config, ground) < 1
        rows.append(views.pixels[0].float().sum((1, 2)).argmax().item())
    assert rows[0] < rows[2] == pytest.approx(rows[3], abs=1) and rows[3] < rows[1]


def test_a_camera_that_fired_earlier_is_projected_from_where_it_was():
    frame = frame_of(camera(), spot_image(camera(), (9, 2)), ego_pose=planar_pose(-0.6, 0, 0))
    assert spot_error(views_of(frame, SMALL), SMALL, (8.4, 2)) < 0.15


@pytest.mark.parametrize("config", [SMALL, ModelConfig(images={"size": (100, 200)})], ids=["small", "padded"])
def test_mirroring_keeps_the_geometry_true(config):
    views = augment.mirror_views(views_of(frame_of(camera(), spot_image(camera(), (12, 2))), config), config)
    assert spot_error(views, config, (12, -2)) < 0.3
    np.testing.assert_allclose(augment.mirror_pose(planar_pose(5, 2, 0.3)), planar_pose(5, -2, -0.3))


def test_a_real_jpeg_decoded_small_is_nearly_its_raw_pixels_shrunk(shared):
    frame = open_dataset(shared / "data" / "nuscenes-mini")[0].frame(0)
    raw = [replace(image, data=cv2.imdecode(np.frombuffer(image.data, np.uint8), 1)) for image in frame.images]
    difference = views_of(frame, SMALL).pixels.float() - views_of(replace(frame, images=raw), SMALL).pixels
    assert difference.abs().mean() < 1


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "corrupt"),
        (b"\xff\xd8 not a picture", "corrupt"),
        (cv2.imencode(".jpg", generated_image(0, 0, 928, 1600)[:900])[1].tobytes()[:200_000], "corrupt"),
        (np.zeros((450, 800, 3), np.uint8), "800x450 but the calibration is for 1600x900"),
        (np.zeros((900, 1600, 3), np.float32), "uint8 BGR"),
    ],
    ids=["empty", "garbage", "cut short", "other size", "float"],
)
def test_an_unusable_image_is_named(data, message):
    with pytest.raises(InputError, match=f"camera front: .*{message}"):
        views_of(frame_of(camera(), data), SMALL)
