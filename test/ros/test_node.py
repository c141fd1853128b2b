"""The node in its own process, over DDS."""

import subprocess
from dataclasses import replace

import pytest

from dev.bag_layouts import tf_message

from support import FIXTURES, REPOSITORY

pytest.importorskip("rclpy", reason="needs ROS 2; `make test` provides it")

import cv2
import numpy as np
import torch
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rosbags.typesys import Stores, get_typestore
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from dev.live_node import NODE, LiveNode
from dev.vehicle import Vehicle
from mambamap_ros import CameraImage, Frame, Mapper
from mambamap_ros.export.jsonl import read
from mambamap_ros.model.files.model_file import save_model
from mambamap_ros.model.files.streammapnet_import import import_checkpoint
from mambamap_ros.sources.bags.writer import records_of, write_bag
from mambamap_ros.sources.datasets import open_dataset

from support import bag_cases as cases
from support.command_line import call
from support.parity_inputs import state_dict

PATIENT = {"min_score": 0, "queue_size": 100, "tf_timeout": 20}


def assert_same_lines(received, expected):
    """Elements of nearly equal score may change places, so each is compared with the nearest."""
    assert received.stamp_ns == expected.stamp_ns and len(received.elements) == len(expected.elements) > 0
    assert (received.cameras, received.memory_frames) == (expected.cameras, expected.memory_frames)
    np.testing.assert_allclose(received.ego_pose, expected.ego_pose, rtol=0, atol=1e-6)
    for element in received.elements:
        others = np.array([other.points for other in expected.elements if other.label == element.label])
        assert np.linalg.norm(others - element.points, axis=-1).max(axis=1).min() < 0.01


def test_a_replayed_scene_gives_the_maps_of_run(request, tmp_path, capsys):
    real = REPOSITORY.parent / "shared" / "data" / "nuscenes-mini"
    root = real if real.is_dir() else request.getfixturevalue("rendered")
    scene, bag = open_dataset(root)[0], tmp_path / "bag"
    with LiveNode(tmp_path / "log", **PATIENT) as node:
        markers = node.collect(MarkerArray, "markers")
        assert call(capsys, "convert", root, "--scene", scene.name, "--out", bag)[0] == 0
        node.replay(bag, "--rate", "8")
        assert call(capsys, "run", bag, "--out", tmp_path, "--min-score", "0", "--no-pictures")[0] == 0
        node.wait_until(lambda: len(node.maps) >= len(scene) and markers)

    assert node.process.returncode == 0 and "Traceback" not in node.log and "dropping" not in node.log
    assert node.log.count("non-commercial") == 1
    assert len(node.maps) == len(scene) and len(node.maps[0].cameras) == len(next(iter(scene.frames())).images)
    for received, expected in zip(node.maps, read(tmp_path / "maps.jsonl"), strict=True):
        assert_same_lines(received, expected)
    strips = [(each.ns, each.id) for each in markers[0].markers if each.type == Marker.LINE_STRIP]
    shown = [(kind, number) for kind, number in strips if kind in ("crossing", "divider", "boundary")]
    assert sorted(shown) == sorted((element.label.value, element.id) for element in node.maps[0].elements)


def test_an_imported_streammapnet_runs_in_the_node(rendered, tmp_path):
    torch.save({"meta": {}, "state_dict": state_dict()}, tmp_path / "released.pth")
    model, frames = tmp_path / "imported.safetensors", list(open_dataset(rendered)[0].frames())[:3]
    save_model(import_checkpoint(tmp_path / "released.pth", (96, 160)), model)
    with LiveNode(tmp_path / "log", model=model, **PATIENT) as node:
        vehicle = Vehicle(node, records := list(records_of(frames)))
        expected_maps = list(map(Mapper.load(model, min_score=0).step, frames))
        vehicle.wait_until_heard()
        vehicle.publish(records)
        node.wait_until(lambda: len(node.maps) >= len(frames))

    assert node.log.count("non-commercial") == 1
    for received, expected in zip(node.maps, expected_maps, strict=True):
        assert_same_lines(received, replace(expected, cameras=received.cameras))


