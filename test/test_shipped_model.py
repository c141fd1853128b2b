"""The default weights, on rendered roads that were in neither their training nor their validation."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from mambamap_ros import Label, Mapper
from mambamap_ros.evaluation.average_precision import Evaluator
from mambamap_ros.model.files import find_model
from mambamap_ros.model.image_encoder import ImageEncoder
from mambamap_ros.sources.datasets import open_dataset
from mambamap_ros.synth.dataset import write_drives
from mambamap_ros.training.config_file import read_config


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    root = tmp_path_factory.mktemp("unseen")
    write_drives(root, drives=8, frames=8, seed=4, width=400)
    return open_dataset(root)


def score(scenes, change=lambda images: images):
    mapper, evaluator = Mapper.load(min_score=0), Evaluator((60, 30))
    for scene in scenes:
        mapper.reset()
        evaluator.start_scene()
        for index, frame in enumerate(scene.frames()):
            local_map = mapper.step(replace(frame, images=change(frame.images)))
            evaluator.add(local_map.elements, scene.ground_truth(index, (60, 30)))
    return evaluator.result().mean_ap


@pytest.fixture(scope="module")
def usual(scenes):
    return score(scenes)


def fifth_map(scene, meddle):
    mapper = Mapper.load(min_score=0, tracking=False)
    for index in range(4):
        mapper.step(scene.frame(index))
    with torch.inference_mode():
        meddle(mapper)
    return np.array([element.points for element in mapper.step(scene.frame(4)).elements])


def test_it_is_the_small_preset_and_fits_in_a_repository():
    assert Mapper.load().config == read_config("small").model
    assert Mapper.load("small-generated").map_range == (60, 30)
    assert find_model(None).stat().st_size < 25e6


def test_it_maps_unseen_roads_from_the_images(scenes, usual):
    rng = np.random.default_rng(0)

    def noise(images):  # Blank images would be masked before they reach the network.
        return [replace(image, data=rng.integers(256, size=(225, 400, 3), dtype=np.uint8)) for image in images]

    assert usual >= 30
    assert score(scenes[:3], noise) < 8


def test_it_keeps_most_of_its_score_without_a_camera(scenes, usual):
    assert score(scenes, lambda images: images[1:]) > 0.8 * usual


def test_the_streamlined_image_encoder_scores_as_the_plain_one(scenes, usual, monkeypatch):
    monkeypatch.setattr(ImageEncoder, "streamline", lambda encoder: None)
    assert usual == pytest.approx(score(scenes), abs=1)


def test_clearing_the_memory_changes_the_map_and_shuffling_its_queries_does_not(scenes):
    def shuffle(mapper):
        for entry in mapper.bank.entries:
            entry.state.queries.copy_(entry.state.queries[torch.randperm(len(entry.state.queries))])

    def blank_queries(mapper):
        for entry in mapper.bank.entries:
            entry.state.queries.zero_()

    torch.manual_seed(0)
    usual = fifth_map(scenes[0], lambda mapper: None)
    assert abs(fifth_map(scenes[0], Mapper.reset) - usual).max() > 0.5
    assert abs(fifth_map(scenes[0], blank_queries) - usual).max() > 0.01  # So the shuffle is a real test.
    np.testing.assert_allclose(fifth_map(scenes[0], shuffle), usual, atol=1e-4)


def test_crossings_come_out_closed_and_dividers_open(scenes):
    mapper = Mapper.load(min_score=0.5)
    elements = [element for scene in scenes for frame in scene.frames() for element in mapper.step(frame).elements]
    closed = {label: np.mean([e.closed for e in elements if e.label is label]) for label in Label}
    assert closed[Label.CROSSING] > 0.9 and closed[Label.DIVIDER] < 0.02
