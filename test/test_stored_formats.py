"""Files written by released versions. They must open for ever, so never write these fixtures again: add new ones."""

import shutil

import numpy as np
import pytest
import torch

from mambamap_ros import InputError, Mapper
from mambamap_ros.training.config_file import read_config
from mambamap_ros.training.train import train

from support import FIXTURES
from support.parity_inputs import fixture_frame
from support.tiny import TRACED, tiny_config

FORMAT_1 = FIXTURES / "format-1"


def third_map(model):
    mapper, rig = (
        Mapper.load(model, min_score=0, tracking=False, precision="float32"),
        np.load(FIXTURES / "parity_small.npz"),
    )
    maps = [mapper.step(fixture_frame(rig, "stream/", number, (96, 160))) for number in range(3)]
    return np.array([element.points for element in maps[-1].elements])


@pytest.mark.parametrize("name", ["model.safetensors", "onnx"])
def test_a_format_1_model_gives_the_map_that_it_gave(name):
    np.testing.assert_allclose(third_map(FORMAT_1 / name), np.load(FORMAT_1 / "map.npy"), atol=2e-3)


def test_a_format_1_checkpoint_resumes(rendered, tmp_path):
    shutil.copy(FORMAT_1 / "checkpoint.pt", tmp_path)
    assert torch.load(tmp_path / "checkpoint.pt")["step"] == 4
    train(tiny_config(f"data.root={rendered}", f"out={tmp_path}"))
    resumed = torch.load(tmp_path / "checkpoint.pt")
    assert resumed["step"] == resumed["optimiser"]["state"][0]["step"] == 6


def test_a_checkpoint_whose_preset_has_changed_resumes_with_its_own_settings(rendered, tmp_path):
    checkpoint = shutil.copy(FORMAT_1 / "checkpoint.pt", tmp_path)
    with pytest.raises(InputError, match=f"mambamap train {checkpoint}"):
        train(tiny_config(*TRACED, f"data.root={rendered}", f"out={tmp_path}"))
    train(read_config(checkpoint, [f"data.root={rendered}"]))
    assert torch.load(checkpoint)["step"] == 6
