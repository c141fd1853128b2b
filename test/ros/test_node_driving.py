"""One node, in a namespace, on one long drive over DDS: every fault, and every output."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from dev.bag_layouts import tf_message

from support import REPOSITORY

pytest.importorskip("rclpy", reason="needs ROS 2; `make test` provides it")

from dataclasses import replace

import cv2
import numpy as np
import shapely
from diagnostic_msgs.msg import DiagnosticStatus
from mambamap_ros.msg import LaneMap, VectorMap
from nav_msgs.msg import OccupancyGrid
from nav_msgs.msg import Path as PathMessage
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CompressedImage, Image
from visualization_msgs.msg import Marker, MarkerArray

from dev import spoilt_drives as spoilt
from dev.live_node import LiveNode
from dev.vehicle import Vehicle
from mambamap_ros.geometry.poses import planar_pose, transform_points
from mambamap_ros.model.files.model_file import save_model
from mambamap_ros.ros.publishers.messages import from_message
from mambamap_ros.sources.bags.writer import records_of
from mambamap_ros.sources.topics.stamps import stamp_of

from support import bag_cases as cases
from support.live_drive import PICTURES, Drive
from support.tiny import tiny_network

EXAMPLE = REPOSITORY / "examples" / "ego_lane.py"
BACK = "/back/image_rect_compressed"
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
BLACK = cv2.imencode(".jpg", np.zeros((cases.HEIGHT, cases.WIDTH, 3), np.uint8))[1].ravel()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("node")


@pytest.fixture(scope="module")
def drive(folder):
    save_model(tiny_network(), folder / "tiny.safetensors")
    parameters = {"model": folder / "tiny.safetensors", "min_score": 0, "save_folder": folder / "maps"}
    with LiveNode(folder / "log", "-r", "/tf:=tf", name="/car/mambamap", origin=[36.1, 15.0], **parameters) as node:
        drive = Drive(node, "/car")
        drive.go(2)
        yield drive
    assert node.process.returncode == 0 and "Traceback" not in node.log


def with_nan_pose(records):
    for topic, _, message in records:
        if topic == "/tf":
            message.transforms[0].transform.translation.x = np.nan
    return records


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda records: cases.without(records, BACK), "no image"),
        (lambda records: cases.with_corrupt_image(records, BACK, 0), "corrupt"),
        (lambda records: cases.changed(records, BACK, data=BLACK), "blank"),
        (lambda records: cases.changed(records, BACK, data=np.frombuffer(PICTURES[0].images[0].data, "B")), "frozen"),
        (
            lambda records: cases.changed(records, "back/camera_info", k=np.full(9, np.nan), p=np.full(12, np.nan)),
            "finite",
        ),
    ],
    ids=["lost", "corrupt", "black", "frozen", "nan calibration"],
)
def test_a_faulty_camera_is_masked_and_named(drive, spoil, cause):
    since, last = len(drive.node.statuses), drive.go(3, spoil)[-1]
    assert len(last.cameras) == 5 and "car/back" not in last.cameras and last.elements and last.memory_frames
    drive.told("cameras", f"car/back: .*{cause}", since)
    drive.recovers()


@pytest.mark.parametrize(
    ("seconds", "jump", "cause"),
    [(-20, (0, 0, 0), "backwards"), (60, (0, 0, 0), "gap"), (0, (0, 4, 0), "jumped(?! in)"), (0, (0, 0, 1), "heading")],
    ids=["backwards", "gap", "position", "heading"],
)
def test_a_break_in_the_drive_clears_the_memory(drive, seconds, jump, cause):
    since, before = len(drive.node.statuses), drive.go(2)[-1]
    drive.stamp_ns, drive.pose = drive.stamp_ns + seconds * 10**9, drive.pose @ planar_pose(*jump)
    (after,) = drive.go(1)
    assert after.memory_frames == 0 and {e.id for e in after.elements}.isdisjoint(e.id for e in before.elements)
    drive.told("memory", f"memory cleared: [^|]*{cause}", since)
    drive.recovers()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda records: cases.without(records, "/tf"), "no transform"), (with_nan_pose, "not finite")],
    ids=["silent", "nan"],
)
def test_without_a_pose_single_frames_are_mapped(drive, spoil, cause):
    since, last = len(drive.node.statuses), drive.go(3, spoil)[-1]
    assert (last.fixed_frame, last.memory_frames, len(last.cameras)) == ("", 0, 6) and last.elements
    drive.told("memory", f"single frames: [^|]*{cause}", since)
    drive.recovers()


def test_a_mounting_that_is_not_finite_is_named_and_the_last_good_one_holds(drive):
    def spoil(records):
        for transform in (each for topic, _, message in records if topic == "/tf" for each in message.transforms[1:]):
            transform.transform.rotation.w = np.inf
        return records

    since, last = len(drive.node.statuses), drive.go(3, spoil)[-1]
    assert len(last.cameras) == 6 and last.elements and last.memory_frames
    drive.told("mapping", "transforms from base_link .* not finite", since)
    drive.recovers()


def test_maps_are_empty_while_every_camera_is_frozen(drive):
    since, data = len(drive.node.statuses), np.frombuffer(PICTURES[0].images[0].data, "B")
    last = drive.go(2, lambda records: cases.changed(records, "compressed", data=data))[-1]
    assert not last.cameras and not last.elements
    drive.told("cameras", "cameras .*car/front.* frozen", since, DiagnosticStatus.ERROR)
    drive.recovers()


def test_a_camera_whose_driver_has_ended_is_reported_until_it_returns(drive):
    since = len(drive.node.statuses)
    drive.vehicle.unplug(BACK, "/back/camera_info")
    drive.node.wait_until(lambda: len(drive.node.statuses) > since + 3)
    since = len(drive.node.statuses)
    drive.go(2, lambda records: cases.without(records, BACK, "/back/camera_info"))
    drive.told("cameras", "car/back: no image", since)
    restarted = Vehicle(drive.node, [each for each in cases.records(1) if each[0].startswith("/back/")], "/car")
    restarted.wait_until_heard()
    drive.vehicle.publishers |= restarted.publishers
    drive.recovers()


def test_a_burst_is_skipped_to_its_newest_round_and_counted(drive):
    node, rounds = drive.node, [drive.records() for _ in range(4)]
    node.wait_until(lambda: node.value("maps") == str(len(node.maps)))
    count, skipped = len(node.maps), int(node.value("skipped"))
    # Without TF the rounds wait, and then they are all ready at once.
    drive.vehicle.publish(record for records in rounds for record in cases.without(records, "/tf"))
    transforms = [each for records in rounds for topic, _, got in records if topic == "/tf" for each in got.transforms]
    drive.vehicle.publish([("/tf", 0, tf_message(*transforms))])
    node.wait_until(lambda: node.maps[-1].stamp_ns >= drive.stamp_ns and node.value("maps") == str(len(node.maps)))
    assert int(node.value("skipped")) - skipped == 4 - (len(node.maps) - count)
    assert min(float(node.value(key)) for key in ("input_hz", "output_hz", "step_ms", "latency_ms")) > 0
    drive.recovers()


def test_a_viewer_holds_exactly_the_newest_maps_lines(drive):
    arrays, shown = drive.node.collect(MarkerArray, "markers"), {}
    while len(arrays) < 4:
        drive.node.call("reset")
        last = drive.go(1)[-1]
    drive.node.wait_until(lambda: arrays[-1].markers[-1].header.stamp.nanosec == last.stamp_ns % 10**9)
    for marker in (marker for array in arrays for marker in array.markers):
        if marker.action == Marker.ADD:
            shown[marker.ns, marker.id] = marker
        else:
            shown.pop((marker.ns, marker.id), None)
    assert last.memory_frames == 0
    assert {key for key in shown if key[0] != "uncertainty"} == {(e.label.value, e.id) for e in last.elements}


def test_the_overlay_is_drawn_for_subscribers_and_is_not_taken_for_a_camera(drive):
    raw, compressed = drive.node.collect(Image, "overlay"), drive.node.collect(CompressedImage, "overlay/compressed")
    while not (raw and compressed):
        drive.go(1, lambda records: cases.with_corrupt_image(records, BACK, 0))
    assert cv2.imdecode(np.asarray(compressed[0].data), 1).shape == (raw[0].height, raw[0].width, 3)
    assert np.reshape(raw[0].data, (raw[0].height, raw[0].width, 3)).std() > 10
    assert "overlay" not in drive.node.log
    for subscription in list(drive.node.peer.subscriptions):
        if "overlay" in subscription.topic_name:
            drive.node.peer.destroy_subscription(subscription)


def test_the_global_map_is_latched_saved_and_cleared(drive, folder):
    node = drive.node
    last = drive.go(10)[-1]
    early = node.collect(VectorMap, "global_map", LATCHED)
    node.wait_until(lambda: early and from_message(early[-1]).stamp_ns == last.stamp_ns)
    late, markers = node.collect(VectorMap, "global_map", LATCHED), node.collect(MarkerArray, "global_markers", LATCHED)
    node.wait_until(lambda: late and markers and markers[-1].markers[-1].pose.position.x == last.ego_pose[0, 3])
    whole, marker = from_message(late[0]), markers[-1].markers[-1]
    assert markers[-1].markers[0].action == Marker.DELETEALL
    assert whole.frame_id == marker.header.frame_id == "map" and whole.elements
    assert max(np.linalg.norm(e.points - last.ego_pose[:2, 3], axis=1).max() for e in whole.elements) < 200
    drawn = transform_points(planar_pose(*last.ego_pose[:2, 3], 0), np.array([(p.x, p.y) for p in marker.points]))
    np.testing.assert_allclose(drawn[:, :2], whole.elements[-1].points, atol=1e-6, rtol=0)

    first, second = (node.call("save_global_map") for _ in range(2))
    assert first.success and sorted(map(str, (folder / "maps").glob("2*"))) == [first.message, second.message]
    features = [f for path in Path(first.message).rglob("*.geojson") for f in json.loads(path.read_text())["features"]]
    assert features and all(
        abs(shapely.get_coordinates(shapely.geometry.shape(f["geometry"]))).max() < 180 for f in features
    )

    assert node.call("clear_global_map").success
    node.wait_until(lambda: not late[-1].elements)
    refused = node.call("save_global_map")
    assert not refused.success and "no global map" in refused.message and len(list((folder / "maps").glob("2*"))) == 2


def test_min_score_can_be_changed_and_nothing_else(drive):
    def set_parameter(name, value):
        request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
        return drive.node.call("set_parameters", SetParameters, request).results[0]

    assert set_parameter("min_score", 1).successful and not drive.go(1)[0].elements
    assert "less than or equal to 1" in set_parameter("min_score", 30.0).reason and not drive.go(1)[0].elements
    assert not set_parameter("queue_size", 5).successful
    assert set_parameter("min_score", 0.0).successful and drive.go(1)[0].elements


def test_the_example_and_a_planner_hear_of_each_frame(drive, folder):
    kinds = {"lanes": LaneMap, "ego_lane": PathMessage, "road": OccupancyGrid}
    heard, output = [drive.node.collect(kind, topic) for topic, kind in kinds.items()], folder / "example.txt"
    with output.open("w") as file:
        example = subprocess.Popen([sys.executable, EXAMPLE, "--ros-args", "-r", "__ns:=/car"], stdout=file)
    try:
        while not (output.read_text() and all(heard)) and example.poll() is None:
            drive.go(1)
    finally:
        example.terminate()
    example.wait(60)
    (last,) = drive.go(1)
    drive.node.wait_until(lambda: all(stamp_of(messages[-1]) == last.stamp_ns for messages in heard))
    lanes, path, road = (messages[-1] for messages in heard)
    assert lanes.header == path.header == road.header and lanes.header.frame_id == last.frame_id
    assert bool(path.poses) == any(lane.ego for lane in lanes.lanes) and set(road.data) <= {-1, 0, 100}
    assert output.read_text().startswith(("lane ", "no ego lane"))


def test_a_second_node_beside_it_maps_its_own_cameras(drive, folder):
    (folder / "two.yaml").write_text(
        f"/car/mambamap: {{ros__parameters: {{min_score: 1.0}}}}\n"
        f"van: {{mambamap: {{ros__parameters: {{min_score: 0, model: {folder / 'tiny.safetensors'}}}}}}}\n"
    )
    arguments = ("--params-file", str(folder / "two.yaml"), "-r", "/tf:=tf", "-r", "~/map:=/van/mambamap/map")
    with LiveNode(folder / "van.log", *arguments, name="/van/mambamap", global_map_radius=0) as node:
        count, van = len(drive.node.maps), Drive(node, "/van")
        van.pose = planar_pose(7, 7, 0)
        van.recovers()
        drive.recovers()
        van.vehicle.unplug()
        reports = len(node.statuses)
        node.wait_until(lambda: len(node.statuses) > reports + 3)
        node.process.terminate()
        assert node.process.wait(60) == 0
    assert {name.partition("/")[0] for name in node.maps[-1].cameras} == {"van"}
    assert len(drive.node.maps) == count + 5 and "/van" not in drive.node.log and "/car/front" not in node.log


def test_a_stall_and_a_correction_reach_the_diagnostics(long_drive, drive):
    """Last, since it leaves the node with another rig."""
    drive.node.call("reset")
    states = drive.node.collect(DiagnosticStatus, "calibration", LATCHED)
    names = dict(zip((image.camera.name for image in long_drive[0].images), cases.RIG, strict=True))
    frames = spoilt.misstated([*long_drive[:8], *spoilt.stalled(long_drive[8:11], long_drive[7].ego_pose)], pitch=2)
    since, later_ns = len(drive.node.statuses), drive.stamp_ns + 10**10 - frames[0].stamp_ns

    def ours(image):
        camera = replace(image.camera, name=names[image.camera.name])
        return replace(image, camera=camera, stamp_ns=image.stamp_ns + later_ns)

    for frame in frames:
        count, stamp_ns = len(drive.node.maps), frame.stamp_ns + later_ns
        drive.vehicle.publish(records_of([replace(spoilt.with_images(frame, ours), stamp_ns=stamp_ns)]))
        drive.node.wait_until(lambda: len(drive.node.maps) > count)  # noqa: B023
    drive.told("calibration", r"the rig is pitched \S+ down", since)
    drive.told("memory", "the pose stands still while the images show driving", since)
    assert float({pair.key: pair.value for pair in states[-1].values}["pitch_deg"]) == pytest.approx(2, abs=0.3)
