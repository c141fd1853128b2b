import json
import signal
import subprocess
import sys
import time
from functools import partial

import cv2
import pytest
from rosbags.highlevel import AnyReader

from mambamap_ros.export.jsonl import read
from mambamap_ros.sources.bags.writer import write_bag
from mambamap_ros.sources.datasets import open_dataset
from mambamap_ros.sources.topics.stamps import stamp_of

from support import bag_cases as cases
from support.command_line import call


@pytest.fixture
def mambamap(capsys):
    def mambamap(*arguments):
        """The exit code, and the lines on standard error."""
        code, printed = call(capsys, *arguments)
        return code, printed.err.splitlines()

    return mambamap


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mambamap_ros.cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"torch", "numpy", "cv2", "pydantic", "rclpy"}
    assert all(name in done.stdout for name in ("run", "eval", "train", "convert", "synth", "replay", "doctor"))


def test_a_dataset_gives_a_line_and_a_picture_for_each_frame(mambamap, rendered, tmp_path):
    assert mambamap("run", rendered, "--out", tmp_path, "--min-score", 0) == (0, [])
    lines = [json.loads(line) for line in (tmp_path / "maps.jsonl").read_text().splitlines()]
    assert [line["stamp_ns"] for line in lines] == [f.stamp_ns for s in open_dataset(rendered) for f in s.frames()]
    assert [line["memory_frames"] > 0 for line in lines] == [False, *[True] * 5] * 2
    assert all(line["elements"] for line in lines)
    assert [cv2.imread(str(path)).std() > 10 for path in (tmp_path / "pictures").iterdir()] == [True] * 12


@pytest.mark.parametrize(("model", "notices"), [("small", 1), ("small-generated", 0)])
def test_a_non_commercial_model_is_said_to_be_once(capsys, tmp_path, model, notices):
    write_bag(cases.records(2), tmp_path / "bag")
    code, printed = call(capsys, "run", tmp_path / "bag", "--out", tmp_path / "out", "--model", model, "--no-pictures")
    assert code == 0 and (printed.out + printed.err).count("non-commercial") == notices


def test_the_bag_of_maps_keeps_to_the_recorders_clock(mambamap, tmp_path):
    late_ns = 3600 * 10**9
    write_bag([(topic, time_ns + late_ns, message) for topic, time_ns, message in cases.records(3)], tmp_path / "bag")
    assert mambamap("run", tmp_path / "bag", "--out", tmp_path, "--no-pictures", "--bag", "--min-score", 0) == (0, [])
    lines = [json.loads(line) for line in (tmp_path / "maps.jsonl").read_text().splitlines()]
    with AnyReader([tmp_path / "maps_bag"]) as bag:  # By the definitions in the bag, as a viewer reads it.
        topics = [each for each in bag.connections if each.topic.endswith(("/map", "/markers"))]
        stored = [(time_ns, bag.deserialize(data, topic.msgtype)) for topic, time_ns, data in bag.messages(topics)]
    for line, (time_ns, vector_map), (_, array) in zip(lines, stored[::2], stored[1::2], strict=True):
        assert stamp_of(vector_map) == line["stamp_ns"] and 0 <= time_ns - late_ns - line["stamp_ns"] < 10**8
        classes = ("crossing", "divider", "boundary")
        shown = {marker.id for marker in array.markers if marker.action == marker.ADD and marker.ns in classes}
        assert [each.id for each in vector_map.elements] == [each["id"] for each in line["elements"]]
        assert shown == {each["id"] for each in line["elements"]} != set()


def test_faults_cost_no_frame_and_are_told_once(mambamap, tmp_path):
    records = cases.with_corrupt_image(cases.records(4), "/back/image_rect_compressed", 1)
    for _, _, message in [record for record in records if record[0] == "/tf"][18:]:
        del message.transforms[0]
    write_bag(records, tmp_path / "bag")
    code, (camera, pose) = mambamap("run", tmp_path / "bag", "--out", tmp_path / "out", "--no-pictures")
    assert code == 0 and "camera back was left out of 1 of 4 frames: the image is corrupt" in camera
    assert "no pose, and so no memory, in 1 of 4 frames: TF has no transform from map to base_link" in pose
    assert [len(each.cameras) for each in read(tmp_path / "out" / "maps.jsonl")] == [6, 5, 6, 6]
    assert not (tmp_path / "out" / "pictures").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_every_finished_frame_readable(tmp_path, stop):
    write_bag(cases.records(60), tmp_path / "bag")
    maps, pictures = tmp_path / "out" / "maps.jsonl", tmp_path / "out" / "pictures"
    command = [sys.executable, "-m", "mambamap_ros.cli", "run", tmp_path / "bag", "--out", maps.parent]
    # A shell that starts the tests in the background has them ignore SIGINT.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, preexec_fn=listen) as process:
        while process.poll() is None and not (pictures / "map_000002.jpg").exists():
            time.sleep(0.01)
        process.send_signal(stop)
        output = process.communicate()[0].decode()

    stamps = [each.stamp_ns for each in read(maps)]
    assert 3 <= len(stamps) < 60 and stamps == [frame.stamp_ns for frame in cases.drive(len(stamps))]
    assert all(cv2.imread(str(pictures / f"map_{n:06}.jpg")).std() > 10 for n in range(len(stamps) - 1))
    if stop == signal.SIGINT:
        assert process.returncode == 130 and output.startswith("Interrupted. Mapped ")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["out"], "is not a bag"),
        (["broken.mcap"], "cannot read broken.mcap"),
        (["bag", "--image-topic", "/front/image"], "no image topic /front/image;"),
        (["bag", "--vehicle-frame", "car"], "nothing was mapped: TF has no frame 'car'"),
        (["bag", "--sync-window", "50"], "sync_window"),
        (["bag", "--rig", "absent.yaml"], "the rig absent.yaml does not exist"),
        (["bag", "--origin", "north"], "north"),
        (["bag", "--scene", "one"], "only be set for a dataset"),
        (["bag", "--model", "absent.safetensors"], "absent.safetensors"),
        (["bag", "--out", "broken.mcap"], "broken.mcap"),
    ],
)
def test_bad_input_gives_one_line_and_loses_nothing(mambamap, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    write_bag(cases.records(1), tmp_path / "bag")
    (tmp_path / "broken.mcap").write_text("something else")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "maps.jsonl").write_text("earlier")
    code, (message,) = mambamap("run", "--out", "out", *arguments)
    assert code == 1 and message.startswith("error: ") and cause in message
    assert (tmp_path / "out" / "maps.jsonl").read_text() == "earlier"


def test_convert_asks_which_scene(mambamap, rendered, tmp_path):
    code, (message,) = mambamap("convert", rendered, "--out", tmp_path / "bag")
    assert code == 1 and f"--scene {open_dataset(rendered)[0].name}" in message
