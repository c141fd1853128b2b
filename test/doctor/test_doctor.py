import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from dev.bag_layouts import tf_message
from mambamap_ros import Camera, CameraImage, Frame
from mambamap_ros.doctor.ground_grid import draw_ground_grid
from mambamap_ros.geometry.poses import make_pose, planar_pose
from mambamap_ros.sources.bags.writer import records_of, write_bag

from support import bag_cases as cases
from support.command_line import call


@pytest.fixture
def doctor(tmp_path, capsys):
    def doctor(records, *options):
        write_bag(records, tmp_path / "bag")
        code, printed = call(capsys, "doctor", tmp_path / "bag", "--picture", tmp_path / "grid.png", *options)
        return code, printed.out

    return doctor


def with_images(change, count=4):
    """`change` takes a round's number and an image, and gives the image to write."""
    drive = enumerate(cases.drive(count))
    return records_of(replace(frame, images=[change(n, image) for image in frame.images]) for n, frame in drive)


def with_front(pose):
    def change(_, image):
        camera = replace(image.camera, vehicle_from_camera=pose) if image.camera.name == "front" else image.camera
        return replace(image, camera=camera)

    return with_images(change)


def with_poses(change, count=4):
    return with_images(lambda number, image: replace(image, ego_pose=change(number, image.ego_pose)), count)


def with_back_pixels(data):
    return with_images(lambda _, image: replace(image, data=data) if image.camera.name == "back" else image)


def test_a_sound_bag_is_described(doctor, tmp_path):
    code, report = doctor(cases.records())
    assert code == 0 and "No problems found" in report
    assert "camera fl: 4 images at 2.0 Hz" in report and "z 1.50 m, heading 55°, pitch 0°" in report
    assert "4 frames; vehicle frame base_link, fixed frame map" in report
    assert cv2.imread(str(tmp_path / "grid.png")).shape[1] > 3 * 640


JPEG = cases.drive(1)[0].images[4].data


@pytest.mark.parametrize(
    ("records", "serious", "problem", "fix"),
    [
        (lambda: cases.without(cases.records(), "info"), True, "no calibration for /back/", "set rig"),
        (lambda: cases.without(cases.records(), "info", "/tf"), True, "no transforms on /tf", "publish"),
        (lambda: cases.without(cases.records(), "/tf"), True, "no transforms on /tf", "publish"),
        (lambda: cases.records()[:-7], False, "no image on /back/", "check the camera"),
        (lambda: with_back_pixels(JPEG[:2000]), True, "camera back: the image is corrupt", "driver"),
        (lambda: with_back_pixels(JPEG), True, "camera back: the image is frozen", "driver"),
        (lambda: with_front(make_pose((1, 0, 1.5), np.eye(3))), False, "body frame", "set frame_id"),
        (
            lambda: with_front(planar_pose(0, 0, 3) @ cases.OPTICAL),
            False,
            "named 'front' but has a heading of 172",
            "TF",
        ),
        (lambda: with_front(make_pose((0, 0, 150), cases.OPTICAL[:3, :3])), False, "150.00 m above", "metres"),
        (
            lambda: with_front(cases.drive(1)[0].images[0].camera.vehicle_from_camera),
            False,
            "same mounting",
            "frame_id",
        ),
        (lambda: with_poses(lambda _, pose: pose @ planar_pose(0, 0, np.pi / 2)), False, "sideways", "x forward"),
        (lambda: with_poses(lambda n, pose: planar_pose(900 * (n > 1), 0, 0) @ pose), False, "jumped", "fixed_frame"),
        (lambda: with_poses(lambda _, pose: np.eye(4), 11), False, "never changes", "odometry"),
    ],
)
def test_each_problem_is_named_with_its_fix(doctor, records, serious, problem, fix):
    code, report = doctor(records())
    lines = report.splitlines()
    at = next(number for number, line in enumerate(lines) if problem in line)
    assert code == serious and lines[at].startswith("ERROR" if serious else "warning")
    assert lines[at + 1].startswith("   fix: ") and fix in lines[at + 1]


def test_the_options_are_those_of_run(doctor):
    code, report = doctor(
        [("/tf_static", 0, tf_message()), *cases.records()], "--fixed-frame", "utm", "--seconds", "0.9"
    )
    assert code == 1 and "no pose, so no memory: TF has no frame 'utm'" in report and "(2 of 2 frames)" in report


def test_the_grid_lies_where_a_pinhole_puts_the_ground():
    intrinsics = np.array([[400.0, 0, 320], [0, 400, 180], [0, 0, 1]])
    image = CameraImage(Camera("front", 640, 360, intrinsics, cases.OPTICAL), np.zeros((360, 640, 3), np.uint8))
    picture = draw_ground_grid(Frame(0, [image], None), image)
    # The camera is 1.5 m up and 0.5 m ahead. Column 330 meets only the horizon and the lines across.
    lit = np.flatnonzero(picture[:, 330].max(axis=1) > 100)
    rows = np.array([180, *(180 + 400 * 1.5 / (x - 0.5) for x in range(4, 22, 2))])
    apart = abs(lit[:, None] - rows)
    assert apart.min(axis=0).max() < 1 and apart.min(axis=1).max() < 1.5
    assert picture[300, 320].argmax() == 2


def wait_for_an_image(player):
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from sensor_msgs.msg import CompressedImage

    context, images = rclpy.Context(), []
    context.init(args=[])
    node, executor = rclpy.create_node("waiting", context=context), SingleThreadedExecutor(context=context)
    node.create_subscription(CompressedImage, "/front/image_rect_compressed", images.append, 1)
    while not images and player.poll() is None:
        rclpy.spin_once(node, executor=executor, timeout_sec=0.1)
    executor.shutdown()
    node.destroy_node()
    context.shutdown()


def test_a_live_graph_is_examined(tmp_path, capsys, monkeypatch):
    pytest.importorskip("tf2_msgs.msg", reason="needs ROS 2, and the messages that `make setup` builds")
    monkeypatch.chdir(tmp_path)
    write_bag(with_front(make_pose((1, 0, 1.5), np.eye(3))), tmp_path / "bag")
    with subprocess.Popen([sys.executable, "-m", "mambamap_ros.cli", "replay", "bag", "--loop", "--wait=0"]) as player:
        try:
            wait_for_an_image(player)  # The doctor would not wait as long as a busy machine takes to start it.
            _, printed = call(capsys, "doctor", "--seconds", 4)
        finally:
            player.terminate()
    assert "vehicle frame base_link, fixed frame map" in printed.out and "body frame" in printed.out, printed
    assert cv2.imread("doctor.jpg").shape[1] > 3 * 640


def test_a_rig_files_faults_are_all_in_the_problem_and_none_in_the_fix(doctor, tmp_path):
    (tmp_path / "rig.yaml").write_text("camera: {}\nheight: 35")
    code, report = doctor(cases.records(1), "--rig", tmp_path / "rig.yaml")
    problem, fix = report[report.index("ERROR") :].splitlines()[:2]
    assert code == 1 and "height: Input should be" in problem and "camera: unknown key" in problem
    assert fix == "   fix: docs/bags.md describes rig files"
