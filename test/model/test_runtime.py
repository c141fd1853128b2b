"""The faster ways to run a network, each against the plain one."""

import json
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map
from typer.testing import CliRunner

from mambamap_ros import InputError, Mapper, bench
from mambamap_ros.cli.app import app
from mambamap_ros.data.decoding import decode
from mambamap_ros.mapper.images.gpu_resizing import GpuResizer
from mambamap_ros.mapper.images.resizing import host_resizer
from mambamap_ros.model.backbone.image_encoder import build_backbone, timm_backbone
from mambamap_ros.model.runtime import Runtime, torch_runtime
from mambamap_ros.model.runtime.cpu_convs import PackedConv, WinogradConv
from mambamap_ros.model.runtime.cpu_sampling import RowSampler
from mambamap_ros.model.runtime.cuda_graph import Captured
from mambamap_ros.model.runtime.fft_free import ByProducts
from mambamap_ros.model.runtime.folding import fold
from mambamap_ros.model.runtime.stages import blank_inputs, run_stages, stages_of
from mambamap_ros.model.sampling import Sampler
from mambamap_ros.sources.datasets import open_dataset
from mambamap_ros.training.config_file import read_config

from support.tiny import CONFIG, TRACED, tiny_config, tiny_network

CPU = torch.device("cpu")
EXTRAS = ("model.backbone.standardise=true", "model.decoder.refinements=1", "model.decoder.uncertainty=true")
STREAMING = ("model.fusion.bev=recurrent", "model.fusion.instance=propagate", "model.backbone.strides=[8, 16]")
TIMM = ("model.backbone.name=resnet10t",)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def frames(rendered):
    return list(open_dataset(rendered)[0].frames())


def lines(runtime, frames):
    mapper = Mapper(runtime, min_score=0, tracking=False)
    return np.vstack([e.points for frame in frames for e in sorted(mapper.step(frame).elements, key=lambda e: e.id)])


@pytest.mark.parametrize("size", [(1, 1), (4, 8), (7, 10)])
@pytest.mark.parametrize("kind", [PackedConv, WinogradConv])
@torch.no_grad()
def test_cpu_convolutions_equal_torchs(kind, size):
    conv, features, shortcut = torch.nn.Conv2d(5, 3, 3, padding=1), torch.randn(2, 5, *size), torch.randn(2, 3, *size)
    fast = kind(conv)
    torch.testing.assert_close(fast(features), conv(features))
    expected = (conv(features) + shortcut).relu()
    torch.testing.assert_close(fast(features, True, shortcut), expected)
    torch.testing.assert_close(fast(features[:1]), conv(features[:1]))


def test_adding_rows_equals_grid_sample_inside_and_outside_the_map():
    values, at, weights = torch.randn(2, 6, 4, 5), 2 * torch.rand(2, 50, 3, 4, 2) - 0.5, torch.rand(2, 50, 3, 4)
    at[0, 0] = 1e12
    for maps in (values, values[:, :, :1]):
        torch.testing.assert_close(RowSampler().attend(maps, at, weights), Sampler().attend(maps, at, weights))
    assert RowSampler().attend(values, at * torch.nan, weights).isnan().all()


@pytest.mark.parametrize("length", [1, 2, 16, 45])
def test_convolution_without_fft_equals_numpys(length):
    kernel, u = torch.randn(3, length), torch.randn(2, 3, length)
    expected = [[np.convolve(a, b)[:length] for a, b in zip(kernel, sample, strict=True)] for sample in u]
    np.testing.assert_allclose(ByProducts(kernel)(u), expected, atol=2e-5)


@pytest.mark.parametrize("strides", [(8, 16), (4, 8, 16, 32)])
def test_our_mobilenet_equals_timms(strides):
    config, images = (
        read_config("small").model.backbone.model_copy(update={"strides": strides}),
        torch.randn(2, 3, 64, 64),
    )
    ours, theirs = build_backbone(config, for_surfaces=True)[0], timm_backbone(config, False)[0]
    assert type(ours) is not type(theirs)
    assert not ours.load_state_dict(theirs.state_dict(), strict=False).missing_keys
    shared = dict(ours.named_parameters())
    assert [*shared] == [name for name, _ in theirs.named_parameters() if name in shared]
    levels = ours(images)
    if 32 in strides:  # timm's last level has been through one more layer.
        levels[-1] = theirs.model.blocks[4](levels[-1])
    torch.testing.assert_close(levels, theirs(images))


@pytest.mark.parametrize("changes", [EXTRAS, STREAMING, TIMM], ids=["mambamap", "streammapnet", "timm"])
def test_the_fast_path_gives_the_plain_ones_lines(frames, changes):
    fast, plain = (lines(torch_runtime(tiny_network(*changes), way), frames) for way in ("float32", "plain"))
    np.testing.assert_allclose(fast, plain, atol=1e-3)


class OnlyOnTheDevice(TorchDispatchMode):
    """A CUDA graph can hold no copy from the host. Fake tensors themselves refuse a copy to it."""

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        tensors = [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, torch.Tensor) and leaf.ndim]
        assert "lift_fresh" not in str(operator) and all(tensor.is_cuda for tensor in tensors), operator
        return operator(*arguments, **(keywords or {}))


