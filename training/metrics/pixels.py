"""Figures that count pixels.

Where there is nothing to find, or no background, a ratio over that is perfect. The precision of an
empty mask is 0. With no labelled pixel at all, every figure is NaN.
"""

from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric

from ..labels import Label, check_labels


class _Confusion(Metric):
    full_state_update = False
    counts: Tensor

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.add_state("counts", torch.zeros(4, dtype=torch.long), dist_reduce_fx="sum")

    def update(self, mask: Tensor, labels: Tensor) -> None:
        """From a boolean mask, and a :class:`Label` or a boolean for each of its pixels."""
        if mask.dtype != torch.bool:
            raise TypeError(f"mask: expected a boolean tensor, such as score > 0, got {mask.dtype}")
        if mask.shape != labels.shape:
            raise ValueError(f"labels: expected {tuple(mask.shape)}, got {tuple(labels.shape)}")
        check_labels(labels)
        classes = labels == Label.OBJECT, labels == Label.BACKGROUND
        (hits, objects), (alarms, background) = (
            (torch.count_nonzero(mask & truth), torch.count_nonzero(truth)) for truth in classes
        )
        self.counts += torch.stack([hits, alarms, objects - hits, background - alarms])

    def tally(self) -> Tensor:
        """True and false positives, then false and true negatives."""
        return torch.where(self.counts.any(), self.counts.double(), torch.nan)


class CDnetScores(_Confusion):
    """CDnet's seven: recall, specificity, FPR, FNR, PWC (a percentage), precision and F."""

    def compute(self) -> dict[str, Tensor]:
        tp, fp, fn, tn = self.tally()
        return {
            "recall": _share(tp, fn),
            "specificity": _share(tn, fp),
            "fpr": 1 - _share(tn, fp),
            "fnr": 1 - _share(tp, fn),
            "pwc": 100 * (1 - _share(tp + tn, fp + fn)),
            "precision": tp / (tp + fp).clamp(min=1),
            "f": _share(2 * tp, fp + fn),
        }


class IoU(_Confusion):
    """The intersection of all masks with the truth, over their union."""

    def compute(self) -> Tensor:
        tp, fp, fn, _ = self.tally()
        return _share(tp, fp + fn)


class RingPaperScores(_Confusion):
    """The ring paper's f1 (the background's F), f2 (the objects') and their harmonic mean f."""

    def compute(self) -> dict[str, Tensor]:
        tp, fp, fn, tn = self.tally()
        f1, f2 = _share(2 * tn, fp + fn), _share(2 * tp, fp + fn)
        return {"f1": f1, "f2": f2, "f": 2 * f1 * f2 / (f1 + f2).clamp(min=1e-30)}


def _share(right: Tensor, wrong: Tensor) -> Tensor:
    return torch.where(wrong == 0, 1, right / (right + wrong))
