"""The node's parts that need no running node."""

import json
import runpy
from array import array
from dataclasses import replace
from threading import Event

import pytest

from support import REPOSITORY

pytest.importorskip("rclpy", reason="needs ROS 2; `make test` provides it")

import numpy as np
import yaml
from mambamap_ros.msg import VectorMap
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from mambamap_ros import InputError, Label, LocalMap, MapElement
from mambamap_ros.export.messages.lanes import ego_path, lane_map, occupancy_grid
from mambamap_ros.export.messages.map_bag import MapBag
from mambamap_ros.export.messages.markers import Markers
from mambamap_ros.export.pictures.shapes import STYLES, element_shapes, shapes_of
from mambamap_ros.geometry.poses import planar_pose
from mambamap_ros.mapper.lanes.finder import LaneFinder
from mambamap_ros.ros.parameter_files import check_parameter_file
from mambamap_ros.ros.parameters import Parameters
from mambamap_ros.ros.publishers.messages import from_message, ros_type, to_message
from mambamap_ros.ros.subscribers import backends
from mambamap_ros.ros.work_thread import WorkThread
from mambamap_ros.sources.bags.bag import Bag
from mambamap_ros.sources.topics.images.raw_images import RawConverter

from support import bag_cases as cases
from support.invented_roads import CROSSING, THREE_LANES, drive, with_stop_line

RING = np.array([[0.0, 0], [4, 0], [4, 3], [0, 0]])
ELEMENTS = [
    MapElement(2**40 + 5, Label.CROSSING, 0.75, RING, RING / 4, frames_tracked=3),
    MapElement(6, Label.DIVIDER, 0.5, RING[:2]),
    MapElement(7, Label.BOUNDARY, 1.0, RING[1:]),
]


def message_of(elements):
    pose = cases.pose_at(cases.START_NS + 10**9)
    return to_message(LocalMap(cases.START_NS + 7, "base_link", "odom", pose, (60, 30), ("front",), 2, elements))


def test_messages_carry_the_map():
    message = message_of(ELEMENTS)
    assert (message.header.stamp.sec, message.header.stamp.nanosec) == (1_700_000_000, 7)
    assert message.ego_pose.orientation.z == pytest.approx(np.sin(0.15))
    crossing = message.elements[0]
    assert (crossing.label, crossing.closed, crossing.frames_tracked) == (crossing.CROSSING, True, 3)
    assert (list(crossing.sigma_y), crossing.points[2].x, crossing.points[2].y) == ([0, 0, 0.75, 0], 4, 3)
    assert [each.sigma.shape for each in from_message(message).elements] == [(4, 2), (0, 2), (0, 2)]


def test_a_stamp_before_1970_is_carried_too():
    early = replace(from_message(message_of([])), stamp_ns=-5)
    assert from_message(to_message(early)).stamp_ns == -5


@pytest.mark.parametrize("padding", [0, 2, 3])
@pytest.mark.parametrize(("encoding", "size"), [("rgb8", 3), ("bgra8", 4), ("yuv422", 2), ("uyvy", 2)])
def test_padded_rows_are_read_alike_with_and_without_cv_bridge(encoding, size, padding):
    def image(rows):
        return Image(height=6, width=10, encoding=encoding, step=rows.shape[1], data=array("B", rows.tobytes()))

    rows = np.random.default_rng(0).integers(0, 256, (6, 10 * size + padding), np.uint8)
    bridged = RawConverter("front", backends.image_converter()).to_bgr(image(rows))
    np.testing.assert_array_equal(bridged, backends.to_bgr(image(rows[:, : 10 * size])))


