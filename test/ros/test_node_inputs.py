"""What the node takes over DDS besides JPEG and TF, and whose."""

from itertools import chain, repeat
from types import SimpleNamespace

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2; `make test` provides it")

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile

from dev.live_node import LiveNode
from dev.vehicle import Vehicle
from dev.video import LIVE, as_video
from mambamap_ros.model.files.model_file import save_model
from mambamap_ros.ros.health import Health
from mambamap_ros.ros.parameters import Parameters
from mambamap_ros.ros.subscribers import cameras_and_tf
from mambamap_ros.sources.topics.frame_assembler import FrameAssembler

from support import bag_cases as cases
from support.tiny import tiny_network

ROUND = 18  # Messages.


def test_a_van_with_video_and_odometry_beside_a_car_and_then_with_raw_images(tmp_path):
    def in_van(records):
        return [(topic if topic == "/tf_static" else f"/van{topic}", at, got) for topic, at, got in records]

    static, *records = in_van(cases.with_poses_from(cases.records(12), cases.odometry))
    video, raw = list(as_video(records[: 8 * ROUND], g="3", **LIVE)), list(cases.as_raw(records[8 * ROUND :]))
    save_model(tiny_network(), tmp_path / "tiny.safetensors")
    parameters = {"model": tmp_path / "tiny.safetensors", "queue_size": 100, "tf_timeout": 20, "global_map_radius": 0}
    with LiveNode(tmp_path / "log", name="/van/mambamap", **parameters) as node:
        car = Vehicle(node, cases.without(cases.records(1), "/tf"), "/car")
        node.wait_until(lambda: any("another vehicle's: /car/back" in each.message for each in node.statuses))
        assert not any(publisher.get_subscription_count() for publisher in car.publishers.values())

        van = Vehicle(
            node, [static, *video], tf_static=QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        )
        van.wait_until_heard()
        lost = next(each for each in video[4 * ROUND :] if each[0] == "/van/back/image_rect_compressed")
        van.publish(each for each in [static, *video[ROUND:]] if each is not lost)
        node.wait_until(lambda: len(node.maps) == 5)

        # The first driver's publishers stay on the graph, as those of one that was killed do.
        returned = Vehicle(node, [each for each in raw if each[0].endswith("image_rect")])
        returned.wait_until_heard()
        van.publishers |= returned.publishers
        for start in range(0, len(raw), ROUND):
            van.publish(raw[start : start + ROUND])
        node.wait_until(lambda: len(node.maps) == 9)

    assert [len(each.cameras) for each in node.maps] == [6, 5, 5, 6, 6] + [6] * 4
    for local_map, frame in zip(node.maps, cases.drive(12)[3:], strict=True):
        assert (local_map.stamp_ns, local_map.fixed_frame) == (frame.stamp_ns, "map")
        np.testing.assert_allclose(local_map.ego_pose, frame.ego_pose, rtol=0, atol=1e-6)
    assert "no key frame yet" in node.log and "lost or corrupt" in node.log and "Traceback" not in node.log


@pytest.fixture
def inputs(monkeypatch):
    """The node's subscriptions in this process, on a clock that only the test moves."""
    inputs, context = SimpleNamespace(now_ns=10**12, frames=[]), rclpy.Context()
    monkeypatch.setattr(cameras_and_tf, "time", SimpleNamespace(monotonic_ns=lambda: inputs.now_ns))
    context.init(args=[])
    node, executor = rclpy.create_node("stalled", context=context), SingleThreadedExecutor(context=context)
    vehicle = Vehicle(SimpleNamespace(peer=node), cases.records(1))
    inputs.poll = cameras_and_tf.CamerasAndTf(node, Parameters(), Health(node), inputs.frames.append).poll
    while not all(each.get_subscription_count() for each in vehicle.publishers.values()):
        inputs.poll()

    def arrive(records):
        vehicle.publish(records)
        assert all(each.wait_for_all_acked() for each in vehicle.publishers.values())

    inputs.arrive, inputs.take = arrive, lambda: rclpy.spin_once(node, executor=executor)
    yield inputs
    executor.shutdown()
    node.destroy_node()
    context.shutdown()


def test_images_that_came_while_the_node_had_no_core_are_not_late(inputs):
    records = cases.records(1)
    inputs.arrive(records[:3])
    inputs.take()
    inputs.arrive(records[3:])
    inputs.now_ns += 5 * 10**9
    inputs.poll()
    assert [len(frame.images) for frame in inputs.frames] == [6]


def test_a_slow_message_makes_no_camera_of_the_next_round_late(inputs, monkeypatch):
    records, add, costs_ns = cases.records(2), FrameAssembler.add, chain([5 * 10**9], repeat(0))

    def slow_add(*arguments):
        add(*arguments)
        inputs.now_ns += next(costs_ns)

    monkeypatch.setattr(FrameAssembler, "add", slow_add)
    for burst in (records[: ROUND + 3], records[ROUND + 3 :]):
        inputs.arrive(burst)
        inputs.take()
        inputs.poll()
    assert [len(frame.images) for frame in inputs.frames] == [6, 6]
