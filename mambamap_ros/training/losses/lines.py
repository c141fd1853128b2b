"""Hungarian matching of predictions to ground truth, and the map loss of equation 12."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional as F

from mambamap_ros.model.fusion.streammapnet import take
from mambamap_ros.training.losses.targets import Targets

_ALPHA, _GAMMA = 0.25, 2
_SMOOTH_L1_BETA = 0.01
_GRADED_GAIN = 2.5  # Scores lie nearer to grades than to 1, which would weaken the class loss.


def line_distance(a: Tensor, b: Tensor) -> Tensor:
    """[..., P, 2] twice -> [...]: smooth L1 for each point."""
    a, b = torch.broadcast_tensors(a.flatten(-2), b.flatten(-2))
    return F.smooth_l1_loss(a, b, reduction="none", beta=_SMOOTH_L1_BETA).sum(-1) / (a.shape[-1] / 2)


def distance_to_line(points: Tensor, line: Tensor) -> Tensor:
    """[M, P, 2] twice -> [M]: the mean distance from the points to the line's segments."""

    def offsets(relative: Tensor, steps: Tensor) -> Tensor:
        along = (relative * steps).sum(-1, keepdim=True) / (steps.square().sum(-1, keepdim=True) + 1e-9)
        return relative - along.detach().clamp(0, 1) * steps

    starts, steps = line[:, :-1], line.diff(dim=1)
    with torch.no_grad():
        nearest = offsets(points[:, :, None] - starts[:, None], steps[:, None]).square().sum(-1).argmin(-1)
    return offsets(points - take(starts, nearest), take(steps, nearest)).norm(dim=-1).mean(-1)


def chamfer_distance(a: Tensor, b: Tensor) -> Tensor:
    return (distance_to_line(a, b) + distance_to_line(b, a)) / 2


def laplace_loss(errors: Tensor, scales: Tensor) -> Tensor:
    """[..., P, 2] twice, in metres -> [...]: the mean negative log-likelihood of a coordinate."""
    return (errors.abs() / scales + (2 * scales).log()).mean((-2, -1))


class Assignment(NamedTuple):
    """For the predictions [L, B, Q] of L layers."""

    line: Tensor
    """The matched line, or -1."""
    classes: Tensor
    """[L, B, Q, 3]: one for the matched line's class."""
    points: Tensor
    """[L, B, Q, P, 2]: the matched line in its nearest ordering, or zeros."""


@dataclass(frozen=True)
class MapLoss:
    class_weight: float
    points_weight: float

    def costs(self, points: Tensor, logits: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
        """One frame's [L, Q, P, 2] and [L, Q, 3] -> costs [L, Q, G], and the ordering that gives each."""
        distance, choice = line_distance(points[:, :, None], targets.orderings)[..., targets.choices].min(-1)
        p = logits.sigmoid()
        as_hit = -_ALPHA * (1 - p) ** _GAMMA * (p + 1e-12).log()
        as_miss = -(1 - _ALPHA) * p**_GAMMA * (1 - p + 1e-12).log()
        return self.class_weight * (as_hit - as_miss)[..., targets.labels] + self.points_weight * distance, choice

    @torch.no_grad()
    def assign(self, points: Tensor, logits: Tensor, batch: Sequence[Targets]) -> Assignment:
        """Each layer and frame by itself."""
        line = torch.full(logits.shape[:3], -1, device=logits.device)
        assignment = Assignment(line, torch.zeros_like(logits), torch.zeros_like(points))
        for frame, targets in enumerate(batch):
            if not len(targets.labels):
                continue
            costs, choice = self.costs(points[:, frame], logits[:, frame], targets)
            # A diverged network must reach the check of its loss, which says so.
            pairs = [linear_sum_assignment(table) for table in costs.nan_to_num(0, 0, 0).cpu().numpy()]
            query, matched = (
                torch.stack([torch.from_numpy(p[side]) for p in pairs]).to(line.device) for side in (0, 1)
            )
            layer = torch.arange(len(points), device=line.device)[:, None]
            line[layer, frame, query] = matched
            assignment.classes[layer, frame, query, targets.labels[matched]] = 1
            ordering = targets.choices[matched, choice[layer, query, matched]]
            assignment.points[layer, frame, query] = targets.orderings[ordering]
        return assignment

    def sums(
        self, points: Tensor, logits: Tensor, assignment: Assignment, grades: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The class loss and the point loss of each layer, not yet divided by the number of matched lines.

        `grades` [L, B, Q] are the scores that matched lines should have, if not 1.
        """
        hit = assignment.classes
        wanted = hit if grades is None else hit * grades[..., None]
        focus = (logits.sigmoid() - wanted).abs() ** _GAMMA * (_ALPHA * hit + (1 - _ALPHA) * (1 - hit))
        focal = focus * F.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
        distance = line_distance(points, assignment.points) * (assignment.line >= 0)
        weight = self.class_weight * (1 if grades is None else _GRADED_GAIN)
        return weight * focal.sum((1, 2, 3)), self.points_weight * distance.sum((1, 2))
