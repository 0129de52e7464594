"""Robust fitting with a cutoff that falls: what the decompositions of plain arrays share."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from .functional.cur import sample_scattered
from .trees import map_tensors
from .values import Positive

SIGNIFICANT = 1.15  # times the strongest pattern that noise would make

_FOLLOW = 1.5
_POINTS = 4096  # entries that tell an array's scale


class Observed(NamedTuple):
    """Arrays ``(B, *sizes)``, each in units of its usual entry."""

    values: Tensor  # 0 where missing
    weight: Tensor | None  # likewise, and 1 elsewhere; None if nothing is missing

    def select(self, dim: int, index: Tensor) -> Observed:
        return map_tensors(lambda x: x.index_select(dim, index), self)

    def residual(self, low_rank: Tensor) -> Tensor:
        residual = self.values - low_rank
        return residual if self.weight is None else residual * self.weight

    def slice_means(self, x: Tensor) -> tuple[Tensor, ...]:
        """Over the known entries of each row, column or slice. ``x`` is 0 on the others."""
        axes = range(1, x.ndim)
        others = [[other for other in axes if other != axis] for axis in axes]
        if self.weight is None:
            return tuple(x.mean(dims, keepdim=True) for dims in others)
        return tuple(x.sum(d, True) / self.weight.sum(d, True).clamp(min=1) for d in others)


def usual_size(arrays: Tensor) -> Tensor:
    """``(B, 1, …)``: about the median magnitude of the entries that are not 0."""
    flat = arrays.flatten(1)
    some = flat[:, sample_scattered(flat.shape[1], _POINTS, flat.device)].abs()
    size = torch.where(some > 0, some, torch.nan).nanmedian(1).values
    return torch.where(size > 0, size, 1).view(-1, *[1] * (arrays.ndim - 1))


class Fit(NamedTuple):
    """A low-rank model of some arrays, and how far they depart from it."""

    model: Any  # Factors or a Ring
    low_rank: Tensor
    levels: tuple[Tensor, ...]  # of the residual, in each row, column or slice along each axis
    earlier: Tensor  # the first of those, one iteration before

    @classmethod
    def start(cls, model: Any, low_rank: Tensor) -> Self:
        sizes = low_rank.shape[1:]
        shapes = (
            [n if k == axis else 1 for k, n in enumerate(sizes)] for axis in range(len(sizes))
        )
        levels = tuple(low_rank.new_full((len(low_rank), *shape), 2.0) for shape in shapes)
        return cls(model, low_rank, levels, 2 * levels[0])

    @property
    def estimate(self) -> Tensor:
        return self.low_rank

    @property
    def level(self) -> Tensor:
        """Each entry's: the highest of those that it lies in, so that no row is left behind."""
        return reduce(torch.maximum, self.levels)

    @property
    def noise(self) -> Tensor:
        """``(B,)``: the usual level, which is about the standard deviation of dense noise."""
        return self.levels[0].flatten(1).median(1).values

    @property
    def steady(self) -> Tensor:
        """``(B,)``: whether the levels have all but stopped changing."""
        return (self.levels[0] / self.earlier).log().abs().flatten(1).mean(1) < 0.03


class RobustIteration(nn.Module):
    """``S ← shrink(Y − L)`` at a cutoff of ``λ·c``, then ``L ← update(L + μ(Y − S − L))``.

    The level ``c`` of each row, column or slice follows its residual::

        c ← max(decay·c, 1.5·mean(min(|Y − L|, c)))

    So it falls steadily while only outliers exceed it, and stops at dense noise. It rises where
    more than 2/3 of the entries do, which is where the fit, and not the data, is wrong.

    Args:
        shrink: as :class:`ReweightedShrink`, on the residual over its level.
        update: as :class:`ProjectionUpdate` or :class:`TRCoreUpdate`.
        contract: makes the array of a model.
        step: μ. Above 1 it makes up for missing and sparse entries, which pull nowhere.
        decay: the fastest that a level falls.
    """

    def __init__(
        self,
        shrink: nn.Module,
        update: nn.Module,
        contract: Callable[[Any], Tensor],
        step: float,
        decay: float,
    ) -> None:
        super().__init__()
        self.shrink, self.update, self.contract = shrink, update, contract
        self.step, self.decay = Positive(step, "step"), Positive(decay, "decay")

    def forward(self, fit: Fit, observed: Observed) -> Fit:
        cleaned, levels = self.clean(fit, observed)
        model = self.update(fit.model, cleaned)
        return Fit(model, self.contract(model), levels, fit.levels[0])

    def clean(self, fit: Fit, observed: Observed) -> tuple[Tensor, tuple[Tensor, ...]]:
        """``Y − S``, in which a missing entry takes the model's value, and the next levels."""
        level = fit.level
        ratio = observed.residual(fit.low_rank) / level
        cleaned = fit.low_rank.addcmul(ratio - self.shrink(ratio), level * self.step())
        means = observed.slice_means(ratio.abs().clamp(max=1) * level)
        least, decay = torch.finfo(level.dtype).eps, self.decay()
        pairs = zip(fit.levels, means, strict=True)
        return cleaned, tuple(
            (_FOLLOW * new).maximum(decay * old).clamp(min=least) for old, new in pairs
        )


def patterns_left(
    fit: Fit, observed: Observed, count: int, split: int = 1
) -> tuple[Tensor, Tensor]:
    """The strongest patterns ``(B, count, columns)`` in the bounded residual, and their strengths.

    Noise alone reaches a strength of 1. The first ``split`` axes make the rows of a matrix.
    """
    bounded = (observed.residual(fit.low_rank) / fit.level).clamp(-1, 1).detach()
    matrix = bounded.flatten(1, split).flatten(2)
    rows, columns = matrix.shape[1:]
    edge = matrix.square().mean((1, 2)).sqrt() * (math.sqrt(rows) + math.sqrt(columns))
    left = fixed_noise((rows, min(count + 2, rows, columns)), matrix)
    for _ in range(3):
        left = torch.linalg.qr(matrix @ (left.mT @ matrix).mT).Q
    _, values, patterns = torch.linalg.svd(left.mT @ matrix, full_matrices=False)
    return patterns[:, :count], values[:, :count] / (edge[:, None] + 1e-30)


def fixed_noise(shape: tuple[int, ...], like: Tensor, seed: int = 0) -> Tensor:
    """Gaussian numbers that are the same on every call, and leave the random state alone."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(like)
