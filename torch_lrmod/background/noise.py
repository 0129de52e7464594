"""Each pixel's noise, measured over the samples ``(B, C, K, H, W)`` with the objects left out."""

import torch
from torch import Tensor

from ..functional.filters import blur, dilate, erode, fill_holes, mean_pool, smooth_up
from ..functional.indexing import every
from ..functional.robust import quantiles, remedian

_PRIOR_SAMPLES = 0.3


def noise_floor(noise: Tensor, cell: int = 4, radius: int = 1) -> Tensor:
    """The noise of the calmest cell nearby: a small restless patch is an object, and not noise."""
    return smooth_up(blur(erode(mean_pool(noise, cell), radius)), cell, noise)


def median_variance(samples: Tensor, weight: Tensor) -> Tensor:
    return (1.48 * blur(remedian(samples.abs(), weight, 2)[0])).square()


def first_variance(samples: Tensor, weight: Tensor, held: Tensor) -> Tensor:
    """Before any object is known. Under a ``held`` thing it is that of the surroundings."""
    # A thing may cover most of the samples, so the calmest third of them sets a limit.
    present = weight.expand_as(samples[:, :1]).unflatten(2, (3, -1))
    size, known = remedian(samples.abs().unflatten(2, (3, -1)), present, 3)
    calmest = blur(size + 10 * (1 - known)).amin(2)
    variance = torch.minimum(median_variance(samples, weight), (3 * calmest).square())
    variance = fill_holes(variance, 1 - dilate(held.expand_as(variance[:, :1])))
    return torch.minimum(variance, 2 * noise_floor(variance, 2, 2))


def clear_variance(samples: Tensor, clear: Tensor, prior: Tensor) -> Tensor:
    """From the samples nearby that are ``clear`` of objects or, if there are none, the prior."""
    totals = torch.cat([(samples * samples * clear).sum(2, True), clear.sum(2, True)], 1)
    total, count = blur(blur(totals), 2).split(samples.shape[1], 1)
    variance = (total + _PRIOR_SAMPLES * prior) / (count + _PRIOR_SAMPLES)
    return torch.minimum(variance, 9 * noise_floor(variance, 2, 2))


def unrest(samples: Tensor, weight: Tensor) -> Tensor:
    """The variance that shows in most steps from one sample to the next, objects and all.

    A mask cannot hide a flag or a flashing light from this. A thing that has stopped adds nothing,
    and nor does a road, which is empty in between. It is summed over the channels.
    """
    few, weight = (every(x, 2) for x in (samples, weight.expand_as(samples[:, :1])))
    steps = few.diff(dim=2).square().sum(1, keepdim=True)
    present = weight[:, :, 1:] * weight[:, :, :-1]
    (usual,) = quantiles(steps.movedim(2, -1), present.movedim(2, -1), 0.4)
    return smooth_up(blur(2 * usual.movedim(-1, 2)), 2, samples)
