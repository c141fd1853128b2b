"""MambaMap, as in the paper's figure 2."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from mambamap_ros.model.backbone.image_encoder import ImageEncoder, SurfaceEncoder
from mambamap_ros.model.bev_encoder import BevEncoder
from mambamap_ros.model.config import ModelConfig
from mambamap_ros.model.decoder import Decoder, Prediction
from mambamap_ros.model.dense.dense_head import DenseHead
from mambamap_ros.model.dense.seeded_decoder import SeededDecoder
from mambamap_ros.model.dense.seeds import seed_costs, trace_seeds
from mambamap_ros.model.dense.surface_lift import SurfaceLift
from mambamap_ros.model.files.trained_rigs import TrainedRigs
from mambamap_ros.model.fusion.bev_fusion import BevFusion
from mambamap_ros.model.fusion.instance_fusion import InstanceFusion, match
from mambamap_ros.model.fusion.memory import Memory, State
from mambamap_ros.model.fusion.streammapnet import Carried, QueryPropagation, RecurrentBevFusion
from mambamap_ros.model.refinement import Refinement
from mambamap_ros.model.sightlines import Sightlines
from mambamap_ros.model.uncertainty import Uncertainty

_BEV_FUSIONS = {"mamba": BevFusion, "recurrent": RecurrentBevFusion}


class Draft(NamedTuple):
    """A frame as far as the network gets before it needs the host. What a model does not have is None."""

    bev: Any
    queries: Any = None
    predictions: tuple[Prediction, ...] = ()
    carried: Carried | None = None
    costs: Any = None
    """Of matching the queries to the remembered ones."""
    features: Any = None
    dense: Any = None
    """With `features`, the dense head's output, in which the host traces seeds."""


class Choices(NamedTuple):
    """What the host makes of a draft."""

    order: Any = None
    seeds: Any = None
    seed_kinds: Any = None


class Output(NamedTuple):
    state: State
    """The answer, which is also what the memory keeps."""
    predictions: list[Prediction]
    """All that training supervises: each decoder layer's, then the fused queries', then each refinement's."""
    scales: Tensor | None
    """[B, Q, P, 2]: the answer's Laplace scales in metres, where the model has them."""
    draft: Draft


class Network(nn.Module):
    """Every step but `choose` is a pure function of tensors with static shapes."""

    licence = ""
    """Of its weights."""
    rigs: TrainedRigs | None = None
    """What they were trained with, if that is known."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config, fusion, channels = config, config.fusion, config.bev.channels
        surfaces, traced = config.bev.lift == "surfaces", config.decoder.seeds == "traced"
        self.image_encoder = SurfaceEncoder(config.backbone) if surfaces else ImageEncoder(config.backbone, channels)
        self.bev_encoder = SurfaceLift(config) if surfaces else BevEncoder(config)
        self.bev_fusion = None if fusion.bev == "off" else _BEV_FUSIONS[fusion.bev](config)
        self.dense_head = DenseHead(channels) if traced else None
        self.decoder = SeededDecoder(config) if traced else Decoder(config)
        self.propagation = QueryPropagation(config) if fusion.instance == "propagate" else None
        self.instance_fusion = InstanceFusion(config) if fusion.instance == "mamba" else None
        self.refinements = nn.ModuleList(Refinement(config) for _ in range(config.decoder.refinements))
        self.uncertainty = Uncertainty(config.decoder, len(config.classes)) if config.decoder.uncertainty else None

    def forward(self, images: Tensor, sight: Sightlines, memory: Memory) -> Output:
        """`images` is [B, N, 3, height, width], normalised. `memory` is what the memory bank recalls."""
        features = self.image_encoder(images.flatten(0, 1))  # Backbone and FPN
        return self.decode(self.refined_bev(features, sight, memory), memory)

    def refined_bev(self, features: list[Tensor], sight: Sightlines, memory: Memory) -> Tensor:
        """[B, C, H, W]"""
        bev: Tensor = self.bev_encoder(features, sight)  # BEV Encoder
        if self.bev_fusion is not None:
            bev = self.bev_fusion(bev, memory)  # BEV Mamba Fusion
        return bev

    def decode(self, bev: Tensor, memory: Memory) -> Output:
        draft = self.draft(bev, memory)
        return self.answer(draft, choose(draft, memory, self.config), memory)

    def draft(self, bev: Tensor, memory: Memory) -> Draft:
        if self.dense_head is not None:  # The map decoder then waits for its seeds.
            features, dense = self.dense_head(bev)
            return Draft(bev, features=features, dense=dense)
        carried = None if self.propagation is None else self.propagation(memory)
        queries, predictions = self.decoder(bev, carried)  # Map Decoder
        fusion = self.instance_fusion
        costs = None if fusion is None else fusion.costs(queries, predictions[-1].points, memory)
        return Draft(bev, queries, tuple(predictions), carried, costs)

    def answer(self, draft: Draft, choices: Choices, memory: Memory) -> Output:
        features, queries, predictions = draft.bev, draft.queries, [*draft.predictions]
        seeds = () if self.dense_head is None else (choices.seeds, choices.seed_kinds)
        if seeds:
            features = draft.features.detach()  # The dense head learns from its own, far steadier loss.
            queries, predictions = self.decoder(features, draft.dense.detach(), *seeds)  # Map Decoder
        if self.instance_fusion is not None:
            queries = self.instance_fusion(queries, choices.seeds, memory, choices.order)  # Instance Mamba Fusion
            predictions.append(self.decoder.heads(queries, *seeds))  # Classification and regression heads
        for refinement in self.refinements:
            predictions.append(refinement(features, queries, predictions[-1]))
        scales = None if self.uncertainty is None else self.uncertainty(queries, predictions[-1])
        return Output(State(draft.bev, queries, *predictions[-1]), predictions, scales, draft)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


def choose(draft: Draft, memory: Memory, config: ModelConfig) -> Choices:
    """Instance matching, and for a model with traced seeds, the tracing before it."""
    if draft.dense is None:
        return Choices(None if draft.costs is None else match(draft.costs))
    seeds, kinds = trace_seeds(draft.dense, config)
    if config.fusion.instance == "off":
        return Choices(None, seeds, kinds)
    return Choices(match(seed_costs(seeds, kinds, memory, config.map_range)).to(seeds.device), seeds, kinds)
