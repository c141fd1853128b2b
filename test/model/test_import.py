import json
import logging
import os

import numpy as np
import pytest
import torch
from pyarrow import feather
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from mambamap_ros import InputError
from mambamap_ros.cli.app import app
from mambamap_ros.model.files.model_file import load_model, save_model
from mambamap_ros.model.files.streammapnet_import import import_checkpoint
from mambamap_ros.model.sightlines import find_sightlines
from mambamap_ros.sources.datasets.argoverse import AXLE_HEIGHT
from mambamap_ros.training.config_file import read_config
from mambamap_ros.training.first_weights import first_network

from support.parity_inputs import state_dict


def saved(folder, content, **options):
    torch.save(content, folder / "released.pth", **options)
    return folder / "released.pth"


def mambamap(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("variant", "description"),
    [
        ({}, "streaming, nuScenes (6 cameras), 60x30 m, images 480x800"),
        ({"map_range": (100, 50)}, "streaming, nuScenes (6 cameras), 100x50 m, images 480x800"),
        ({"streaming": False}, "single-frame, nuScenes (6 cameras), 60x30 m, images 480x800"),
        ({"cameras": 7}, "streaming, Argoverse 2 (7 cameras), 60x30 m, images 608x608"),
        ({"cameras": 7, "map_range": (100, 50)}, "streaming, Argoverse 2 (7 cameras), 100x50 m, images 640x640"),
    ],
)
def test_each_released_variant_is_recognised(tmp_path, variant, description):
    file = saved(tmp_path, {"meta": {}, "state_dict": state_dict(**variant)})
    assert description in mambamap("import-streammapnet", file, "--out", tmp_path / "model.safetensors")


@pytest.mark.parametrize("layout", ["optimizer", "bare", "module prefix", "before zip"])
def test_every_layout_of_the_file_gives_the_same_weights(tmp_path, layout):
    weights = state_dict()
    meta = {"epoch": 24, "config": "model = dict()", "CLASSES": None, "hook_msgs": {"best_score": np.float64(0.34)}}
    optimizer = {
        "state": {0: {"step": 9, "exp_avg": torch.ones(3)}},
        "param_groups": [{"lr": 1e-6, "betas": (0.9, 0.9)}],
    }
    content = {
        "bare": weights,
        "module prefix": {"meta": meta, "state_dict": {f"module.{name}": t for name, t in weights.items()}},
    }.get(layout, {"meta": meta, "state_dict": weights, "optimizer": optimizer})
    network = import_checkpoint(saved(tmp_path, content, _use_new_zipfile_serialization=layout != "before zip"))
    assert torch.equal(network.decoder.queries, weights["head.query_embedding.weight"])


def test_the_preset_is_the_architecture_of_the_released_streaming_model(tmp_path):
    small = [
        "backbone.resnet_width=16",
        "bev.grid=[12, 20]",
        "bev.channels=32",
        "decoder.width=64",
        "decoder.queries=24",
    ]
    preset = read_config("streammapnet", [f"model.{change}" for change in small])
    assert import_checkpoint(saved(tmp_path, state_dict())).config == preset.model


