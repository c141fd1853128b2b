"""From bags and a Lanelet2 map to a dataset, a score and a fine-tuned model."""

import json
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from dev.osm_files import OsmFile
from mambamap_ros.data.frame import CameraImage, Frame
from mambamap_ros.data.local_map import Label, LocalMap
from mambamap_ros.export import jsonl
from mambamap_ros.export.origin import Origin
from mambamap_ros.geometry.poses import make_pose, planar_pose
from mambamap_ros.model.files.model_file import load_model, save_model
from mambamap_ros.sources.bags.writer import records_of, write_bag
from mambamap_ros.sources.datasets import open_dataset
from mambamap_ros.sources.datasets.drive_file import CameraEntry

from support.command_line import call
from support.runs import CAMERA
from support.tiny import TRACED, tiny_network

RANGE = (60.0, 30.0)
FRONT = replace(CAMERA, name="front")
JPEG = cv2.imencode(".jpg", cv2.resize(np.random.default_rng(0).integers(255, size=(9, 16, 3), dtype="u1"), (64, 36)))


def bag_along(path, xs, y=-1.75, yaw=0.0, z=0.0, period_ns=500_000_000):
    poses = (make_pose((x, y, z), planar_pose(0, 0, yaw)[:3, :3]) for x in xs)
    images = [CameraImage(FRONT, JPEG[1].tobytes())]
    write_bag(records_of(Frame(10**9 + i * period_ns, images, pose) for i, pose in enumerate(poses)), path)
    return path


def lines_across(scene, index, label):
    return sorted(round(each.points[0, 1], 2) for each in scene.ground_truth(index, RANGE) if each.label is label)


def places(scenes):
    return np.array([scene.stamp_and_pose(index)[1][:2, 3] for scene in scenes for index in range(len(scene))])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """400 m of street, 30 m up, with a bridge over it."""
    file = OsmFile().street((0, 0), (400, 0), 30).street((200, -80), (200, 80), 36)
    return file.save(tmp_path_factory.mktemp("site") / "site.osm")


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    """It waits at a light, and drives on past the map's end."""
    return bag_along(tmp_path_factory.mktemp("bag") / "monday", [*range(40, 100, 5), *[100] * 9, *range(100, 460, 5)])


def test_label_keeps_mapped_ground_and_splits_it_by_place(capsys, tmp_path, site, bag):
    back = bag_along(tmp_path / "back", np.arange(360, 40, -1.0), 1.75, np.pi, period_ns=100_000_000)
    code, printed = call(capsys, "label", bag, back, "--map", site, "--out", tmp_path / "data")
    assert code == 0 and "9 were at a standstill" in printed.out
    scenes = open_dataset(tmp_path / "data")
    assert sum(map(len, scenes)) == 67 + 64 and places(scenes)[:, 0].max() == 370
    for scene in scenes:
        assert scene.frame(0).images[0].data == JPEG[1].tobytes()
        for index in range(0, len(scene), 3):
            assert lines_across(scene, index, Label.BOUNDARY) == [-1.75, 5.25]
            assert lines_across(scene, index, Label.DIVIDER) == [1.75]
    train, validation = (places(open_dataset(tmp_path / "data", split=name)) for name in ("train", "validation"))
    assert cdist(train, validation).min() >= 60 and len(validation) == 26 and len(train) > 75
    assert len(list((tmp_path / "data" / "samples").glob("*.jpg"))) == 8


@pytest.mark.parametrize(
    ("y", "yaw", "message"),
    [
        (1003.5, 0, "no nearer to the map than 927 m"),
        (-7.75, 0, "about [56] m to one side"),
        (-1.75, 1.6, "not follow"),
    ],
)
def test_a_map_that_is_not_under_the_drive_is_refused(capsys, tmp_path, site, y, yaw, message):
    bag = bag_along(tmp_path / "bag", range(40, 120, 5), y, yaw)
    code, printed = call(capsys, "label", bag, "--map", site, "--out", tmp_path / "data")
    assert code == 1 and re.search(message, printed.err) and list(tmp_path.iterdir()) == [bag]


@pytest.mark.parametrize(("frame", "option"), [("49,9.9", "49,9.9"), ("UTM:49,11.9", "49,11.9"), ("MGRS:32UMV", "")])
def test_the_drive_tells_which_frame_latitude_and_longitude_mean(capsys, tmp_path, frame, option):
    origin = Origin.parse(frame)
    file = OsmFile().street((1000, 0), (1400, 0)).street((1000, 900), (1400, 900)).street((1000, 950), (1400, 950))
    file.save(tmp_path / "site.osm", lambda x, y: origin.to_degrees(np.array([[x, y]]))[0])
    bag = bag_along(tmp_path / "bag", range(1100, 1140, 5))
    assert (
        call(capsys, "label", bag, "--map", tmp_path / "site.osm", "--out", tmp_path / "d", "--origin", option)[0] == 0
    )
    assert lines_across(open_dataset(tmp_path / "d")[0], 0, Label.BOUNDARY) == [-1.75, 5.25]


