import json

import numpy as np
import pytest

from mambamap_ros.data.local_map import Label, LocalMap, MapElement
from mambamap_ros.errors import InputError
from mambamap_ros.export import jsonl
from mambamap_ros.geometry.poses import planar_pose

POINTS = np.array([[1.23456, -2.0], [29.5, 14.25]])
MAP = LocalMap(
    stamp_ns=1535639716699138001,
    frame_id="base_link",
    fixed_frame="odom",
    ego_pose=planar_pose(691234.123456, 5334567.654321, 0.3),
    map_range=(100.0, 50.0),
    cameras=("front", "back"),
    memory_frames=3,
    elements=[
        MapElement(7, Label.DIVIDER, 0.75, POINTS),
        MapElement(8, Label.CROSSING, 0.5, POINTS, abs(POINTS), 4, False),
    ],
    masked={"left": "no image"},
    has_pose=False,
    memory_cleared="the pose jumped",
)


def test_a_line_has_the_public_fields():
    record = json.loads(jsonl.to_line(MAP))
    assert (record["stamp_ns"], record["frame_id"]) == (1535639716699138001, "base_link")
    assert record["ego_pose"][1][3] == 5334567.654321
    expected = {"id": 7, "label": "divider", "score": 0.75, "points": [[1.2346, -2.0], [29.5, 14.25]], "sigma": []}
    assert expected.items() <= record["elements"][0].items()


def test_maps_come_back_as_written_even_when_saved_on_windows(tmp_path):
    line = jsonl.to_line(MAP)
    (tmp_path / "maps.jsonl").write_bytes(f"\ufeff{line}\r\n\r\n{line}".encode())
    first, second = jsonl.read(tmp_path / "maps.jsonl")
    assert jsonl.to_line(first) == jsonl.to_line(second) == line
    assert [element.detected for element in first.elements] == [True, False]
    assert first.elements[0].sigma.shape == (0, 2)
    assert first.elements[1].sigma.tolist() == [[1.2346, 2.0], [29.5, 14.25]]
    assert (first.masked, first.has_pose, first.memory_cleared) == ({"left": "no image"}, False, "the pose jumped")


def test_only_the_stamp_the_pose_and_the_lines_are_required_and_other_keys_are_ignored(tmp_path):
    element = {"id": 1, "label": "divider", "score": 1, "points": POINTS.tolist(), "colour": "white"}
    record = {"stamp_ns": 5, "frame_id": "base_link", "ego_pose": np.eye(4).tolist(), "elements": [element]}
    (tmp_path / "maps.jsonl").write_text(json.dumps(record | {"weather": "rain"}))
    (local_map,) = jsonl.read(tmp_path / "maps.jsonl")
    assert local_map.map_range == (60, 30) and local_map.has_pose
    assert local_map.elements[0].detected and local_map.elements[0].sigma.shape == (0, 2)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"divider"', '"lane"', "elements.0.label"),
        ("0.75", "NaN", "elements.0.score"),
        ("[1.2346,-2.0],", "", "elements.0.points"),
        ("[1.2346,", "[Infinity,", "elements.0.points.0.0"),
        ("[]}", "", "top level: Invalid JSON"),
    ],
)
def test_a_bad_line_is_named(tmp_path, old, new, message):
    line = jsonl.to_line(MAP)
    (tmp_path / "maps.jsonl").write_text(f"{line}\n{line.replace(old, new)}\n")
    with pytest.raises(InputError, match=f"line 2 of .*maps.jsonl: {message}"):
        list(jsonl.read(tmp_path / "maps.jsonl"))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*nothing\.jsonl"):
        list(jsonl.read(tmp_path / "nothing.jsonl"))