def test_real_argoverse_cameras_take_the_embeddings_in_the_originals_order(tmp_path, shared):
    table = next(shared.glob("data/av2/sensor/*/calibration/egovehicle_SE3_sensor.feather"))
    mounts = {row["sensor_name"]: row for row in feather.read_table(table).to_pylist()}
    order = ["front_center", "front_right", "front_left", "rear_right", "rear_left", "side_right", "side_left"]
    axes = Rotation.from_quat([[mounts[f"ring_{name}"][f"q{part}"] for part in "xyzw"] for name in order]).apply(
        [0, 0, 1]
    )
    config = import_checkpoint(saved(tmp_path, state_dict(cameras=7))).config
    sight = find_sightlines(np.zeros((7, 3, 4)), np.arctan2(axes[:, 1], axes[:, 0]), config)
    assert sight.embedding.tolist() == [list(range(7))]
    preset = read_config("paper-av2").model
    assert config.origin_height == preset.origin_height == AXLE_HEIGHT
    assert config.images.headings_deg == preset.images.headings_deg


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"head.input_proj.bias": None}, "missing: head.input_proj.bias"),
        ({"stream_fusion_neck.ln.bias": None}, "missing: stream_fusion_neck.ln.bias"),
        ({"head.roi_size": None}, "missing: head.roi_size"),
        ({"head.extra.weight": torch.ones(1)}, "unexpected: head.extra.weight"),
        ({"head.input_proj.bias": torch.ones(7)}, r"head.input_proj.bias is \[7\], not \[64\]"),
        ({"head.input_proj.bias": torch.full([64], torch.nan)}, "not finite: head.input_proj.bias"),
        ({"head.cls_branches.3.bias": torch.ones(3)}, "head.cls_branches.3.bias differs"),
    ],
)
def test_a_changed_tensor_is_refused_by_name(tmp_path, change, message):
    weights = {name: tensor for name, tensor in (state_dict() | change).items() if tensor is not None}
    with pytest.raises(InputError, match=message):
        import_checkpoint(saved(tmp_path, {"state_dict": weights}))


@pytest.mark.parametrize("kept", [0, 0.0001, 0.5, 0.9999])
@pytest.mark.parametrize("zipped", [True, False])
def test_a_truncated_file_is_refused(tmp_path, kept, zipped):
    file = saved(tmp_path, {"state_dict": state_dict()}, _use_new_zipfile_serialization=zipped)
    os.truncate(file, int(kept * file.stat().st_size))
    with pytest.raises(InputError, match="cut short"):
        import_checkpoint(file)


def test_other_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="another network's"):
        import_checkpoint(saved(tmp_path, {"state_dict": torch.nn.Linear(2, 2).state_dict()}))
    (tmp_path / "page.pth").write_text("<!DOCTYPE html><title>The file is too large to scan</title>")
    with pytest.raises(InputError, match="not a PyTorch checkpoint"):
        import_checkpoint(tmp_path / "page.pth")


def test_code_in_the_file_is_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match=r"would run .*mkdir"):
        import_checkpoint(saved(tmp_path, {"meta": MakesAFolder(), "state_dict": state_dict()}))
    assert not (tmp_path / "ran").exists()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    save_model(import_checkpoint(saved(folder, state_dict()), (96, 160)), folder / "model.safetensors")
    return folder / "model.safetensors"


def test_an_imported_model_works_in_run_and_eval(model, rendered, tmp_path):
    mambamap(
        "run",
        rendered,
        "--scene",
        "drive-7-0000",
        "--model",
        model,
        "--min-score",
        0,
        "--no-pictures",
        "--out",
        tmp_path,
    )
    maps = [json.loads(line) for line in (tmp_path / "maps.jsonl").read_text().splitlines()]
    assert len(maps) == 6 and 12 < len(maps[0]["elements"]) <= 24  # Less the doubles.
    assert any(element["frames_tracked"] > 1 for element in maps[-1]["elements"])
    classes = json.loads(mambamap("eval", rendered, "--model", model, "--no-tracking", "--json"))["classes"]
    assert sum(scores["predictions"] for scores in classes.values()) == 12 * 24


def test_mambamap_starts_from_an_imported_model_and_says_what_it_took(model, caplog):
    donor = load_model(model)
    parts = [f"model.{part}={getattr(donor.config, part).model_dump_json()}" for part in ("backbone", "bev", "decoder")]
    with caplog.at_level(logging.INFO, "mambamap_ros"):
        network = first_network(read_config("paper", [*parts, f"start_from={model}"]))

    ours, theirs = network.state_dict(), donor.state_dict()
    assert all(torch.equal(ours[name], theirs[name]) for name in ours if "fusion" not in name)
    assert network.bev_fusion.norm.weight.eq(1).all()
    took, new, unused = caplog.text.replace("Not used", "New").split("New:")
    assert all(part in took for part in ("image_encoder", "bev_encoder", "decoder")) and "fusion" not in took
    assert "bev_fusion" in new and "instance_fusion" in new and "propagation" in unused

    with pytest.raises(InputError, match="start_from"):
        first_network(read_config("small", [f"start_from={model}"]))
