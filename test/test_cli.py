import json
import subprocess
import sys

import bag_cases as cases
import cv2
import pytest

from mambamap_ros.cli.app import main
from mambamap_ros.export.jsonl import read
from mambamap_ros.sources.bag_writer import write_bag
from mambamap_ros.sources.datasets import open_dataset


@pytest.fixture
def mambamap(monkeypatch, capsys):
    def mambamap(*arguments):
        """The exit code, and the lines on standard error."""
        monkeypatch.setattr(sys, "argv", ["mambamap", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capsys.readouterr().err.splitlines()

    return mambamap


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mambamap_ros.cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"torch", "numpy", "cv2", "pydantic", "rclpy"}
    assert all(name in done.stdout for name in ("run", "eval", "train", "convert", "synth", "replay"))


def test_a_dataset_gives_a_line_and_a_picture_for_each_frame(mambamap, rendered, tmp_path):
    assert mambamap("run", rendered, "--out", tmp_path, "--min-score", 0) == (0, [])
    lines = [json.loads(line) for line in (tmp_path / "maps.jsonl").read_text().splitlines()]
    assert [line["stamp_ns"] for line in lines] == [f.stamp_ns for s in open_dataset(rendered) for f in s.frames()]
    assert [line["memory_frames"] > 0 for line in lines] == [False, *[True] * 5] * 2
    assert all(line["elements"] for line in lines)
    assert [cv2.imread(str(path)).std() > 10 for path in (tmp_path / "pictures").iterdir()] == [True] * 12


def test_a_corrupt_image_costs_one_frame_and_one_line(mambamap, tmp_path):
    write_bag(cases.with_corrupt_image(cases.records(3), "/back/image_rect_compressed", 1), tmp_path / "bag")
    code, (message,) = mambamap("run", tmp_path / "bag", "--out", tmp_path / "out", "--no-pictures")
    assert code == 0 and "skipped 1 of 3 frames: camera back: the image is corrupt" in message
    assert [each.stamp_ns for each in read(tmp_path / "out" / "maps.jsonl")] == [
        f.stamp_ns for f in cases.drive(3)[::2]
    ]
    assert not (tmp_path / "out" / "pictures").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["out"], "is not a bag"),
        (["broken.mcap"], "cannot read broken.mcap"),
        (["bag", "--image-topic", "/front/image"], "no image topic /front/image;"),
        (["bag", "--vehicle-frame", "car"], "nothing was mapped: TF has no frame 'car'"),
        (["bag", "--sync-window", "50"], "sync_window"),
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
