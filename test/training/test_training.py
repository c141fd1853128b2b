import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from itertools import islice, pairwise

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mambamap_ros import InputError, Mapper
from mambamap_ros.sources.datasets import open_dataset
from mambamap_ros.training import optimiser, phase_run
from mambamap_ros.training.batches.sequences import picks
from mambamap_ros.training.first_weights import first_network
from mambamap_ros.training.learner import Learner
from mambamap_ros.training.train import train

from support.tiny import CONFIG, tiny_config

THREE_PHASES = (
    "phases=[{trains: bev, epochs: 0.5, batch_size: 2, dense_weight: 10, learning_rate: 1e-3},"
    " {trains: decoder, epochs: 1, batch_size: 2, learning_rate: 1e-3}, {epochs: 1, batch_size: 2, dense_weight: 1}]"
)


def config_for(rendered, out, *changes):
    return tiny_config(f"data.root={rendered}", f"out={out}", *changes)


def command_for(rendered, out, *changes):
    settings = [f"--set={change}" for change in (f"data.root={rendered}", f"out={out}", *changes)]
    return ["-m", "mambamap_ros.cli", "train", str(CONFIG), *settings]


def assert_same_weights(first, second):
    torch.testing.assert_close(*(load_file(out / "model.safetensors") for out in (first, second)), rtol=0, atol=0)


def curve(out, name):
    return [point.value for point in EventAccumulator(str(out / "tensorboard")).Reload().Scalars(name)]


def test_single_frames_come_first_and_then_scenes_cut_in_two():
    steps = list(islice(picks([5, 3, 4], slots=1, single_frame_steps=12, mirror=True, seed=[0]), 24))
    singles, sequences = [step[0] for step in steps[:12]], [step[0] for step in steps[12:]]
    every_frame = [(scene, frame) for scene, length in enumerate([5, 3, 4]) for frame in range(length)]
    assert sorted(pick[:2] for pick in singles) == sorted(pick[:2] for pick in sequences) == every_frame
    assert all(pick.first for pick in singles) and sequences[0].first
    assert max(Counter(pick.scene for pick in sequences if pick.first).values()) == 2
    for before, pick in pairwise(sequences):
        assert pick.first or (pick.scene, pick.frame, pick.mirrored) == (
            before.scene,
            before.frame + 1,
            before.mirrored,
        )


def test_the_rate_warms_up_and_then_follows_a_cosine():
    factors = [optimiser.rate_factor(step, 20_000, 500) for step in (0, 500, 10_000, 20_000)]
    assert factors == pytest.approx([1 / 3, 0.9985, 0.5015, 0.003], abs=1e-4)


def test_training_lowers_the_loss_and_leaves_curves_pictures_and_a_model(rendered, tmp_path):
    model = train(config_for(rendered, tmp_path, "phases.0.epochs=14", f"validation.root={rendered}"))
    losses = curve(tmp_path, "train/loss")
    assert losses[-1] < 0.7 * losses[0]
    assert len(curve(tmp_path, "validation/mAP")) == 1 and len(list(tmp_path.glob("validation/*.jpg"))) == 2
    assert len(Mapper.load(model, min_score=0, tracking=False).step(open_dataset(rendered)[0].frame(0)).elements) == 9


ABLATIONS = [
    "{bev: off}",
    "{instance: off}",
    "{bev: off, instance: off}",
    *(f"{{bev_scan: {scan}}}" for scan in ("single", "horizontal", "vertical")),
    *(f"{{instance_scan: {scan}}}" for scan in ("spatial", "temporal")),
    *(f"{{matching: {matching}}}" for matching in ("cosine", "chamfer")),
    *(f"{{layer: {layer}}}" for layer in ("dss", "s4", "mamba", "mamba2")),
    *(f"{{memory_size: {size}}}" for size in (1, 6)),
    "{bev: recurrent, instance: propagate, memory_size: 1}",
]


@pytest.mark.parametrize("fusion", ABLATIONS)
def test_each_ablation_trains_all_its_weights(rendered, tmp_path, fusion):
    config = config_for(rendered, tmp_path, f"model.fusion={fusion}", "weight_decay=0")
    torch.manual_seed(config.seed)
    before = dict(first_network(config).named_parameters())
    after = load_file(train(config))
    assert [name for name in before if torch.equal(before[name], after[name])] == []


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_starts_from_the_same_loss(rendered, tmp_path, precision):
    for name in ("float32", precision):
        train(config_for(rendered, tmp_path / name, f"precision={name}", "phases.0.epochs=0.3"))
    full, mixed = (curve(tmp_path / name, "train/loss")[0] for name in ("float32", precision))
    assert mixed == pytest.approx(full, rel=0.02) and mixed != full


def test_first_frames_shortens_each_scene(rendered, tmp_path):
    train(config_for(rendered, tmp_path, "data.first_frames=2"))
    checkpoint = torch.load(tmp_path / "checkpoint.pt")
    assert (checkpoint["frames"], checkpoint["step"]) == ([2, 2], 2)


def test_the_memory_grows_on_its_schedule(rendered, tmp_path, monkeypatch):
    lengths, forward = [], Learner.forward
    monkeypatch.setattr(Learner, "forward", lambda *a: lengths.append(a[3].memory_frames) or forward(*a))
    schedule = "phases.0={single_frame_share: 0, memory_ramp_share: 0.5}"
    train(config_for(rendered, tmp_path, schedule, "model.fusion.memory_size=4"))
    assert lengths == [1, 2, 3, 4, 4, 4]


def gradients(out):
    """Adam's running mean of the gradients of every step so far."""
    return [state["exp_avg"] for state in torch.load(out / "checkpoint.pt")["optimiser"]["state"].values()]


