import json
from dataclasses import replace

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from mambamap_ros.cli.commands.eval import evaluate
from mambamap_ros.data.decoding import decode
from mambamap_ros.data.local_map import Label, LocalMap
from mambamap_ros.errors import InputError
from mambamap_ros.evaluation.scenes import evaluate_mapper, evaluate_maps
from mambamap_ros.export import jsonl
from mambamap_ros.geometry.polylines import resample
from mambamap_ros.sources.datasets import open_dataset

from support.invented_datasets import cache_folder, write_nuscenes  # noqa: F401

RANGE = (60.0, 30.0)


@pytest.fixture
def root(tmp_path):
    return write_nuscenes(tmp_path / "nuscenes")


def true_maps(scenes):
    return [
        LocalMap(frame.stamp_ns, "base_link", "map", frame.ego_pose, RANGE, (), 0, scene.ground_truth(index, RANGE))
        for scene in scenes
        for index, frame in enumerate(scene.frames())
    ]


def boundaries_file(root):
    """Perfect boundaries, and nothing else."""
    maps = true_maps(open_dataset(root))
    maps = [replace(m, elements=[e for e in m.elements if e.label == Label.BOUNDARY]) for m in maps]
    path = root.parent / "maps.jsonl"
    path.write_text("".join(jsonl.to_line(local_map) + "\n" for local_map in reversed(maps)))
    return path


def command(*arguments):
    app = typer.Typer()
    app.command()(evaluate)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


class Oracle:
    """Answers with the ground truth, and notes how it was called."""

    map_range = RANGE

    def __init__(self, scenes):
        self.maps, self.calls = iter(true_maps(scenes)), []

    def reset(self):
        self.calls.append("reset")

    def step(self, frame):
        self.calls.append("step")
        for image in frame.images:
            decode(image)
        return next(self.maps)


def test_each_scene_starts_from_an_empty_memory(root):
    scenes = open_dataset(root)
    result = evaluate_mapper(oracle := Oracle(scenes), scenes)
    assert oracle.calls == ["reset", "step", "step", "step"] * 2
    assert (result.frames, result.class_ap[Label.BOUNDARY]) == (6, 100)


def test_an_image_that_will_not_decode_is_named(root):
    (root / "samples" / "CAM_BACK" / "scene-0003-1.jpg").write_bytes(b"not an image")
    scenes = open_dataset(root)
    with pytest.raises(InputError, match=r"scene-0003, frame 1 .*CAM_BACK"):
        evaluate_mapper(Oracle(scenes), scenes)


def test_frames_without_a_map_count_as_misses(root, caplog):
    scenes = open_dataset(root)
    assert evaluate_maps(true_maps(scenes[:1]), scenes).class_ap[Label.BOUNDARY] == 50
    assert "3 of the 6 frames have no map" in caplog.text


def test_maps_that_cannot_be_scored_are_refused(root):
    first, second = open_dataset(root)
    maps = true_maps([first])
    for unusable, message in [
        (maps, "no map has the stamp"),
        ([], "no maps"),
        ([maps[0], replace(maps[1], map_range=(100.0, 50.0))], "ranges"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate_maps(unusable, [second])


def test_rendered_drives_are_told_apart_whatever_their_stamps(rendered):
    scenes = open_dataset(rendered)
    assert evaluate_maps(true_maps(scenes)[::-1], scenes[1:]).class_ap[Label.BOUNDARY] == 100


def test_json_is_all_that_is_printed(root):
    report = json.loads(command(root, "--maps", boundaries_file(root), "--split", "val", "--json"))
    assert report["mAP"] == pytest.approx(100 / 3)
    assert (report["scenes"], report["frames"]) == (["scene-0003"], 3)
    assert report["classes"]["boundary"]["AP_by_threshold"] == {"0.5": 100, "1.0": 100, "1.5": 100}
    assert report["classes"]["divider"]["AP"] == 0


def test_the_table_has_each_class_and_threshold(root):
    rows = {
        row[0]: row[1:] for row in map(str.split, command(root, "--maps", boundaries_file(root)).splitlines()) if row
    }
    assert (rows["boundary"][2:], rows["crossing"][2:], rows["mAP"]) == (["100.0"] * 5, ["0.0"] * 5, ["33.3"])
    assert (rows["C-mAP"], rows["id"][:3]) == (["33.3"], ["switches", "0", "in"])
    assert float(rows["jitter"][0]) < 0.02


def test_a_submission_is_keyed_by_token_with_the_fields_class_numbers(root, tmp_path):
    path = tmp_path / "out" / "submission.json"
    command(root, "--maps", boundaries_file(root), "--scene", "scene-0001", "--submission", path)
    results = json.loads(path.read_text())["results"]
    assert list(results) == ["scene-0001-0", "scene-0001-1", "scene-0001-2"]
    truth = [e for e in open_dataset(root)[0].ground_truth(1, RANGE) if e.label == Label.BOUNDARY]
    assert results["scene-0001-1"] == {
        "vectors": [element.points.round(4).tolist() for element in truth],
        "scores": [1.0] * len(truth),
        "labels": [2] * len(truth),
    }


def test_a_failed_run_keeps_the_earlier_submission(root, tmp_path):
    path = tmp_path / "submission.json"
    path.write_text("earlier")
    with pytest.raises(InputError, match="nothing"):
        command(root, "--maps", tmp_path / "nothing.jsonl", "--submission", path)
    assert path.read_text() == "earlier"


def test_the_shipped_model_is_scored_on_all_its_predictions_without_tracking(rendered, tmp_path):
    name = open_dataset(rendered)[0].name
    report = json.loads(
        command(rendered, "--scene", name, "--no-tracking", "--json", "--submission", tmp_path / "s.json")
    )
    results = json.loads((tmp_path / "s.json").read_text())["results"]
    assert report["frames"] == len(results) == 6
    assert all(min(frame["scores"]) < 0.05 for frame in results.values())


def test_tracking_is_on_unless_it_is_turned_off(rendered):
    arguments = (rendered, "--scene", open_dataset(rendered)[0].name, "--json")
    tracked, untracked = (json.loads(command(*arguments, *more)) for more in ([], ["--no-tracking"]))
    assert tracked["jitter_m"] < untracked["jitter_m"]
    with pytest.raises(InputError, match="--no-tracking, --no-calibration and --precision are for a model"):
        command(rendered, "--maps", "maps.jsonl", "--no-tracking")


def test_saved_maps_are_scored_on_their_ids_and_sigmas(root, tmp_path):
    """The second scene gives its lines new ids in each frame."""
    lines = []
    for index, local_map in enumerate(true_maps(open_dataset(root))):
        elements = [replace(e, points=resample(e.points, 20)) for e in local_map.elements if e.label == Label.BOUNDARY]
        elements = [replace(e, id=e.id + 100 * max(index, 2), sigma=np.full((20, 2), 0.01)) for e in elements]
        lines.append(jsonl.to_line(replace(local_map, elements=elements)))
    (tmp_path / "maps.jsonl").write_text("\n".join(lines))
    report = json.loads(command(root, "--maps", tmp_path / "maps.jsonl", "--json"))
    assert report["classes"]["boundary"]["C-AP"] == pytest.approx(100 * 4 / 6)
    assert report["C-mAP"] == pytest.approx(100 * 4 / 6 / 3)
    assert (report["id_switches"] / report["repeated_matches"], report["coverage_90"]) == (0.5, 100)
    assert "90% intervals" in command(root, "--maps", tmp_path / "maps.jsonl")
