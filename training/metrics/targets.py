"""Figures that count targets found and false pixels.

A target is found if a detected pixel lies in its box. A false alarm is a detected pixel more than
``guard`` pixels from every box, and Fa is their share of all pixels. With a 3x3 box on each
centroid and a guard of 3, that is NUDT-MIRSDT's protocol.
"""

from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from ...result import evidence
from ..labels import box_windows, paint_boxes

_KEPT_ALARMS = 100_000
_DROPPED_BITS = 13  # of a float32's 23


class _Sweep(Metric):
    """Each target's best score, and a histogram of the scores away from all targets."""

    full_state_update = False
    peaks: list[Tensor]
    histogram: Tensor
    pixels: Tensor

    def __init__(self, guard: int, steps: int, **options: Any) -> None:
        super().__init__(**options)
        self.guard, self.steps = guard, steps
        self.add_state("peaks", [], dist_reduce_fx="cat")
        self.add_state("histogram", torch.zeros(steps + 1, dtype=torch.long), dist_reduce_fx="sum")
        self.add_state("pixels", torch.tensor(0), dist_reduce_fx="sum")

    def level(self, score: Tensor) -> Tensor:
        """A score's place among the thresholds, from 0 to 1."""
        raise NotImplementedError

    def update(self, score: Tensor, boxes: Tensor) -> None:
        """From ``(T, H, W)`` scores and ``(N, 5)`` boxes: frame, x0, y0, x1, y1, all inclusive."""
        if score.ndim != 3:
            raise ValueError(f"score: expected (T, H, W), got {tuple(score.shape)}")
        score = score.detach().float()
        windows = [score[window] for window in box_windows(boxes)]
        for box, window in zip(boxes.tolist(), windows, strict=True):
            if not window.numel():
                raise ValueError(f"boxes: {box} lies outside frames of {tuple(score.shape[1:])}")
        self.peaks.append(
            torch.stack([x.max() for x in windows]) if windows else score.new_zeros(0)
        )
        self.pixels += score.numel()
        self.count(
            score[paint_boxes(torch.ones_like(score, dtype=torch.bool), boxes, 0, self.guard)]
        )

    def count(self, clutter: Tensor) -> None:
        self.histogram += self._bins(clutter)

    def curves(self) -> tuple[Tensor, Tensor]:
        """Pd and Fa for levels of at least 0, 1/steps, … 1."""
        found = self._bins(dim_zero_cat(self.peaks))
        pd, fa = (x.flip(0).cumsum(0).flip(0).double() for x in (found, self.histogram))
        return pd / pd[0], fa / self.pixels

    def area(self) -> Tensor:
        """Under Pd against Fa, from (0, 0) to (1, 1)."""
        pd, fa = (torch.nn.functional.pad(x.flip(0), (1, 0)) for x in self.curves())
        return torch.trapezoid(pd, fa) + 1 - fa[-1]

    def _bins(self, score: Tensor) -> Tensor:
        return (self.level(score) * self.steps).int().bincount(minlength=self.steps + 1)


