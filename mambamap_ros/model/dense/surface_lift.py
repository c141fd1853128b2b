"""A BEV encoder that lays what each pixel shows on the ground."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mambamap_ros.data.surfaces import Surface
from mambamap_ros.model.backbone.layers import ConvNorm
from mambamap_ros.model.config import ModelConfig
from mambamap_ros.model.sampling import Sampler
from mambamap_ros.model.sightlines import QUARTERS, Sightlines


class SurfaceLift(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        channels = config.bev.channels
        self.sampler = Sampler()
        self.cells = nn.Parameter(torch.zeros(*config.bev.grid, channels))
        self.first = ConvNorm(len(QUARTERS) * len(Surface), channels, 3, relu=False)
        self.second = ConvNorm(channels, channels, 3, relu=False)

    def forward(self, levels: list[Tensor], sight: Sightlines) -> Tensor:
        """Logits [B N, surfaces, h, w] -> [B, C, H, W]"""
        laid = self.lay(levels[0], sight).permute(0, 3, 1, 2)
        return self.second((self.first(laid) + self.cells.permute(2, 0, 1)).relu_())

    def lay(self, logits: Tensor, sight: Sightlines) -> Tensor:
        """[B, H, W, 4 surfaces]: their probabilities in each quarter of each cell, or zeros where no camera looks."""
        (batch, cameras), height = sight.embedding.shape, logits.shape[2]
        surfaces = logits.float().contiguous().softmax(1)
        # One tall map holds all cameras. A row of zeros under each, and the clamp, keep them apart.
        tall = F.pad(_averaged_nearby(surfaces), (0, 0, 0, 1)).unflatten(0, (batch, cameras)).transpose(1, 2)
        x, y = sight.anchors.unbind(-1)
        y = ((y * height).clamp(-0.5, height + 0.5) + sight.camera[..., None] * (height + 1)) / (cameras * (height + 1))
        read = self.sampler(tall.flatten(2, 3), torch.stack([x, y], dim=-1))  # [B, surfaces, M, 4]
        read = read.permute(0, 2, 3, 1).flatten(2) * sight.share[..., None]
        cells = read.new_zeros(batch, self.cells.shape[0] * self.cells.shape[1], read.shape[-1])
        cells = cells.scatter_add(1, sight.cell[..., None].expand_as(read), read).unflatten(2, (len(QUARTERS), -1))
        # Along an image's edge, a quarter gets less than its cell's share.
        return (cells / cells.sum(-1, keepdim=True).detach().clamp(min=0.25)).view(batch, *self.cells.shape[:2], -1)


def _averaged_nearby(surfaces: Tensor) -> Tensor:
    """In the lower rows a quarter of a cell spans several pixels, and a line of paint must not slip between two."""
    far, near = surfaces.split([surfaces.shape[2] // 2, surfaces.shape[2] - surfaces.shape[2] // 2], dim=2)
    wide = F.pad(near, (1, 1, 0, 0), mode="replicate")
    return torch.cat([far, (wide[..., :-2] + near + wide[..., 2:]) / 3], dim=2)