def test_markers_keep_their_ids_and_only_those_that_have_gone_are_deleted():
    markers = Markers(ros_type, 1.5)
    clear, *shown = markers.update(Header(), element_shapes(ELEMENTS)).markers
    assert clear.action == Marker.DELETEALL
    assert [(each.ns, each.id) for each in shown] == [
        ("crossing", 5),
        ("uncertainty", 5),
        ("divider", 6),
        ("boundary", 7),
    ]
    colours = [tuple(round(255 * getattr(each.color, channel)) for channel in "rgb") for each in shown]
    assert colours == [STYLES[Label(name)].rgb for name in ("crossing", "crossing", "divider", "boundary")]
    assert (shown[0].lifetime.sec, shown[0].lifetime.nanosec) == (1, 500_000_000)
    assert [[point.x, point.y] for point in shown[0].points] == RING.tolist()

    divider = element_shapes(ELEMENTS[1:2])
    later = [[(m.action, m.ns, m.id) for m in markers.update(Header(), divider).markers] for _ in range(9)]
    gone = [(Marker.DELETE, *key) for key in [("boundary", 7), ("crossing", 5), ("uncertainty", 5)]]
    assert later[0] == later[1] == [*gone, (Marker.ADD, "divider", 6)] and later[-1] == [(Marker.ADD, "divider", 6)]


def test_the_bag_that_run_writes_has_the_nodes_messages(tmp_path):
    maps = [from_message(message_of(elements)) for elements in (ELEMENTS, ELEMENTS[1:2], [])]
    bag, markers, expected = MapBag(tmp_path / "bag"), Markers(ros_type, 2.0), []
    for number, local_map in enumerate(maps):
        bag.add(local_map, shapes_of(local_map), number)
        expected += [message := to_message(local_map), markers.update(message.header, shapes_of(local_map))]
    bag.close()
    with Bag(tmp_path / "bag") as written:
        assert written.types == {
            "/mambamap/map": "mambamap_ros/msg/VectorMap",
            "/mambamap/markers": "visualization_msgs/msg/MarkerArray",
            "/mambamap/lanes": "mambamap_ros/msg/LaneMap",
            "/mambamap/ego_lane": "nav_msgs/msg/Path",
            "/mambamap/road": "nav_msgs/msg/OccupancyGrid",
        }
        stored = [data for _, _, data in written.serialized(["/mambamap/map", "/mambamap/markers"])]
    for data, message, kind in zip(stored, expected, 3 * [VectorMap, MarkerArray], strict=True):
        assert deserialize_message(data, kind) == deserialize_message(serialize_message(message), kind)


def test_error_bars_hold_nine_errors_in_ten_across_the_line():
    line = MapElement(1, Label.DIVIDER, 1.0, np.array([[0.0, 2], [5, 2]]), np.array([[9, 0.5], [9, 0.5]]))
    low, high = Markers(ros_type, 0).update(Header(), element_shapes([line])).markers[-1].points[:2]
    errors = np.random.default_rng(0).laplace(2, 0.5 / np.sqrt(2), 100_000)
    assert low.x == high.x == 0 and np.mean((low.y < errors) & (errors < high.y)) == pytest.approx(0.9, abs=0.005)


def test_a_planner_reads_lanes_the_path_and_the_road_from_their_messages(tmp_path):
    world, finder = [*THREE_LANES, CROSSING], LaneFinder()
    (local_map,) = with_stop_line(drive(world, [planar_pose(35, 0.5, 0.1)]), (46, -2), (46, 1.5))
    local_map, bag = finder.with_lanes(finder.follow(local_map)), MapBag(tmp_path / "bag")
    bag.add(local_map, [], 0)
    bag.close()
    lanes, path, road = messages = [build(ros_type, local_map) for build in (lane_map, ego_path, occupancy_grid)]
    with Bag(tmp_path / "bag") as written:
        stored = written.serialized([f"/mambamap/{name}" for name in ("lanes", "ego_lane", "road")])
        for (_, _, data), message in zip(stored, messages, strict=True):
            kind = type(message)
            assert deserialize_message(data, kind) == deserialize_message(serialize_message(message), kind)

    describe = runpy.run_path(str(REPOSITORY / "examples" / "ego_lane.py"))["describe"]
    expected = "lane 0; left: solid, then lane 2; right: dashed, then lane 1; stop line: in 11.0 m; crossing: in 13.0 m"
    assert describe(lanes) == expected
    for each in path.poses:
        position, turn = each.pose.position, each.pose.orientation
        assert (local_map.ego_pose @ (position.x, position.y, 0, 1))[1] == pytest.approx(0, abs=0.02)
        assert 2 * np.arctan2(turn.z, turn.w) == pytest.approx(-0.1, abs=0.01)
    cells, corner = np.reshape(road.data, (road.info.height, road.info.width)), road.info.origin.position
    column = cells[:, int(-corner.x / road.info.resolution)]
    on_road = corner.y + road.info.resolution * (np.flatnonzero(column == 0) + 0.5)
    assert len(path.poses) > 50 and on_road[[0, -1]] == pytest.approx([-5.75, 4.75], abs=0.4)

    blank = replace(local_map, lanes=[])
    assert describe(lane_map(ros_type, blank)) == "no ego lane" and not ego_path(ros_type, blank).poses


