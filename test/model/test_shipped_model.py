"""The default weights, on rendered roads that were in neither their training nor their validation."""

import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
import shapely
import torch
from typer.testing import CliRunner

from dev.agreement import MOST_METRES, as_on_a_gpu, compare, map_drives
from mambamap_ros import InputError, Label, Mapper
from mambamap_ros.cli.app import app
from mambamap_ros.evaluation.average_precision import Evaluator
from mambamap_ros.mapper.lanes.road_grid import road_grid
from mambamap_ros.model.files.model_file import find_model, load_model
from mambamap_ros.sources.datasets import open_dataset
from mambamap_ros.sources.datasets.scene import FirstFrames
from mambamap_ros.synth.dataset import write_drives
from mambamap_ros.training.config_file import read_config

from support.tensorrt_operators import ONLY_FOR_FLOATS, TENSORRT_OPERATORS


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    root = tmp_path_factory.mktemp("unseen")
    write_drives(root, drives=8, frames=8, seed=4, width=400)
    return open_dataset(root)


def score(scenes, change=lambda frame: frame, tracking=True):
    mapper, evaluator = Mapper.load(min_score=0, tracking=tracking), Evaluator((60, 30))
    for scene in scenes:
        mapper.reset()
        evaluator.start_scene()
        for index, frame in enumerate(scene.frames()):
            evaluator.add(mapper.step(change(frame)).elements, scene.ground_truth(index, (60, 30)))
    return evaluator.result().mean_ap


@pytest.fixture(scope="module")
def usual(scenes):
    return map_drives(Mapper.load(min_score=0), scenes)


def test_it_is_the_small_preset_and_fits_in_a_repository():
    assert Mapper.load().config == read_config("small").model
    assert Mapper.load("small-generated").map_range == (60, 30)
    assert find_model(None).stat().st_size < 25e6


def test_it_maps_unseen_roads_from_the_images(scenes, usual):
    rng = np.random.default_rng(0)

    def noise(frame):  # Blank images would be masked before they reach the network.
        images = [replace(image, data=rng.integers(256, size=(225, 400, 3), dtype=np.uint8)) for image in frame.images]
        return replace(frame, images=images)

    assert usual.mean_ap >= 50
    assert score(scenes[:2], noise) < 8


def test_it_keeps_most_of_its_score_without_a_camera(scenes, usual):
    assert score(scenes, lambda frame: replace(frame, images=frame.images[1:])) > 0.8 * usual.mean_ap


@pytest.fixture(scope="module")
def plain(scenes):
    return map_drives(Mapper.load(min_score=0, precision="plain"), scenes[:2])


def test_the_fast_float32_path_gives_the_plain_ones_maps(scenes, plain):
    agreement = compare(plain, map_drives(Mapper.load(min_score=0, precision="float32"), scenes[:2]))
    assert agreement.holds and agreement.median_metres < 1e-3


@pytest.mark.parametrize("path", ["bfloat16 on a CPU", "float16 as on a GPU"])
def test_lower_precisions_keep_confident_lines_in_place(scenes, plain, path):
    """On so few frames mAP is too coarse to compare. benchmarks/agreement.py does that."""
    if path == "bfloat16 on a CPU":
        mapper = Mapper.load(min_score=0, device="cpu", precision="bfloat16")
    else:
        mapper = as_on_a_gpu(load_model(find_model(None)), torch.float16)
    mapped = map_drives(mapper, [FirstFrames(scenes[0], 3)])
    assert 1e-5 < compare(plain._replace(frames=plain.frames[:3]), mapped).median_metres < MOST_METRES


def test_its_onnx_files_give_the_plain_maps_with_any_cameras(scenes, plain, tmp_path):
    CliRunner().invoke(app, ["export", "--out", str(tmp_path)], catch_exceptions=False)
    exported = Mapper.load(tmp_path, min_score=0)
    agreement = compare(plain, map_drives(exported, scenes[:2]))
    assert agreement.holds and agreement.median_metres < 1e-3
    for count in (1, 5):
        frame = replace(scenes[2].frame(0), images=scenes[2].frame(0).images[:count])
        exported.reset()
        maps = [mapper.step(frame) for mapper in (exported, Mapper.load(min_score=0, precision="plain"))]
        grids = [road_grid(replace(each, elements=[])) for each in maps]  # Tracing a doubtful line magnifies rounding.
        assert np.mean(grids[0] == grids[1]) > 0.999 and (grids[0] == 0).any()

    for path in tmp_path.glob("*.onnx"):
        model = onnx.load(path)
        onnx.checker.check_model(model)
        assert {node.op_type for node in model.graph.node} <= TENSORRT_OPERATORS
        types = {value.name: value.type.tensor_type.elem_type for value in model.graph.value_info}
        picky = [node for node in model.graph.node if node.op_type in ONLY_FOR_FLOATS]
        assert {types[node.output[0]] for node in picky} == {onnx.TensorProto.FLOAT}
        assert sys.prefix.encode() not in path.read_bytes()
    (tmp_path / "fuse.onnx").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"cannot open .*fuse\.onnx"):
        Mapper.load(tmp_path)


def test_the_memory_helps(scenes):
    def forgetful(frame):
        return replace(frame, ego_pose=None, images=[replace(image, ego_pose=None) for image in frame.images])

    assert score(scenes[:4], tracking=False) > score(scenes[:4], forgetful, tracking=False) + 3


def test_its_published_lines_have_valid_shapes(usual):
    elements = [element for frame in usual.frames for element in frame]
    assert all(shapely.LineString(element.points).is_simple for element in elements)
    crossings = [element for element in elements if element.label is Label.CROSSING]
    assert crossings and all(each.closed and shapely.Polygon(each.points).is_valid for each in crossings)
    assert np.mean([e.closed for e in elements if e.label is Label.DIVIDER and e.score > 0.3]) < 0.02
