"""Each pixel's noise, measured over time with the objects left out."""

import torch
from torch import Tensor

from ..functional.filters import blur, erode, mean_pool, smooth_up
from ..functional.robust import remedian

_PRIOR_SAMPLES = 0.3


def first_variance(samples: Tensor, weight: Tensor) -> Tensor:
    """From the median residual in ``(B, C, K, H, W)``, before any object is known."""
    return (1.48 * blur(remedian(samples.abs(), weight, 2)[0])).square()


def clear_variance(samples: Tensor, clear: Tensor, prior: Tensor) -> Tensor:
    """From the samples nearby that are ``clear`` of objects or, if there are none, the prior."""
    totals = torch.cat([(samples * samples * clear).sum(2, True), clear.sum(2, True)], 1)
    total, count = blur(blur(blur(totals), 2), 4).split(samples.shape[1], 1)
    return limit_to_surroundings((total + _PRIOR_SAMPLES * prior) / (count + _PRIOR_SAMPLES), 2.0)


def limit_to_surroundings(variance: Tensor, factor: float) -> Tensor:
    """Cap noise at ``factor`` times the calmest nearby: a small restless patch is an object."""
    calmest = smooth_up(blur(erode(mean_pool(variance, 4), 2)), 4, variance)
    return torch.minimum(variance, factor**2 * calmest)
