"""The network with its losses: a batch in, loss terms out."""

import fnmatch
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mambamap_ros.errors import InputError
from mambamap_ros.model.fusion.memory import Memory, empty_state, recall
from mambamap_ros.model.fusion.streammapnet import take
from mambamap_ros.model.network import Draft, Network, Output
from mambamap_ros.model.runtime.cpu import specialise_for_cpu
from mambamap_ros.model.runtime.folding import fold
from mambamap_ros.training.batches.samples import Batch
from mambamap_ros.training.batches.slots import Slot, advance
from mambamap_ros.training.config import Phase, TrainConfig
from mambamap_ros.training.losses.dense import DenseLoss
from mambamap_ros.training.losses.dense_maps import dense_map_loss
from mambamap_ros.training.losses.image_labels import RoadLoss
from mambamap_ros.training.losses.lines import Assignment, MapLoss, chamfer_distance, laplace_loss, line_distance
from mambamap_ros.training.losses.seeded import seeded_losses
from mambamap_ros.training.losses.surfaces import surface_loss

_LEARNS = {"images": {"images"}, "bev": {"images", "bev"}, "decoder": {"decoder"}, "all": {"images", "bev", "decoder"}}
_CARRY_WEIGHT = 0.1
_HALF_SCORE_M = 1.0


class Step(NamedTuple):
    """What is the same for every part of one optimiser step."""

    phase: Phase
    parts: int
    """Processes times accumulation. Each part's loss is its share of the whole batch's."""
    matched_lines: float
    memory_frames: int