def test_the_node_says_what_is_missing_while_nothing_comes_out(tmp_path):
    with LiveNode(tmp_path / "log", model=FIXTURES / "format-1" / "model.safetensors", queue_size=100) as node:

        def told(cause):
            node.wait_until(lambda: any(cause in status.message for status in node.statuses) and cause in node.log)

        told("no camera topics")
        assert {each.level for each in node.statuses if each.name == "mambamap: mapping"} == {DiagnosticStatus.ERROR}

        image = node.peer.create_publisher(Image, "/lonely/image_raw", 1)
        told("no calibration for /lonely/image_raw")
        info = node.peer.create_publisher(CameraInfo, "/lonely/camera_info", 1)
        told("waiting for images on /lonely/image_raw")
        node.peer.destroy_publisher(image)
        node.peer.destroy_publisher(info)

        vehicle = Vehicle(node, records := list(cases.without(cases.records(1), "/tf")))
        vehicle.wait_until_heard()
        vehicle.publish(records)
        told("no transforms on /tf")
        assert not node.maps

        write_bag(cases.records(3, start_ns=cases.START_NS + 10**11), tmp_path / "looped")
        node.replay(tmp_path / "looped", "--rate", "4", "--loop", until=lambda: len(node.maps) >= 6)

    assert [each.memory_frames for each in node.maps[:6]] == [0, 1, 2, 0, 1, 2]
    assert node.log.count("no calibration for") == 1 and node.process.returncode == 0


def test_a_vehicle_with_best_effort_raw_images_and_latched_calibration(tmp_path):
    store, latched = get_typestore(Stores.ROS2_JAZZY), QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    records, publishers = list(cases.as_raw(cases.records(3))), {}
    best_effort = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
    topics = ["/back/image_rect", "/front/image_rect"]

    def publish(topic, message):
        publishers[topic].publish(bytes(store.serialize_cdr(message, message.__msgtype__)))

    with LiveNode(tmp_path / "log", image_topics=[*topics, "/dead/image"], use_sim_time="true", **PATIENT) as node:
        publishers["/tf"] = node.peer.create_publisher(TFMessage, "/tf", best_effort)
        publishers["/tf_static"] = node.peer.create_publisher(TFMessage, "/tf_static", latched)
        publish("/tf_static", tf_message(*records[0][2].transforms[1:]))
        for topic, _, message in records[:18]:
            if topic.endswith("camera_info"):
                publishers[topic] = node.peer.create_publisher(CameraInfo, topic, latched)
                publish(topic, message)
            elif topic != "/tf":
                publishers[topic] = node.peer.create_publisher(Image, topic, qos_profile_sensor_data)
        node.wait_until(lambda: any("waiting for images" in status.message for status in node.statuses))
        node.wait_until(lambda: all(publishers[topic].get_subscription_count() for topic in ("/tf", *topics)))

        for index in range(3):
            if index == 2:
                assert node.call("reset").success
            for topic, _, message in cases.without(records[18 * index : 18 * (index + 1)], "camera_info"):
                publish(topic, tf_message(message.transforms[0]) if topic == "/tf" else message)
            node.wait_until(lambda: len(node.maps) > index)  # noqa: B023

    assert [each.memory_frames for each in node.maps] == [0, 1, 0] and "nothing publishes /dead/image" in node.log
    (frame,) = cases.drive(1)
    images = [
        CameraImage(each.camera, cv2.imdecode(np.frombuffer(each.data, np.uint8), 1), each.stamp_ns, each.ego_pose)
        for each in (frame.images[4], frame.images[1])
    ]
    assert_same_lines(
        node.maps[0], Mapper.load(min_score=0).step(Frame(images[0].stamp_ns, images, images[0].ego_pose))
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--ros-args -p min_scor:=0.5", "did you mean min_score?"),
        ("--ros-args -p min_score:=30", "min_score: Input should be less than or equal to 1"),
        ("--ros-args -p image_topics:=/front/image", "image_topics: Input should be a valid list"),
        ("--ros-args -p origin:=[148.1,11.5]", "needs a latitude"),
        ("--ros-args -p model:=absent.safetensors", "no model file at absent.safetensors"),
        ("--ros-args min_score:=0.5", "min_score:=0.5"),
        ("-p min_score:=0.5", "--ros-args -p name:=value"),
        ("--ros-args --params-file {} -r __node:=other", "for /mambamap, but this node is /other"),
    ],
)
def test_the_node_refuses_to_start_with_a_wrong_parameter(arguments, cause, tmp_path):
    (tmp_path / "p.yaml").write_text("mambamap: {ros__parameters: {min_score: 0.5}}")
    command = [*NODE, *arguments.format(tmp_path / "p.yaml").split()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and cause in line
