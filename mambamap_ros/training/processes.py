"""The processes of one training run: several under `torchrun`, otherwise one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, nn
from torch import distributed as dist

from mambamap_ros.model.runtime import choose_device


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def total(self, values: Tensor) -> Tensor:
        if self.count > 1:
            values = values.to(self.device, copy=True)
            dist.all_reduce(values)
        return values

    def gather(self, items: list[Any]) -> list[Any]:
        """Every process's items, in rank order, at the leader."""
        if self.count == 1:
            return items
        gathered: list[Any] = [[] for _ in range(self.count)]
        dist.gather_object(items, gathered if self.leads else None)
        return [item for part in gathered for item in part]


@contextmanager
def join_processes(device_name: str) -> Iterator[Processes]:
    device = choose_device(device_name)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes(device)
        return
    if device.type == "cuda":
        device = choose_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(device)
    # The others wait while the leader validates.
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=3))
    yield Processes(device, dist.get_rank(), dist.get_world_size())
    # Not after an error, when it could wait for the others and keep the message back. torchrun stops them.
    dist.destroy_process_group()


class _SumOverProcesses(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        values = values.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(values)
        return values

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return _SumOverProcesses.forward(ctx, gradients[0])


def share_batch_statistics(network: nn.Module) -> None:
    """Makes batch normalisation use the batch of all processes.

    torch's SyncBatchNorm does that only on GPUs, and would drop the activation that timm puts inside its norms. So
    each norm runs on its stored statistics, and its input is first mapped so that the result is the batch's.
    """

    def before(norm: Any, inputs: tuple[Tensor]) -> tuple[Tensor] | None:
        norm.shares_statistics = norm.training
        if not norm.training:
            return None
        x = inputs[0].to(norm.running_mean.dtype)
        count = x.new_full(x.shape[1:2], x.numel() / x.shape[1])
        count, total = _SumOverProcesses.apply(torch.stack([count, x.sum((0, 2, 3))]))
        mean = total / count
        centred = x - mean[:, None, None]
        variance = _SumOverProcesses.apply(centred.square().sum((0, 2, 3))) / count
        with torch.no_grad():
            norm.running_mean.lerp_(mean, norm.momentum)
            norm.running_var.lerp_(variance * count / (count - 1), norm.momentum)
            norm.num_batches_tracked += 1
        norm.training = False
        gain = ((norm.running_var + norm.eps) / (variance + norm.eps)).sqrt()
        return (centred * gain[:, None, None] + norm.running_mean[:, None, None],)

    def after(norm: Any, *_: object) -> None:
        norm.training = norm.shares_statistics

    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.register_forward_pre_hook(before)
            module.register_forward_hook(after)
