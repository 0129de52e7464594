"""Statistics that ignore outliers and missing values.

A ``weight`` is 1 where a value is present and 0 where it is missing. It broadcasts.
"""

import torch
from torch import Tensor

from .extremes import larger, smaller

_FAR = 1e30
_ROUNDS = 4


def remedian(x: Tensor, weight: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The median of medians of three, along a dimension whose size is a power of three.

    It costs a few element-wise passes where a median sorts. Each triple is spread over the whole
    dimension, so one unbroken run of outliers must cover half of it to win, as with a median.

    Returns:
        The estimate (0 where every value is missing) and its weight, with ``dim`` of size 1.

    >>> remedian(torch.tensor([9.0, 9, 9, 9, 1, 1, 1, 1, 1]), torch.ones(9), 0)[0]
    tensor([1.])
    """
    while x.shape[dim] > 1:
        (a, b, c), (has_a, has_b, has_c) = x.chunk(3, dim), weight.chunk(3, dim)
        # Missing values go to opposite extremes, which leaves a present one in the middle.
        a, b = a.add(1 - has_a, alpha=_FAR), b.sub(1 - has_b, alpha=_FAR)
        c = c.addcmul(1 - has_c, 2 * has_a - 1, value=_FAR)
        weight = larger(larger(has_a, has_b), has_c)
        x = larger(smaller(a, b), smaller(larger(a, b), c)) * weight
    return x, weight


def quantiles(x: Tensor, weight: Tensor, *levels: float) -> tuple[Tensor, ...]:
    """Order statistics along the last dimension, which is kept; 0 where every value is missing."""
    present = (weight > 0).expand_as(x)
    ordered = torch.where(present, x, torch.inf).sort().values
    last = present.sum(-1, keepdim=True) - 1
    ranks = ((level * last).round().long().clamp(min=0) for level in levels)
    return tuple(torch.where(last >= 0, ordered.gather(-1, rank), 0) for rank in ranks)


def weighted_mean(x: Tensor, weight: Tensor, dim: int | tuple[int, ...]) -> Tensor:
    """The mean along ``dim``, which is kept; 0 where there is no weight."""
    return (x * weight).mean(dim, keepdim=True) / (weight.mean(dim, keepdim=True) + 1e-14)


def within(error: Tensor, cutoff: Tensor | float) -> Tensor:
    """A weight of about 1 below the cutoff, and 0 above it."""
    return (error / cutoff).square().square().add_(1).reciprocal()


def fit_gain(
    x: Tensor, reference: Tensor, weight: Tensor, shared: bool = False
) -> tuple[Tensor, Tensor]:
    """The gain and offset for which most of ``x`` is ``gain·reference + offset``.

    Both are in normalised units, with points along the last dimension. A flat reference says
    nothing of the gain, which then stays at 1.

    Fitted alone, red, green and blue would each follow another part of a scene in uneven light, and
    tint it. If ``shared``, the channels of dimension 1 agree on which points to trust.
    """
    error = change = x - reference
    reference = reference.expand_as(change)
    terms = torch.ones_like(change), reference, change, reference * reference, reference * change
    moments, trust = torch.stack(terms, -2), weight.expand_as(change[:, :1] if shared else change)
    for _ in range(_ROUNDS):
        squared = error.square().mean(1, keepdim=True) if shared else error.square()
        trust = weight / (squared / (2 * weighted_mean(squared, trust, -1) + 1e-6)).add_(1).square()
        sums = (moments * trust[..., None, :]).sum(-1)
        _, level, mean, power, product = (sums / (sums[..., :1] + 1e-12)).split(1, -1)
        extra = product.addcmul(level, mean, value=-1) / (
            power.addcmul(level, level, value=-1) + 1e-4
        )
        offset = mean.addcmul(extra, level, value=-1)
        error = change - offset.addcmul(extra, reference)
    return 1 + extra, offset
