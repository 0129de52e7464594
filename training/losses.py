"""Losses. Those for rare positives take logits and labels shaped ``(B, 1, T, H, W)``."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor, nn

from ..functional.filters import dilate
from .labels import Label, check_labels

_IN_ONE_FRAME = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))
# Beyond this a cost grows only as its logarithm: in real footage, some things have no label.
_FORGIVEN = 4.0


class ObjectLoss(nn.Module):
    """Cross-entropy, plus one less each clip's soft F, which gives small objects their due.

    Args:
        entropy_weight: of the mean cross-entropy.
        smoothing: pixels added to both sides of F, so that an empty clip has one.
    """

    def __init__(self, entropy_weight: float = 4.0, smoothing: float = 50.0) -> None:
        super().__init__()
        self.entropy_weight, self.smoothing = entropy_weight, smoothing

    def forward(self, score: Tensor, labels: Tensor) -> Tensor:
        entropy, truth, counted = _pixel_entropy(score, labels)
        found = score.sigmoid() * counted
        hits, total = (
            (x.flatten(1).sum(1) + self.smoothing) for x in (2 * found * truth, found + truth)
        )
        return (
            self.entropy_weight * entropy.sum() / counted.sum().clamp(min=1)
            + (1 - hits / total).mean()
        )


class TargetLoss(nn.Module):
    """Each target's best pixel must be found, and each false pixel costs a share of a miss.

    A box asks only for one detected pixel inside it. The sum is over the number of frames, so
    that the price of a false alarm does not depend on how many targets there are.

    Args:
        alarm_weight: that share. Raise it for fewer false alarms.
        outline_weight: what a wrong pixel costs on a target, or within 3 pixels of it.
    """

    def __init__(self, alarm_weight: float = 1.0, outline_weight: float = 0.1) -> None:
        super().__init__()
        self.alarm_weight, self.outline_weight = alarm_weight, outline_weight

    def forward(self, score: Tensor, labels: Tensor) -> Tensor:
        inside = ((labels == Label.OBJECT) | (labels == Label.BOX)).flatten(0, 2)
        numbers, count = ndimage.label(inside.cpu().numpy(), _IN_ONE_FRAME)
        targets = torch.from_numpy(numbers).to(score.device)[inside].long() - 1
        peaks = score.new_full((count,), -torch.inf)
        peaks = peaks.scatter_reduce(0, targets, score.flatten(0, 2)[inside], "amax")
        entropy, truth, _ = _pixel_entropy(score, labels)
        weight = self.alarm_weight + (self.outline_weight - self.alarm_weight) * dilate(truth, 3)
        misses, pixels = (
            _FORGIVEN * (x / _FORGIVEN).log1p() for x in (F.softplus(-peaks), entropy)
        )
        return (misses.sum() + (weight * pixels).sum()) / len(inside)


def _pixel_entropy(score: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each pixel's cross-entropy, 1 on objects, and 1 where the label is known."""
    check_labels(labels)
    truth, counted = (
        (labels == Label.OBJECT).to(score.dtype),
        (labels <= Label.OBJECT).to(score.dtype),
    )
    return (
        F.binary_cross_entropy_with_logits(score, truth, counted, reduction="none"),
        truth,
        counted,
    )


class RecoveryLoss(nn.Module):
    """The mean logarithm of each array's relative error, which rewards every digit alike."""

    def forward(self, found: Tensor, truth: Tensor) -> Tensor:
        error, size = (x.flatten(1).square().sum(1) + 1e-30 for x in (found - truth, truth))
        return (error / size).log().mean() / 2
