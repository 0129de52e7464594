"""Objects that have got into a median, by covering a place in most of the frames that show it.

A moving camera sees each place only briefly, so that takes no more than a slow walk.
"""

import torch
from torch import Tensor

from .functional.filters import dilate, fill_holes, mean_pool, min_pool, repeat_up
from .functional.robust import weighted_mean
from .outlines import outline_excess, region_totals

_DISSENT = 0.15  # of the scene's range: a sample this far from the median shows something else
_CONTESTED = 0.25  # the share of dissenting samples at which a place is in doubt


def remove_ghosts(median: Tensor, samples: Tensor, weight: Tensor) -> Tensor:
    """Where samples disagree, prefer those that continue the surroundings, if the median does not.

    Args:
        median: ``(B, C, 1, H, W)``, normalised.
        samples: ``(B, C, K, H, W)``, aligned with it, and at its exposure.
        weight: ``(B, 1, K, H, W)``, 0 where a sample is missing.
    """
    cell = max(2, min(median.shape[-2:]) // 100)
    image, others = (mean_pool(x.detach(), cell) for x in (median, samples))
    present = min_pool(weight.detach(), cell)
    dissent = weighted_mean((_distance(others, image) > _DISSENT**2).to(present), present, 2)
    agreed = (1 - dilate((dissent > _CONTESTED).to(present))) * present.amax(2, keepdim=True)

    moments = torch.cat([image, image.square().mean(1, keepdim=True)], 1)
    guess, power = fill_holes(moments, agreed).split(image.shape[1], 1)
    variance = (power - guess.square().mean(1, keepdim=True)).relu()
    misfit = _distance(image, guess)
    stands_out = misfit > 2 * variance + _DISSENT**2
    better = present * stands_out * (4 * _distance(others, guess) < misfit)

    # A lamp or a sign stands out too, and a passer-by may look like what is around it.
    regions = better.amax(2, keepdim=True)
    mended = image.lerp(weighted_mean(others, better, 2), regions)
    is_object = region_totals(outline_excess(image, mended, regions, 0.5), dilate(regions)) > 0

    chosen = repeat_up(better * is_object, cell, samples)
    return median.lerp(weighted_mean(samples, chosen, 2), chosen.amax(2, keepdim=True))


def _distance(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).square().mean(1, keepdim=True)