@pytest.mark.parametrize("changes", [EXTRAS, STREAMING, TRACED], ids=["mambamap", "streammapnet", "traced"])
@torch.no_grad()
def test_each_stage_is_one_static_graph_that_stays_on_its_device(changes):
    traced, faked = tiny_network(*changes), tiny_network(*changes)
    stages, fakes = stages_of(traced), stages_of(faked)
    fold(faked)
    tensors = run_stages([*stages.values()], blank_inputs(traced.config, CPU), traced.config)
    for stage in stages.values():
        inputs = {key: tensors[key] for key in stage.inputs}
        torch.testing.assert_close(torch.export.export(stage, (inputs,)).module()(inputs), stage(inputs))

    def elsewhere(tensor):
        return torch.empty(tensor.shape, dtype=tensor.dtype, device="cuda")

    with FakeTensorMode():
        for stage in fakes.values():
            weights = tree_map(elsewhere, dict(stage.named_parameters()) | dict(stage.named_buffers()))
            inputs = {key: elsewhere(tensors[key]) for key in stage.inputs}
            with OnlyOnTheDevice():
                outputs = torch.func.functional_call(stage, weights, (inputs,))
    assert outputs["points"].is_cuda


def test_captured_stages_map_as_plain_ones_and_capture_again_only_for_a_larger_rig(frames, monkeypatch):
    captures = []

    def capture(self):
        """As a CUDA graph does, it reads and writes the very tensors that it was captured with."""
        inputs, outputs = dict(self._inputs), self._stage(self._inputs)
        self._outputs = outputs
        captures.append(inputs)
        return SimpleNamespace(replay=lambda: [outputs[name].copy_(new) for name, new in self._stage(inputs).items()])

    monkeypatch.setattr(Captured, "_capture", capture)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    drive = [
        replace(frame, images=frame.images[:count]) for frame, count in zip(frames, (4, 6, 2, 6, 5, 6), strict=True)
    ]
    network = tiny_network(*EXTRAS)
    stages = [Captured(stage, stage.inputs, CPU) for stage in stages_of(network).values()]
    expected = lines(torch_runtime(tiny_network(*EXTRAS), "plain"), drive)
    np.testing.assert_allclose(lines(Runtime(network.config, CPU, "float32", stages, {}), drive), expected, atol=1e-3)
    assert [len(inputs["pixels"]) for inputs in captures if "pixels" in inputs] == [4, 6]
    assert len(captures) == 3


@pytest.mark.filterwarnings("ignore:decoding on the host", "ignore:The image decoding")
@pytest.mark.parametrize("order", ["bgr", "rgb"])
@pytest.mark.parametrize("spoil_the_batch", [False, True])
def test_the_gpus_way_of_fitting_images_equals_the_hosts(frames, order, spoil_the_batch):
    config = tiny_config("model.images.fit=stretch", f"model.images.channel_order={order}").model
    whole, raw, bent, fisheye, cut, wrong = frames[0].images
    images = [
        replace(cut, data=cut.data[:300]),
        whole,
        replace(wrong, camera=replace(wrong.camera, width=200)),
        replace(raw, data=decode(raw)),
        replace(fisheye, camera=replace(fisheye.camera, lens="fisheye", distortion=(0.1, 0, 0, 0))),
        replace(bent, camera=replace(bent.camera, distortion=(-0.2, 0.05, 0, 0))),
    ]
    if spoil_the_batch:
        images.append(replace(cut, data=cut.data[:180] + b"\xff\xd9"))
    expected = host_resizer(config)(images)
    assert [isinstance(each, str) for each in expected[:6]] == [True, False, True, False, False, False]
    for ours, hosts in zip(GpuResizer(config, CPU)(images), expected, strict=True):
        if isinstance(hosts, str):
            assert ours == hosts
        else:
            assert ours.image is hosts.image and ours.sample.shape == hosts.sample.shape
            assert (ours.pixels.float() - hosts.pixels).abs().mean() < 0.1


def test_float16_keeps_a_variance_that_it_cannot_hold():
    def features(dtype):
        network = tiny_network(*TIMM)
        norm = network.image_encoder.backbone.model.bn1
        norm.running_var.fill_(1e6)
        norm.weight.data *= 1e3
        fold(network, dtype)
        return network.image_encoder(torch.randn(1, 3, 32, 32))[0].detach()

    exact = features(torch.float32)
    assert (features(torch.float16) - exact).abs().mean() < 0.01 * exact.abs().mean()


def test_an_unknown_precision_is_refused():
    with pytest.raises(InputError, match="no precision 'half'; choose from auto, float32"):
        Mapper.load(precision="half")


def test_bench_reports_each_stage_of_a_changed_preset(frames, monkeypatch):
    monkeypatch.setattr(bench, "camera_frames", lambda: frames)
    command = ["bench", "--preset", str(CONFIG), "--set", "model.fusion.bev='off'", "--seconds", "0", "--device", "cpu"]
    report = json.loads(CliRunner().invoke(app, [*command, "--json"], catch_exceptions=False).stdout)
    assert {"images", "image encoder", "instance fusion", "tracking"} < report["stages_ms"].keys()
    assert "bev fusion" not in report["stages_ms"]
    assert report["frames"] == 3 and report["peak_gpu_memory_gb"] is None
    assert "A frame: median" in CliRunner().invoke(app, command, catch_exceptions=False).stdout
