"""Blending a prox's score with the classic one. Alone, it is too sure on unfamiliar scenes."""

import torch
from torch import Tensor

from ...functional.extremes import larger
from ...functional.filters import blur, dilate, max_pool, smooth_up

_LENIENCE = 1.6  # with the prox there to refuse clutter, the classic score can ask for less
_CALM = -3.0  # noise alone keeps the smoothed classic score below this
_VETO = 5.0  # the most that a restrained prox may take off the classic score of a target


def restrain_objects(revised: Tensor, score: Tensor, restraint: float) -> Tensor:
    # In heavy noise the prox would mark a still thing for its shape alone.
    stir = smooth_up(dilate(max_pool(blur(blur(score), 2), 4), 2), 4, score) - _CALM
    return torch.minimum(revised.lerp(score + _LENIENCE, restraint), 4 * stir)


def restrain_targets(revised: Tensor, score: Tensor, clutter: Tensor, restraint: float) -> Tensor:
    doubt = score.clamp(min=-4).sub_(8).mul_((0.12 + 0.88 * clutter) / -8)
    return larger(revised.sub(doubt, alpha=restraint), score - _VETO)
