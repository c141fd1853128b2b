"""BEV Mamba Fusion, equations 3 to 8."""

import torch
from torch import Tensor, nn

from mambamap_ros.model.config import ModelConfig
from mambamap_ros.model.fusion.gated_block import GatedBlock
from mambamap_ros.model.fusion.memory import Memory
from mambamap_ros.model.fusion.warp import Warp
from mambamap_ros.model.grid import cell_centres

_DIRECTIONS = {
    "single": ("right",),
    "horizontal": ("right", "left"),
    "vertical": ("down", "up"),
    "all": ("right", "left", "down", "up"),
}


def scan(layer: nn.Module, grid: Tensor, direction: str) -> Tensor:
    """Run a causal layer over [B, H, W, C] row by row (right), column by column (down), or the reverse."""
    if direction in ("down", "up"):
        return scan(layer, grid.transpose(1, 2), "right" if direction == "down" else "left").transpose(1, 2)
    sequence = grid.flatten(1, 2)
    scanned = layer(sequence) if direction == "right" else layer(sequence.flip(1)).flip(1)
    return scanned.unflatten(1, grid.shape[1:3])


class BevFusion(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        channels, fusion = config.bev.channels, config.fusion
        self.warp = Warp(cell_centres(config.bev.grid, config.map_range), config.map_range)
        size = fusion.bev_kernel
        self.conv = nn.Conv2d((fusion.memory_size + 1) * channels, channels, size, padding=size // 2)
        for parameter in self.conv.parameters():
            nn.init.zeros_(parameter)
        # Starts by passing the current frame through.
        self.conv.weight.data[:, -channels:, size // 2, size // 2] = torch.eye(channels)
        self.norm = nn.LayerNorm(channels)
        self.blocks = nn.ModuleDict({name: GatedBlock(channels, fusion) for name in _DIRECTIONS[fusion.bev_scan]})

    def forward(self, bev: Tensor, memory: Memory) -> Tensor:
        """[B, C, H, W] -> [B, C, H, W]"""
        past = self.warp(memory.state.bev.flatten(0, 1), memory.then_from_now.flatten(0, 1))
        frames = [*past.unflatten(0, memory.filled.shape).unbind(1), bev]
        stacked = torch.cat([frame.permute(0, 2, 3, 1) for frame in frames], dim=3).permute(0, 3, 1, 2)
        s = self.norm(self.conv(stacked).permute(0, 2, 3, 1).float())  # [B, H, W, C]
        outputs = []
        for direction, block in self.blocks.items():
            assert isinstance(block, GatedBlock)
            outputs.append(block.gate(s, scan(block.layer, block.narrow(s), direction)))
        return (sum(outputs[1:], outputs[0]) / len(outputs)).permute(0, 3, 1, 2)
