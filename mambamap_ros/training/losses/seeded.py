"""The map loss for traced seeds. A seed keeps to its own line, so it is matched by distance alone."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn import functional as F

from mambamap_ros.geometry.polylines import MapRange
from mambamap_ros.model.dense.seeds import ABSENT_LOGIT, line_gaps
from mambamap_ros.model.network import Output
from mambamap_ros.training.losses.lines import distance_to_line, laplace_loss
from mambamap_ros.training.losses.targets import Targets

_THRESHOLDS_M = np.array([0.5, 1.0, 1.5])  # AP's.
_SOFTNESS_M = 0.12
_FARTHEST_M = 2.2
_IN_PLACE_WEIGHT, _IN_STEP_WEIGHT = 0.3, 1.0


def seeded_losses(output: Output, batch: Sequence[Targets], map_range: MapRange) -> dict[str, Tensor]:
    """Sums over the batch. A score learns to be the chance that AP counts the line as right."""
    points, logits = (torch.stack(field) for field in zip(*output.predictions, strict=True))  # [L, B, Q, ...]
    metres, (scores, labels) = points * points.new_tensor(map_range), logits.max(-1)
    present = scores[-1] > ABSENT_LOGIT / 2
    last = (
        each.detach().cpu().numpy() for each in (metres[-1].nan_to_num(), labels[-1].where(present, -1), scores[-1])
    )
    frames = [_assign(map_range, *frame) for frame in zip(*last, batch, strict=True)]
    grades, near, true = (torch.from_numpy(np.stack(field)).to(points.device) for field in zip(*frames, strict=True))
    ours, true = metres[:, near], true[near].expand(len(metres), -1, -1, -1)
    losses = {
        "class": F.binary_cross_entropy_with_logits(scores, grades.expand_as(scores), present, reduction="sum"),
        "points": _shape_loss(ours.flatten(0, 1), true.flatten(0, 1)),
    }
    if output.scales is not None:
        errors = laplace_loss(ours[-1].detach() - true[-1], output.scales[near])
        losses["uncertainty"] = (errors * (grades[near] > 0.1)).sum()
    return losses


def _shape_loss(lines: Tensor, true: Tensor) -> Tensor:
    """[M, P, 2] twice. Each point is drawn to the true line, and weakly to its own place on it.

    A Chamfer loss would also draw the true line's points to this one, which a zigzag satisfies best.
    """
    errors = lines - true
    in_place, in_step = (
        F.smooth_l1_loss(each, 0 * each.detach(), reduction="none", beta=0.2).sum(-1).mean(-1)
        for each in (errors, errors.diff(dim=1))
    )
    return (distance_to_line(lines, true) + _IN_PLACE_WEIGHT * in_place + _IN_STEP_WEIGHT * in_step).sum()


def _assign(
    map_range: MapRange, lines: np.ndarray, labels: np.ndarray, scores: np.ndarray, targets: Targets
) -> tuple[np.ndarray, ...]:
    """Each seed's grade, whether a true line is near it, and that line in its nearest ordering."""
    grades, true = np.zeros(len(lines), np.float32), np.zeros_like(lines)
    if not len(targets.labels):
        return grades, grades > 0, true
    orderings, choices = (
        targets.orderings.cpu().numpy() * np.array(map_range, np.float32),
        targets.choices.cpu().numpy(),
    )
    gaps = line_gaps(lines, labels, orderings[choices[:, 0]], targets.labels.cpu().numpy(), _FARTHEST_M)
    nearest, gap = gaps.argmin(axis=1), gaps.min(axis=1)
    near, quality = gap < _FARTHEST_M, expit((_THRESHOLDS_M - gap[:, None]) / _SOFTNESS_M).mean(axis=1)
    ways = orderings[choices[nearest[near]]]
    true[near] = ways[np.arange(len(ways)), abs(ways - lines[near, None]).sum((2, 3)).argmin(axis=1)]
    # One seed wins each line. The favourite wins a tie, or two equals would each learn half a score.
    for line in set(nearest[near].tolist()):
        rivals = np.flatnonzero(near & (nearest == line))
        winner = rivals[(quality[rivals] * expit(scores[rivals]) ** 0.25).argmax()]
        grades[winner] = quality[winner]
    return grades, near, true