def assert_same_gradients(first, second):
    largest = max(gradient.abs().max() for gradient in gradients(second))
    for ours, theirs in zip(gradients(first), gradients(second), strict=True):
        assert (ours - theirs).abs().max() <= 1e-3 * theirs.abs().max() + 1e-6 * largest


# Three steps, so that the memory takes part, with a rate too small to let rounding grow.
COMPARABLE = (
    "model.dropout=0",
    "phases.0={batch_size: 4, single_frame_share: 0, learning_rate: 1e-9, backbone_learning_rate: 1e-9}",
)


def test_two_processes_give_the_gradients_of_one(rendered, tmp_path, monkeypatch):
    train(config_for(rendered, tmp_path / "one", *COMPARABLE, "phases.0.accumulation=2"))  # The same norm batches.
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    subprocess.run(
        [sys.executable, *torchrun, *command_for(rendered, tmp_path / "two", *COMPARABLE)], check=True, timeout=300
    )

    assert_same_gradients(tmp_path / "two", tmp_path / "one")
    assert len(torch.load(tmp_path / "two" / "checkpoint.pt")["streams"]) == 4


def test_accumulation_gives_the_gradients_of_the_whole_batch(rendered, tmp_path, monkeypatch):
    begin = Learner.begin
    # Batch statistics are of each part, so they are left out of the comparison.
    monkeypatch.setattr(Learner, "begin", lambda learner, phase: begin(learner, phase) or learner.eval())
    for parts in (1, 2):
        train(config_for(rendered, tmp_path / str(parts), *COMPARABLE, f"phases.0.accumulation={parts}"))
    assert_same_gradients(tmp_path / "2", tmp_path / "1")


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(rendered, tmp_path):
    changes = ("phases.0.epochs=6", "checkpoint_steps=8", "augmentation.mirror=true")
    train(config_for(rendered, tmp_path / "unbroken", *changes))
    checkpoint = tmp_path / "killed" / "checkpoint.pt"
    with subprocess.Popen([sys.executable, *command_for(rendered, checkpoint.parent, *changes)]) as process:
        while not checkpoint.exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL and torch.load(checkpoint)["step"] in (8, 16, 32)
    train(config_for(rendered, checkpoint.parent, *changes, "workers=1"))
    assert_same_weights(checkpoint.parent, tmp_path / "unbroken")


def test_a_run_of_several_phases_resumes_in_each_of_them(rendered, tmp_path, monkeypatch):
    changes = (THREE_PHASES, "checkpoint_steps=1", "augmentation.mirror=true")
    train(config_for(rendered, tmp_path / "unbroken", *changes))
    run = phase_run.PhaseRun.run

    def two_steps(*arguments):
        for taken, figures in enumerate(run(*arguments)):
            if taken == 2:
                raise KeyboardInterrupt
            yield figures

    monkeypatch.setattr(phase_run.PhaseRun, "run", two_steps)
    for phase in (0, 1, 1, 2, 2):
        with pytest.raises(KeyboardInterrupt):
            train(config_for(rendered, tmp_path / "broken", *changes))
        assert torch.load(tmp_path / "broken" / "checkpoint.pt")["phase"] == phase
    train(config_for(rendered, tmp_path / "broken", *changes))
    assert_same_weights(tmp_path / "broken", tmp_path / "unbroken")


def test_a_phase_that_has_not_begun_may_gain_losses(rendered, tmp_path):
    def run(*later_phases):
        train(config_for(rendered, tmp_path, f"phases=[{{epochs: 0.2, batch_size: 2}}, {', '.join(later_phases)}]"))
        return torch.load(tmp_path / "checkpoint.pt")

    assert run()["phase"] == 0
    assert run("{epochs: 0.2, batch_size: 2, road_weight: 1, chamfer_weight: 1}")["phase"] == 1


def test_a_loss_that_is_not_finite_never_overwrites_a_checkpoint(rendered, tmp_path, monkeypatch):
    forward, kept = Learner.forward, []

    def diverge(learner, *arguments):
        if (tmp_path / "model.safetensors").exists():
            kept.extend((tmp_path / name).read_bytes() for name in ("checkpoint.pt", "model.safetensors"))
            learner.network.decoder.queries.data.fill_(torch.inf)
        return forward(learner, *arguments)

    monkeypatch.setattr(Learner, "forward", diverge)
    with pytest.raises(InputError, match="not finite at step 2"):
        train(config_for(rendered, tmp_path, "checkpoint_steps=1"))
    assert kept == [(tmp_path / name).read_bytes() for name in ("checkpoint.pt", "model.safetensors")]


def test_another_runs_files_are_never_overwritten(rendered, tmp_path):
    train(config_for(rendered, tmp_path, "phases.0.epochs=0.1"))
    with pytest.raises(InputError, match=r'model\.fusion\.layer was "dss"'):
        train(config_for(rendered, tmp_path, "phases.0.epochs=0.1", "model.fusion.layer=s4"))
    (tmp_path / "checkpoint.pt").unlink()
    with pytest.raises(InputError, match="would be lost"):
        train(config_for(rendered, tmp_path))


@pytest.mark.parametrize("workers", [0, 1])
def test_an_image_that_will_not_decode_is_named(drive_copy, tmp_path, workers):
    (drive_copy / "CAM_BACK" / "0003.jpg").write_bytes(b"broken")
    with pytest.raises(InputError, match=r"^drive-7-0000, frame 3: camera CAM_BACK: the image is corrupt"):
        train(config_for(drive_copy, tmp_path / "run", f"workers={workers}", "phases.0.epochs=3"))
