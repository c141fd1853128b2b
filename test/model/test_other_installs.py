"""Machines whose torch is not the one that the other tests run on."""

import logging
import warnings

import pytest
import torch

from dev.agreement import Mapped, compare
from mambamap_ros import InputError, Mapper
from mambamap_ros.model.files.pickles import read_state_dict
from mambamap_ros.sources.datasets import open_dataset

from support import FIXTURES
from support.command_line import call

TINY = FIXTURES / "format-1" / "model.safetensors"


def without_kernels(monkeypatch):
    def ones(*size, device=None, **options):
        if str(device).startswith("cuda"):
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nFor debugging")
        return whole(*size, device=device, **options)

    whole = torch.ones
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


def with_an_old_driver(monkeypatch):
    message = "CUDA initialization: The NVIDIA driver on your system is too old (found version 11040)."
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(warnings.warn(message, stacklevel=1)))


@pytest.mark.parametrize(("spoil", "cause"), [(without_kernels, "no kernel image"), (with_an_old_driver, "too old")])
def test_auto_takes_the_cpu_when_the_gpu_cannot_be_used_and_says_why(monkeypatch, caplog, spoil, cause):
    monkeypatch.setattr(logging.getLogger("mambamap_ros"), "handlers", [caplog.handler])
    spoil(monkeypatch)
    assert Mapper.load(TINY).device.type == "cpu"
    (message,) = set(caplog.messages)
    assert message.startswith("using the CPU") and cause in message and "\n" not in message
    with pytest.raises(InputError, match=f"'cuda' is not available.*{cause}"):
        Mapper.load(TINY, "cuda")


class Lacking:
    def __getattr__(self, name):
        raise AttributeError(name)


class Changed:
    def __init__(self, operators):
        self._operators = operators

    def __getattr__(self, name):
        operator = getattr(self._operators, name)
        return (lambda *arguments: operator(*arguments) + 1) if name == "_convolution_pointwise" else operator


@pytest.mark.parametrize("operators", [Lacking(), Changed(torch.ops.mkldnn)], ids=["lacking", "changed"])
def test_a_torch_without_the_private_convolutions_gives_the_same_map(monkeypatch, rendered, operators):
    def mapped():
        return Mapped(0, [Mapper.load(None, "cpu", 0, False).step(open_dataset(rendered)[0].frame(0)).elements])

    expected = mapped()
    monkeypatch.setattr(torch.ops, "mkldnn", operators)
    assert compare(expected, mapped()).median_metres < 1e-3


def test_what_needs_a_newer_torch_says_so(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion("2.5.0a0+872d972e41.nv24.08"))
    torch.save({"weight": torch.ones(1)}, tmp_path / "other.pth")
    with pytest.raises(InputError, match=r"needs torch 2\.6"):
        read_state_dict(tmp_path / "other.pth")
    code, printed = call(capsys, "export", "--model", TINY, "--out", tmp_path / "onnx")
    assert code == 1 and "needs torch 2.7" in printed.err and not (tmp_path / "onnx").exists()
