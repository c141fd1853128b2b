"""What a run's model may be used for, and what a run leaves when it cannot go on."""

import os
import signal
import threading

import pytest
import torch
from safetensors.torch import save_file

from mambamap_ros import InputError, Mapper
from mambamap_ros.model.files.model_file import save_model
from mambamap_ros.model.files.trained_rigs import TrainedRigs
from mambamap_ros.training.licences import licence_of_run
from mambamap_ros.training.train import train

from support.command_line import call
from support.disk import contents, files_limited_to
from support.invented_datasets import write_nuscenes
from support.tiny import CONFIG, tiny_config, tiny_network

NC = "CC-BY-NC-SA-4.0"


@pytest.fixture
def settings(rendered, tmp_path):
    return [f"data.root={rendered}", "data.first_frames=2", f"out={tmp_path / 'out'}", "checkpoint_steps=1"]


def test_a_model_inherits_its_starts_and_its_datas_licences_and_rigs_through_a_resume(settings, tmp_path):
    start = tiny_network()
    start.licence, start.rigs = NC, TrainedRigs(height_m=(0.5, 0.6), pitch_deg=(20, 25), view_deg=(70, 70))
    save_model(start, tmp_path / "start.safetensors")
    settings.append(f"start_from={tmp_path / 'start.safetensors'}")
    trained = Mapper.load(train(tiny_config(*settings)))
    assert trained.licence == NC
    assert (
        trained.runtime.rigs.height_m == pytest.approx((0.5, 1.6), abs=0.1) and trained.runtime.rigs.pitch_deg[1] == 25
    )
    (tmp_path / "start.safetensors").unlink()
    assert Mapper.load(train(tiny_config(*settings, "data.licence=CC-BY-4.0"))).licence == f"CC-BY-4.0 AND {NC}"


def test_nuscenes_brings_its_licence_unless_another_is_given(settings, tmp_path):
    write_nuscenes(tmp_path / "nuscenes")
    found = [
        licence_of_run(tiny_config(*settings, f"more_data=[{{root: {tmp_path / 'nuscenes'}{given}}}]"), None)
        for given in ("", ", licence: bought")
    ]
    assert found == [NC, "bought"] and licence_of_run(tiny_config(*settings), None) == ""


def test_an_import_that_was_stored_without_a_licence_is_non_commercial(tmp_path):
    network = tiny_network("model.images.own_poses=false", "model.fusion.instance='off'")
    metadata = {"mambamap_format": "1", "config": network.config.model_dump_json()}
    save_file(
        {name: each.clone() for name, each in network.state_dict().items()}, tmp_path / "old.safetensors", metadata
    )
    save_model(network, tmp_path / "new.safetensors")
    assert [Mapper.load(tmp_path / f"{name}.safetensors").licence for name in ("old", "new")] == [NC, ""]


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("size", [150, 50_000], ids=["curves", "checkpoint"])
def test_a_full_disk_is_one_line(settings, tmp_path, capsys, monkeypatch, size):
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    with files_limited_to(size):
        code, printed = call(capsys, "train", CONFIG, *(f"--set={each}" for each in settings))
    assert code == 1 and "Traceback" not in printed.err
    assert printed.err.splitlines()[-1].startswith(f"error: cannot write {tmp_path / 'out'}")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["tensorboard"]


def test_a_second_run_is_refused_and_sigterm_leaves_no_partial_file(settings, tmp_path, capsys, monkeypatch):
    def save(checkpoint, file):
        whole(checkpoint, file)
        if checkpoint["step"] == 2:
            monkeypatch.setattr(torch, "save", whole)
            with pytest.raises(InputError, match="another process is writing"):
                train(tiny_config(*settings))
            assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
            os.kill(os.getpid(), signal.SIGTERM)

    whole = torch.save
    monkeypatch.setattr(torch, "save", save)
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    assert call(capsys, "train", CONFIG, *(f"--set={each}" for each in settings))[0] == 130
    assert not [name for name in contents(tmp_path) if "partial" in name]
    assert torch.load(tmp_path / "out" / "checkpoint.pt")["step"] == 1
