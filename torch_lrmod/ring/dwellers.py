"""Objects that shift about one spot for most of a window, and so get into its median."""

import torch
from torch import Tensor

from ..clip import Clip
from ..functional.filters import blur, dilate, erode, fill_holes, mean_pool, smooth_up


def find_dwellers(variance: Tensor) -> Tensor:
    """1 on and around each patch that is far more restless than its surroundings."""
    variance = blur(variance.detach())
    around = smooth_up(blur(dilate(erode(mean_pool(variance, 4), 3))), 4, variance)
    restless = (variance > 9 * (around + 0.04**2)).to(variance.dtype)
    return erode(dilate(restless, 4), 2)


def paint_out(clip: Clip, plate: Tensor, holes: Tensor) -> Tensor:
    """What to add to the plate to continue it through the holes, where that is a safe guess.

    It is safe where the plate differs from its surroundings by more than they do among themselves.
    """
    luma = clip.luma(plate)
    filled = fill_holes(torch.cat([plate, luma, luma.square()], 1), 1 - holes)
    guess, level, square = filled.split([plate.shape[1], 1, 1], 1)
    return (guess - plate) * ((level - luma).square() > 4 * (square - level.square()))