def test_a_drive_that_hugs_its_lanes_side_gives_a_warning(capsys, tmp_path, site):
    bag = bag_along(tmp_path / "bag", range(40, 60, 5), y=-2.95)
    code, printed = call(capsys, "label", bag, "--map", site, "--out", tmp_path / "data")
    assert code == 0 and "runs 1.2 m off the middle" in printed.err


def test_eval_scores_a_bag_and_maps_that_are_a_moment_off(capsys, tmp_path, site):
    bag = bag_along(tmp_path / "bag", range(40, 80, 5))
    call(capsys, "label", bag, "--map", site, "--out", tmp_path / "data")
    (scene,) = open_dataset(tmp_path / "data")
    with (tmp_path / "maps.jsonl").open("w") as file:
        for index in range(len(scene)):
            stamp_ns, pose = scene.stamp_and_pose(index)
            aside = [replace(each, points=np.add(each.points, (0, -0.8))) for each in scene.ground_truth(index, RANGE)]
            later = LocalMap(
                stamp_ns + 30_000_000, "base_link", "map", pose @ planar_pose(0, 0.8, 0), RANGE, (), 0, aside
            )
            print(jsonl.to_line(later), file=file)
    for source in ([bag, "--map", site], [tmp_path / "data"]):
        code, printed = call(capsys, "eval", *source, "--maps", tmp_path / "maps.jsonl", "--json")
        assert code == 0 and [each["AP"] for each in json.loads(printed.out)["classes"].values()] == [0, 100, 100]
    save_model(tiny_network(), tmp_path / "tiny.safetensors")
    code, printed = call(capsys, "eval", bag, "--map", site, "--model", tmp_path / "tiny.safetensors", "--json")
    assert code == 0 and json.loads(printed.out)["frames"] == 8
    assert "--map FILE" in call(capsys, "eval", bag)[1].err


def test_a_drive_that_is_far_from_its_own_map_is_not_trained_on(capsys, tmp_path, drive_copy):
    content = json.loads((drive_copy / "scene.json").read_text())
    content["map"] = [{"label": "divider", "points": [[-500, 2000], [500, 2000]]}]
    (drive_copy / "scene.json").write_text(json.dumps(content))
    code, printed = call(capsys, "finetune", drive_copy, "--out", tmp_path / "run")
    assert code == 1 and re.search(r"no nearer to its map than [12],\d\d\d m", printed.err)


def test_synth_drives_a_site_in_its_own_frame_through_the_users_rig(capsys, tmp_path, site):
    (tmp_path / "rig.yaml").write_text(json.dumps({"cameras": {"../front": CameraEntry.of(FRONT).model_dump()}}))
    options = ("--maps", site, "--rig", tmp_path / "rig.yaml", "--drives", 1, "--frames", 2)
    assert call(capsys, "synth", "--out", tmp_path / "drives", *options)[0] == 0
    (scene,) = open_dataset(tmp_path / "drives")
    ((x, y), _), (image,) = places([scene]), scene.frame(0).images
    assert min(abs(abs(y) - 1.75), abs(abs(x - 200) - 1.75)) < 0.5
    assert image.camera.width == 64 and (image.camera.vehicle_from_camera == FRONT.vehicle_from_camera).all()
    assert lines_across(scene, 0, Label.DIVIDER) == [pytest.approx(1.75, abs=1)]
    assert [path.name for path in (tmp_path / "drives").iterdir()] == [scene.name]


@pytest.mark.parametrize("changes", [(), TRACED], ids=["learned", "traced"])
def test_finetune_changes_either_kind_of_model_and_compares(capsys, tmp_path, site, changes):
    network = tiny_network(*changes)
    network.licence = "CC-BY-NC-4.0"
    save_model(network, start := tmp_path / "start.safetensors")
    call(capsys, "label", bag_along(tmp_path / "bag", range(40, 190, 10)), "--map", site, "--out", tmp_path / "data")
    command = ("finetune", tmp_path / "data", "--out", tmp_path / "run", "--model", start, "--licence", "MIT")
    code, printed = call(capsys, *command, "--epochs", 0.3)
    assert code == 0 and "non-commercial" in printed.out
    assert re.search(r"validation places +before.*\n +3 frames +after", printed.out)
    tuned = load_model(tmp_path / "run" / "model.safetensors")
    assert tuned.licence == "CC-BY-NC-4.0 AND MIT" and tuned.config == network.config
    assert not all(map(torch.equal, tuned.image_encoder.parameters(), network.image_encoder.parameters()))
    assert [path.name for path in (tmp_path / "run").iterdir()] == ["model.safetensors"]
    assert "would be lost" in call(capsys, *command)[1].err