def test_a_busy_thread_keeps_only_the_newest_items_and_survives_an_error():
    done, errors, release = [], [], Event()
    thread = WorkThread("test", lambda item: done.append(6 // item), 2, errors.append)
    thread.call(release.wait)
    assert [thread.submit(item) for item in (1, 2, 0, 3)] == [True, True, False, False]
    release.set()
    thread.call(lambda: None).result()
    assert done == [2] and len(errors) == 1


def checked(tmp_path, text, node="/car/mambamap"):
    (tmp_path / "p.yaml").write_text(text)
    warnings = []
    check_parameter_file(tmp_path / "p.yaml", node, Parameters.model_fields, warnings.append)
    return warnings


@pytest.mark.parametrize("pattern", ["/**", "/car/mambamap", "car/mambamap", "/**/mambamap", "/*/mambamap", "/car/*"])
def test_a_file_for_this_node_is_taken(tmp_path, pattern):
    assert checked(tmp_path, f"{pattern}:\n  ros__parameters:\n    min_score: 0.5\n") == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mambamap: {ros__parameters: {min_score: 0.5}}", "for /mambamap, but this node is /car/mambamap"),
        ("/**: {ros__parameters: {use_sim_time: true}}\nmapper: {ros__parameters: {rig: a}}", "for /mapper"),
        ("/**:\n  ros__parameters:\n    min_score: 0.5\n    min_score: 0.6", 'duplicate key "min_score".* line 4'),
        ("/**: {ros__parameters: {fixed_frame: null}}", "the null of fixed_frame"),
    ],
)
def test_a_file_that_ros_would_ignore_or_misread_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        checked(tmp_path, text)


def test_a_file_for_other_nodes_gets_a_warning(tmp_path):
    (warning,) = checked(tmp_path, "lidar: {ros__parameters: {model: vlp16, rpm: 600, port: 2368}}")
    assert "ignoring the whole file" in warning


def test_a_path_in_nobodys_home_is_refused():
    with pytest.raises(InputError, match=r"save_folder: .*no home folder"):
        Parameters.checked({"save_folder": "~maps-of-nobody"}, "parameters")


def test_the_shipped_files_and_the_manual_match_the_node():
    shipped = yaml.safe_load((REPOSITORY / "config" / "node.yaml").read_text())["/**"]["ros__parameters"]
    assert Parameters(**shipped) == Parameters()
    manual = (REPOSITORY / "docs" / "node.md").read_text()
    assert [name for name in Parameters.model_fields if f"| `{name}` |" not in manual] == []

    displays = yaml.safe_load((REPOSITORY / "config" / "mambamap.rviz").read_text())["Visualization Manager"][
        "Displays"
    ]
    panels = json.loads((REPOSITORY / "config" / "foxglove.json").read_text())["configById"]
    topics = [display["Topic"]["Value"] for display in displays if "Topic" in display]
    topics += [*panels["3D!map"]["topics"], panels["Image!overlay"]["imageMode"]["imageTopic"]]
    assert [topic for topic in topics if f"`~/{topic.partition('mambamap/')[2]}`" not in manual] == []
