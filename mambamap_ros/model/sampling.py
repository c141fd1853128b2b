"""Bilinear reads of feature maps, and the deformable attention built on them."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def reads_by_rows(maps: Tensor) -> bool:
    """On a CPU, adding whole rows of channels is several times faster than `grid_sample`.

    ONNX has no such operator, so it is used only in inference mode, which exporting and training are never in.
    """
    eager_inference = not torch.compiler.is_compiling() and torch.is_inference_mode_enabled()
    return eager_inference and maps.device.type == "cpu" and min(maps.shape[2:]) > 1


def sample(maps: Tensor, at: Tensor) -> Tensor:
    """Read [B, C, h, w] at [B, m, n, 2], from (0, 0) at the top left corner to (1, 1). Zero outside."""
    if reads_by_rows(maps):
        return attend(maps, at.flatten(1, 2)[:, :, None, None], at.new_ones(1, 1, 1, 1)).mT.unflatten(2, at.shape[1:3])
    return F.grid_sample(maps.float(), 2 * at.float() - 1, align_corners=False)


def attend(values: Tensor, at: Tensor, weights: Tensor) -> Tensor:
    """Weighted sums of samples, each head from its own block of channels.

    values [B, C, h, w], at [B, Q, heads, S, 2], weights [B, Q, heads, S] -> [B, Q, C]
    """
    batch, queries, heads = at.shape[:3]
    if reads_by_rows(values):
        return add_rows(values, at[..., 0] * values.shape[3] - 0.5, at[..., 1] * values.shape[2] - 0.5, weights)
    maps = values.float().unflatten(1, (heads, -1)).flatten(0, 1)  # [B heads, C / heads, h, w]
    samples = sample(maps, at.permute(0, 2, 3, 1, 4).flatten(0, 1))  # [B heads, C / heads, S, Q]
    sums = (samples * weights.permute(0, 2, 3, 1).flatten(0, 1)[:, None]).sum(2)
    return sums.reshape(batch, -1, queries).transpose(1, 2)


def add_rows(values: Tensor, x: Tensor, y: Tensor, weights: Tensor) -> Tensor:
    """`attend`, as a bag of four pixels for each sample. x and y are in pixels, from the first pixel's centre."""
    (batch, channels, height, width), heads = values.shape, x.shape[2]

    def neighbours(position: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
        first = position.int().clamp_(0, size - 2)
        beyond = position - first
        return first, (1 - beyond.abs()).relu_(), (1 - (beyond - 1).abs()).relu_()

    (column, left, right), (row, upper, lower) = neighbours(x, width), neighbours(y, height)
    starts = torch.arange(batch).view(-1, 1, 1, 1) * (height * width * heads) + torch.arange(heads)[:, None]
    corner = (row * width + column) * heads + starts.int()
    rows = torch.cat([corner + step * heads for step in (0, 1, width, width + 1)], dim=-1)
    upper, lower = upper * weights, lower * weights
    shares = torch.cat([upper * left, upper * right, lower * left, lower * right], dim=-1)
    table = values.permute(0, 2, 3, 1).reshape(-1, channels // heads).contiguous()
    sums = F.embedding_bag(rows.flatten(0, 2), table, per_sample_weights=shares.flatten(0, 2).to(table), mode="sum")
    return sums.view(batch, -1, channels)


def in_map_units(offsets: Tensor, height: int, width: int) -> Tensor:
    """(dx, dy) in cells to fractions of the map."""
    return torch.stack([offsets[..., 0] / width, offsets[..., 1] / height], dim=-1)


def xavier_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class SamplePattern(nn.Module):
    """Where each head of a query looks, and with what weight. `groups` are pyramid levels or time slots."""

    def __init__(self, width: int, heads: int, groups: int, samples: int) -> None:
        super().__init__()
        self.shape = (heads, groups, samples)
        self.offsets = nn.Linear(width, heads * groups * samples * 2)
        self.weights = nn.Linear(width, heads * groups * samples)
        for parameter in (self.offsets.weight, self.weights.weight, self.weights.bias):
            nn.init.zeros_(parameter)
        # Each head starts on a ray of its own.
        angles = torch.arange(heads) * (2 * math.pi / heads)
        rays = torch.stack([angles.cos(), angles.sin()], dim=-1)
        rays = rays / rays.abs().amax(-1, keepdim=True)
        start = rays[:, None, None] * torch.arange(1, samples + 1)[:, None]
        self.offsets.bias.data.copy_(start.expand(*self.shape, 2).flatten())

    def forward(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        """Offsets in cells [..., heads, groups, samples, 2], and logits [..., heads, groups, samples]."""
        offsets = self.offsets(queries).float().unflatten(-1, (*self.shape, 2))
        return offsets, self.weights(queries).float().unflatten(-1, self.shape)


class FeedForward(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.expand = xavier_linear(width, 2 * width)
        self.project = xavier_linear(2 * width, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.dropout(self.project(self.dropout(F.relu(self.expand(tokens)))))