class TargetDetection(_Sweep):
    """Pd and Fa where the score is above 0, Pd at a given Fa, and the area under Pd against Fa.

    The area is over 4,000 thresholds, spaced evenly in ``score/(4 + |score|)``.

    Args:
        guard: in pixels.
        false_alarms: the given Fa. One threshold serves all the frames seen.
    """

    alarms: list[Tensor]
    false_pixels: Tensor

    def __init__(self, guard: int = 3, false_alarms: float = 1e-5, **options: Any) -> None:
        super().__init__(guard, 4000, **options)
        self.false_alarms = false_alarms
        self.add_state("alarms", [], dist_reduce_fx="cat")
        self.add_state("false_pixels", torch.tensor(0), dist_reduce_fx="sum")

    def level(self, score: Tensor) -> Tensor:
        return 0.5 + 0.5 * evidence(score)

    def count(self, clutter: Tensor) -> None:
        super().count(clutter)
        self.false_pixels += torch.count_nonzero(clutter > 0)
        kept = max(_KEPT_ALARMS, int(2 * self.false_alarms * self.pixels))
        if self.alarms and len(self.alarms[0]) >= kept:
            clutter = clutter[clutter > self.alarms[0].min()]
        clutter = torch.cat([*self.alarms, clutter])
        self.alarms = [clutter.topk(min(kept, len(clutter)), sorted=False).values]

    def compute(self) -> dict[str, Tensor]:
        peaks, alarms = dim_zero_cat(self.peaks), dim_zero_cat(self.alarms)
        allowed = int(self.false_alarms * int(self.pixels))
        threshold = alarms.topk(allowed + 1).values[-1] if allowed < len(alarms) else -torch.inf
        return {
            "pd": (peaks > 0).double().mean(),
            "fa": self.false_pixels.double() / self.pixels,
            f"pd@{self.false_alarms:.0e}".replace("e-0", "e-"): (peaks > threshold).double().mean(),
            "auc": self.area(),
        }


class UnscaledROC(_Sweep):
    """Gathers a map of any size above 0, for a :class:`ROC3D` of that map over its highest value.

    That is known only at the end of a video, so values are counted to three digits till then.
    """

    def __init__(self, guard: int, **options: Any) -> None:
        super().__init__(guard, 1 << (31 - _DROPPED_BITS), **options)
        self.highest = 0.0

    def update(self, score: Tensor, boxes: Tensor) -> None:
        self.highest = max(self.highest, score.max().item())
        super().update(score, boxes)

    def count(self, clutter: Tensor) -> None:
        bins = clutter.abs().view(torch.int32) >> _DROPPED_BITS
        self.histogram += bins.bincount(minlength=self.steps + 1)

    def compute(self) -> ROC3D:
        roc, scale = ROC3D(self.guard, sync_on_compute=False), self.highest or 1.0
        (bins,) = self.histogram.nonzero(as_tuple=True)
        values = (bins.int() << _DROPPED_BITS).view(torch.float32)
        roc.update(torch.zeros(1, 1, 1), torch.zeros(0, 5, dtype=torch.long))
        roc.peaks, roc.pixels = [x / scale for x in self.peaks], self.pixels
        steps = (values / scale * roc.steps).long()
        roc.histogram = torch.zeros_like(roc.histogram).index_add(0, steps, self.histogram[bins])
        return roc


class ROC3D(_Sweep):
    """The areas under Pd against Fa (DF), Pd against τ (Dτ) and Fa against τ (Fτ), and five more.

    TD = DF + Dτ, BS = DF − Fτ, SNPR = Dτ/Fτ, TD-BS = Dτ − Fτ and ODP = DF + Dτ − Fτ.
    Scores must lie in [0, 1], and count as detected at τ or above.

    Args:
        guard: in pixels.
        steps: τ is 0, 1/steps, … 1. All is detected at 0, so SNPR is at most about twice this.
    """

    def __init__(self, guard: int = 3, steps: int = 1000, **options: Any) -> None:
        super().__init__(guard, steps, **options)

    def update(self, score: Tensor, boxes: Tensor) -> None:
        if not 0 <= score.min() <= score.max() <= 1:
            raise ValueError("score: expected values in [0, 1]; take the sigmoid of a logit")
        super().update(score, boxes)

    def level(self, score: Tensor) -> Tensor:
        return score

    def compute(self) -> dict[str, Tensor]:
        df, (dt, ft) = self.area(), (torch.trapezoid(x, dx=1 / self.steps) for x in self.curves())
        return {
            "df": df,
            "dt": dt,
            "ft": ft,
            "td": df + dt,
            "bs": df - ft,
            "snpr": dt / ft,
            "td_bs": dt - ft,
            "odp": df + dt - ft,
        }
