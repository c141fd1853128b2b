"""`calibrate`, and what `run` and `doctor` say of the same faults, on bags."""

import re

import cv2
import numpy as np
import pytest

from dev import spoilt_drives as spoilt
from mambamap_ros.export import jsonl
from mambamap_ros.geometry.poses import metres_apart, turn_deg
from mambamap_ros.model.files.model_file import save_model
from mambamap_ros.model.files.trained_rigs import TrainedRigs
from mambamap_ros.sources.bags.bag import Bag
from mambamap_ros.sources.bags.frames import BagFrames
from mambamap_ros.sources.bags.writer import records_of, write_bag
from mambamap_ros.sources.topics.topic_settings import TopicSettings

from support import bag_cases as cases
from support.command_line import call
from support.tiny import tiny_network


def bag_of(frames, folder):
    write_bag(records_of(frames), folder / "bag")
    return folder / "bag"


def first_frame(bag, rig):
    with Bag(bag, print) as opened:
        return next(iter(BagFrames(opened, TopicSettings(rig=str(rig)), print, print)))


@pytest.fixture(scope="module")
def tilted(long_drive, tmp_path_factory):
    return bag_of(spoilt.misstated(long_drive[:14], pitch=2, height=0.35), tmp_path_factory.mktemp("tilted"))


@pytest.fixture(scope="module")
def model(long_drive, tmp_path_factory):
    network, path = tiny_network(), tmp_path_factory.mktemp("model") / "tiny.safetensors"
    network.rigs = TrainedRigs.of(image.camera for image in long_drive[0].images)
    save_model(network, path)
    return path


@pytest.fixture
def both_say(capsys, tmp_path, model):
    def both_say(bag):
        """The doctor's exit code and report, and the warnings of `run`."""
        code, doctor = call(capsys, "doctor", bag, "--model", model, "--picture", tmp_path / "grid.jpg")
        _, run = call(capsys, "run", bag, "--model", model, "--out", tmp_path / "out", "--no-pictures")
        return code, doctor.out, run.err

    return both_say


def test_its_file_makes_the_first_frame_right_and_only_its_own_file_is_replaced(tilted, long_drive, tmp_path, capsys):
    rig = tmp_path / "rig.yaml"
    code, printed = call(capsys, "calibrate", tilted, "--out", rig)
    pitch, sigma = map(float, re.search(r"pitch +(\S+) ± (\S+)°.* corrected", printed.out).groups())
    assert code == 0 and abs(pitch - 2) < 3 * sigma < 0.5 and cv2.imread(str(tmp_path / "rig.jpg")).shape[1] > 1000
    true = {image.camera.name: image.camera.vehicle_from_camera for image in long_drive[0].images}
    for image in first_frame(tilted, rig).images:
        pair = true.pop(image.camera.name), image.camera.vehicle_from_camera
        assert turn_deg(*pair) < 0.3 and metres_apart(*pair) < 0.06
    assert not true

    code, printed = call(capsys, "calibrate", tilted, "--rig", rig, "--out", rig)
    assert code == 0 and "corrected" not in printed.out
    rig.write_text(edited := rig.read_text() + "# Van 7\n")
    code, printed = call(capsys, "calibrate", tilted, "--out", rig)
    assert code == 1 and "choose another name" in printed.err and rig.read_text() == edited


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda frames: frames[:3], "record 100 m"),
        (lambda frames: spoilt.stalled(frames[:4], np.eye(4)), "check the odometry"),
        (lambda frames: spoilt.swapped(frames[:5], "CAM_FRONT", "CAM_BACK"), "swapped"),
    ],
)
def test_a_drive_that_cannot_calibrate_writes_nothing(long_drive, tmp_path, capsys, spoil, cause):
    code, printed = call(capsys, "calibrate", bag_of(spoil(long_drive), tmp_path), "--out", tmp_path / "rig.yaml")
    assert code == 1 and cause in printed.err and not (tmp_path / "rig.yaml").exists()


def test_run_and_the_doctor_name_the_same_correction(tilted, both_say):
    code, doctor, run = both_say(tilted)
    said = re.search(r"the rig is pitched \S+° down and \S+ m higher over the road", doctor)[0]
    assert code == 0 and said in run and "mambamap calibrate" in doctor and "trained with" not in doctor


def test_run_and_the_doctor_name_a_swap_a_stall_and_an_unlike_rig(long_drive, tmp_path, both_say):
    frames = [*long_drive[:6], *spoilt.stalled(long_drive[6:11], long_drive[5].ego_pose)]
    frames = spoilt.misstated(spoilt.swapped(frames, "CAM_FRONT", "CAM_BACK"), height=-1, only="CAM_BACK_LEFT")
    code, *reports = both_say(bag_of(frames, tmp_path))
    for report in reports:
        assert "as those of camera CAM_BACK should" in report and "as those of camera CAM_FRONT should" in report
        assert "the pose stands still while" in report and "camera CAM_BACK_LEFT: the model was trained with" in report
    assert code == 1


def test_a_bag_gives_the_poses_of_images_that_are_stamped_2_s_early(long_drive, tmp_path, both_say):
    _, *reports = both_say(
        bag_of([*spoilt.stamped_late(long_drive, -4), *spoilt.with_cameras(long_drive[-4:])], tmp_path)
    )
    assert all(re.search(r"stamps are (2.0|1.9)\d s behind", report) for report in reports)
    last = [each for each in jsonl.read(tmp_path / "out" / "maps.jsonl") if each.has_pose][-1]
    (index,) = (index for index, frame in enumerate(long_drive) if frame.stamp_ns == last.stamp_ns)
    assert metres_apart(last.ego_pose, long_drive[index + 4].ego_pose) < 1


@pytest.mark.parametrize("with_mounting", [False, True])
def test_a_rig_file_may_give_just_the_height_of_the_vehicle_frame(tmp_path, with_mounting):
    (true,) = cases.drive(1)
    mounting = (
        f"cameras: {{front: {{vehicle_from_camera: {(cases.OPTICAL - np.eye(4, k=1) * [0, 0, 0, 0.35]).tolist()}}}}}"
    )
    (tmp_path / "rig.yaml").write_text("height: 0.35\n" + mounting * with_mounting)
    frame = first_frame(bag_of(spoilt.misstated([true], height=0.35), tmp_path), tmp_path / "rig.yaml")
    assert [image.camera.vehicle_from_camera[2, 3] for image in frame.images] == pytest.approx([1.5] * 6)
    assert frame.ego_pose[2, 3] == pytest.approx(-0.35)
