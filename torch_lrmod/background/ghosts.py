"""Objects that have got into a median, by covering a place in most of the samples."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..functional.filters import blur, dilate, erode, fill_holes, gradient_energy
from ..functional.robust import weighted_mean
from .outlines import outline_excess, region_totals

# Levels are shares of the scene's range.
_DISSENT = 0.15  # a sample this far from the median shows something else
_STIR = 0.03  # the least change that is not noise
_LEAST_STEP = 0.06  # across an outline
_CONTESTED = 0.25  # the share of dissenting samples at which a place is in doubt


def behind_ghosts(median: Tensor, samples: Tensor, present: Tensor) -> Tensor:
    """1 where a sample shows the scene, and the median an object.

    Even a slow object stirs, so calm samples outvote the others. On water nothing is ever calm, and
    there the samples that continue the surroundings do.

    Args:
        median: ``(B, C, 1, H, W)``, normalised, and about 60 pixels high.
        samples: ``(B, C, K, H, W)``, in order, aligned with it, and at its exposure.
        present: ``(B, 1, K, H, W)``, 0 where a sample is missing.
    """
    dissents = (_distance(samples, median) > _DISSENT**2).to(present) * present
    calm = _calm(samples, present)
    better = calm * dissents
    better = better * (2 * better.sum(2, True) > calm.sum(2, True))
    continuing = _continuing(median, samples, present, dissents)
    continuing = continuing * (continuing.sum(2, True) >= 3) * (1 - calm.amax(2, keepdim=True))
    better = torch.maximum(better, continuing)

    # A lamp or a sign stands out too, and a passer-by may look like what is around it.
    regions = better.amax(2, keepdim=True)
    mended = median.lerp(weighted_mean(samples, better, 2), regions)
    outline = outline_excess(median, mended, regions, 0.35)
    outline = outline - _LEAST_STEP**2 * gradient_energy(blur(regions))
    is_ghost = region_totals(outline, dilate(regions)) > 0
    return torch.maximum(better, calm * dilate(better)) * is_ghost


def _calm(samples: Tensor, present: Tensor) -> Tensor:
    """1 where nothing nearby stirs between a sample and the one before, or after."""
    change = samples.mean(1, keepdim=True).diff(dim=2)
    stirs = (blur(change.abs()) > _STIR).to(present)
    stirs = erode(dilate(stirs, 4), 3)  # a plain object stirs only along its outline
    differs = change.abs().amax((3, 4), True).sign()  # a repeated frame says nothing
    calm = F.pad((1 - stirs) * present[:, :, 1:] * present[:, :, :-1] * differs, (0, 0, 0, 0, 1, 1))
    return torch.maximum(calm[:, :, 1:], calm[:, :, :-1])


def _continuing(median: Tensor, samples: Tensor, present: Tensor, dissents: Tensor) -> Tensor:
    """1 where a sample continues the surroundings of a contested place, and the median does not."""
    contested = (weighted_mean(dissents, present, 2) > _CONTESTED).to(present)
    agreed = (1 - dilate(contested)) * present.amax(2, keepdim=True)
    moments = torch.cat([median, median.square().mean(1, keepdim=True)], 1)
    guess, power = fill_holes(moments, agreed).split(median.shape[1], 1)
    variance = (power - guess.square().mean(1, keepdim=True)).relu()
    misfit = _distance(median, guess)
    stands_out = misfit > 2 * variance + _DISSENT**2
    return present * stands_out * (4 * _distance(samples, guess) < misfit)


def _distance(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).square().mean(1, keepdim=True)
