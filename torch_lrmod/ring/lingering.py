"""Objects that shift about one spot for all of the first window, so that no sample is clear."""

import torch
from torch import Tensor

from ..background.noise import median_variance
from ..functional.filters import blur, dilate, erode, fill_holes, mean_pool, smooth_up
from .working import Working


def inpaint_lingering(residual: Tensor, samples: Working) -> Tensor:
    """What to add to the median to continue it through patches far more restless than all around.

    That is a safe guess only where it differs from its surroundings by more than they do among
    themselves.
    """
    variance = samples.level(median_variance(residual.detach(), samples.weight))
    around = smooth_up(blur(dilate(erode(mean_pool(variance, 2), 3))), 2, variance)
    restless = (variance > 9 * (around + 0.03**2)).to(variance.dtype)
    holes = erode(dilate(restless, 2), 1)

    image = samples.background.lit[:, :, :1]
    level = samples.level(image)
    filled = fill_holes(torch.cat([image, level, level.square()], 1), 1 - holes)
    guess, mean, square = filled.split([image.shape[1], 1, 1], 1)
    return (guess - image) * ((mean - level).square() > 4 * (square - mean.square()))