class _Float32Conv(nn.Conv2d):
    """On a CPU, a strided depthwise convolution's gradient takes eight times as long in bfloat16."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.to(self.weight.dtype)).to(input.dtype)


class Learner(nn.Module):
    def __init__(self, network: Network, config: TrainConfig, precision: torch.dtype) -> None:
        super().__init__()
        self.network, self.precision = network, precision
        # These have heads of their own. A model with a dense head or with surfaces needs none.
        channels = network.config.bev.channels
        self.dense_loss = DenseLoss(channels) if network.dense_head is None else None
        self.road_loss = RoadLoss(channels) if network.config.bev.lift == "attention" else None
        self.map_loss = MapLoss(config.class_weight, config.points_weight)
        self._freeze_backbone_norm = config.freeze_backbone_norm
        self._frozen_encoder: Callable[[Tensor], list[Tensor]] | None = None
        for conv in network.modules() if precision == torch.bfloat16 else ():
            if type(conv) is nn.Conv2d and conv.groups > 1 and conv.stride != (1, 1):
                conv.__class__ = _Float32Conv

    def begin(self, phase: Phase) -> None:
        """Choose what learns."""
        network, learns = self.network, _LEARNS[phase.trains]
        parts = {"image_encoder": "images", "bev_encoder": "bev", "bev_fusion": "bev", "dense_head": "bev"}
        self.train()
        for name, module in network.named_children():
            part = parts.get(name, "decoder")
            # Seeds pass no gradient back, so without a dense loss all before them stays as it is.
            reached = part == "decoder" or network.dense_head is None or phase.dense_weight > 0
            active = part in learns and (reached or (part == "images" and phase.road_weight > 0))
            module.train(active).requires_grad_(active)
        for head, weight in ((self.dense_loss, phase.dense_weight), (self.road_loss, phase.road_weight)):
            if head is not None:
                head.requires_grad_(weight > 0)
        if not phase.backbone_learning_rate:
            network.image_encoder.backbone.requires_grad_(False)
        parameters = dict(network.named_parameters())
        for pattern in phase.frozen:
            if not (names := fnmatch.filter(parameters, pattern)):
                raise InputError(
                    f"frozen: {pattern!r} matches no weight; their names are like {next(iter(parameters))}"
                )
            for name in names:
                parameters[name].requires_grad_(False)
        self._frozen_encoder = None
        if not any(weight.requires_grad for weight in network.image_encoder.parameters()):
            network.image_encoder.eval()
            self._frozen_encoder = self.for_inference().network.image_encoder.forward
        if self._freeze_backbone_norm:
            network.image_encoder.backbone.eval()

    def for_inference(self) -> "Learner":
        """A faster copy, which cannot learn."""
        copy = deepcopy(self)
        fold(copy.network)
        if (copy.network.device.type, copy.precision) == ("cpu", torch.float32):
            specialise_for_cpu(copy.network)
        return copy

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.network.device.type, self.precision, enabled=self.precision != torch.float32)

    def encode(self, batch: Batch) -> list[Tensor]:
        """The features of each image. Stored BEVs have none."""
        with self.autocast():
            return [] if batch.sight is None else (self._frozen_encoder or self.network.image_encoder)(batch.inputs)

    def lift(self, features: list[Tensor], batch: Batch, slots: Sequence[Slot], frames: int | None = None) -> Tensor:
        """The refined BEVs, with a memory of BEVs alone."""
        empty, banks = empty_state(self.network.config, self.network.device), advance(slots, batch.positions)
        bevs = self._refined_bevs(features, batch, recall(banks, empty, frames))
        for bank, bev in zip(banks, bevs, strict=True):
            bank.admit(empty._replace(bev=bev))
        return bevs

    def forward(self, batch: Batch, slots: Sequence[Slot], step: Step) -> dict[str, Tensor]:
        phase, features = step.phase, self.encode(batch)
        losses: dict[str, Tensor] = {}
        if phase.trains == "images":
            draft = Draft(None)
        elif phase.trains == "bev":
            draft = Draft(self.lift(features, batch, slots, step.memory_frames))
            if self.network.dense_head is not None:
                with self.autocast():
                    draft = draft._replace(dense=self.network.dense_head(draft.bev)[1])
        else:
            draft, losses = self._map_losses(features, batch, slots, step)
        if batch.dense is not None and draft.bev is not None:
            dense = (
                self.dense_loss(draft.bev, batch.dense) if self.dense_loss else dense_map_loss(draft.dense, batch.dense)
            )
            losses["dense"] = phase.dense_weight * dense / step.parts
        if batch.road:
            road = (
                self.road_loss(features[0], draft.bev, *batch.road)
                if self.road_loss
                else surface_loss(features[0], *batch.road)
            )
            losses["road"] = phase.road_weight * road / step.parts
        return losses

    def _refined_bevs(self, features: list[Tensor], batch: Batch, memory: Memory) -> Tensor:
        if batch.sight is None or batch.cameras is None:
            return batch.inputs
        with self.autocast():
            by_camera = [level.movedim(1, -1).index_select(0, batch.cameras).movedim(-1, 1) for level in features]
            return self.network.refined_bev(by_camera, batch.sight, memory)

    def _map_losses(
        self, features: list[Tensor], batch: Batch, slots: Sequence[Slot], step: Step
    ) -> tuple[Draft, dict[str, Tensor]]:
        config, banks = self.network.config, advance(slots, batch.positions)
        empty = empty_state(config, self.network.device)
        if batch.sight is None:  # Stored BEVs are fused already, so the memory needs none.
            empty = empty._replace(bev=empty.bev[:0])
        memory = recall(banks, empty, step.memory_frames)
        bevs = self._refined_bevs(features, batch, memory)
        with self.autocast():
            output = self.network.decode(bevs, memory)
        assignment = None
        if config.decoder.seeds == "traced":
            sums = seeded_losses(output, batch.targets, config.map_range)
            losses = {name: total / step.matched_lines for name, total in sums.items()}
        else:
            losses, assignment = self._line_losses(output, batch, step)
        if output.draft.carried is not None:
            losses["carry"] = self._carry_loss(output, memory, slots) / step.parts
        for index, slot in enumerate(slots):
            state = output.state.of_sample(index)
            if slot.bank.admit(state._replace(bev=empty.bev) if batch.sight is None else state) and assignment:
                slot.remember_targets(assignment.line[-1, index] >= 0, assignment.points[-1, index])
        return output.draft, losses

    def _line_losses(self, output: Output, batch: Batch, step: Step) -> tuple[dict[str, Tensor], Assignment]:
        points, logits = (torch.stack(field) for field in zip(*output.predictions, strict=True))
        assignment = self.map_loss.assign(points, logits, batch.targets)
        matched, extent = assignment.line >= 0, points.new_tensor(self.network.config.map_range)
        sums, grades = {}, None
        if step.phase.chamfer_weight:
            metres = chamfer_distance(points[matched] * extent, assignment.points[matched] * extent)
            sums["chamfer"] = step.phase.chamfer_weight * metres
            halved = 1 / (1 + (metres.detach() / _HALF_SCORE_M) ** 2)
            grades = torch.zeros_like(logits[..., 0]).masked_scatter(matched, halved)
        sums["class"], sums["points"] = self.map_loss.sums(points, logits, assignment, grades)
        if output.scales is not None:
            errors = (points[-1].detach() - assignment.points[-1]) * extent
            sums["uncertainty"] = laplace_loss(errors, output.scales) * matched[-1]
        return {name: terms.sum() / step.matched_lines for name, terms in sums.items()}, assignment

    def _carry_loss(self, output: Output, memory: Memory, slots: Sequence[Slot]) -> Tensor:
        """StreamMapNet's transformation loss: a propagated query should predict its old line, moved by the pose."""
        carried, propagation, device = output.draft.carried, self.network.propagation, self.network.device
        assert carried is not None and propagation is not None
        matched = take(torch.stack([s.matched.to(device) for s in slots]), carried.rows) & carried.present[:, None]
        targets = take(torch.stack([s.targets.to(device) for s in slots]), carried.rows)
        predicted = self.network.decoder.heads(carried.queries.float()).points
        distance = line_distance(predicted, propagation.carry_points(targets, memory))
        return _CARRY_WEIGHT * self.map_loss.points_weight * (distance * matched).sum() / matched.sum().clamp(min=1)
