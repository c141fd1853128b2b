"""A Laplace scale for each coordinate of each point. Not in the paper."""

import torch
from torch import Tensor, nn

from mambamap_ros.model.config import DecoderConfig
from mambamap_ros.model.decoder import Prediction

_LEAST_M = 0.02


class Uncertainty(nn.Module):
    """It only reads the answer, so its loss cannot pull on the lines."""

    def __init__(self, config: DecoderConfig, classes: int) -> None:
        super().__init__()
        hidden, coordinates = 2 * config.width, 2 * config.points
        self.layers = nn.Sequential(
            *(nn.Linear(config.width + coordinates + classes, hidden), nn.ReLU()),
            *(nn.Linear(hidden, hidden), nn.ReLU()),
            nn.Linear(hidden, coordinates),
        )

    def forward(self, queries: Tensor, prediction: Prediction) -> Tensor:
        """[B, Q, P, 2] metres."""
        seen = torch.cat([queries.float(), 4 * prediction.points.flatten(2) - 2, prediction.logits.sigmoid()], dim=-1)
        return self.layers(seen.detach()).float().clamp(max=5).exp().view_as(prediction.points) + _LEAST_M
