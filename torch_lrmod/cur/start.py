"""Where robust CUR starts: the broad changes among the samples, such as those of light.

From zero, the shrink would take a lamp that is switched on for the sparse part. From a plain fit,
a slow target would be in the basis already, and would stay there.
"""

import torch
from torch import Tensor, nn

from ..background.exposure import above_dark
from ..functional.extremes import confine
from ..functional.filters import dilate, erode, max_pool, min_pool, repeat_up
from ..steps import Factors
from .iteration import Strip

_ROUNDS = 4


def broad_changes(
    update: nn.Module, frames: Strip, pixels: Strip, background: Tensor, rank: int
) -> Factors:
    """A plain fit to whole frames, less all that is as compact as a target.

    That is judged on gains, since light brings the ``background``'s own small features with it.
    """
    factors = pixels.start(rank)
    for _ in range(_ROUNDS):
        factors = update(factors, pixels.values)
    basis, coefficients = update(
        frames.start(rank)._replace(coefficients=factors[1]), frames.values
    )
    lit = above_dark(background)
    gains = basis.mT.unflatten(-1, lit.shape[-2:]) / lit
    return Factors((confine(gains, *_broad_range(gains)) * lit).flatten(-2).mT, coefficients)


def _broad_range(images: Tensor) -> tuple[Tensor, Tensor]:
    """The extremes, within about 12 pixels, of what is 10 wide. A lamp's corner is within them."""
    plateaus = erode(min_pool(torch.stack([-images, images]), 2), 2)
    low, high = repeat_up(dilate(max_pool(plateaus, 4)), 8, images)
    return -low, high
