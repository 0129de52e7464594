"""What is fixed to the sensor, while the scene moves: bars, captions, a crosshair."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..clip import Clip
from ..functional.cur import sample_evenly
from ..functional.filters import dilate, erode

# Shares of the scene's range.
_STEADY = 0.01  # an overlay has no noise, but compression moves it a little
_STROKE = 0.1  # by how much a stroke stands out from both its sides


class Overlays(NamedTuple):
    """Each is ``(B, 1, 1, H, W)``, boolean."""

    suspected: Tensor  # not to be registered on
    certain: Tensor  # a black band on one side alone may be a sky, in which a target can appear


@torch.no_grad()
def find_overlays(clip: Clip) -> Overlays:
    """Never changing is not enough, since compression freezes still ground too.

    A bar is also black from one side of the frame to the other, and a stroke is thin, and black or
    white.
    """
    values, weight = clip.read(sample_evenly(clip.length, 5, clip.video.device))
    luma = clip.luma(values)
    low, high = luma.amin(2, keepdim=True), luma.amax(2, keepdim=True)
    steady = (high - low < _STEADY) & (weight.amin(2, keepdim=True) > 0)
    black, white = (
        (x - extreme(x, (-2, -1), True)).abs() < 5 * _STEADY
        for x, extreme in ((low, torch.amin), (high, torch.amax))
    )
    rows, columns = ((steady & black).all(dim, keepdim=True) for dim in (-1, -2))
    bright, dark = high - dilate(erode(high, 2), 2), erode(dilate(low, 2), 2) - low
    strokes = steady & ((white & (bright > _STROKE)) | (black & (dark > _STROKE)))
    paired = (rows & rows.flip(-2)) | (columns & columns.flip(-1))
    return Overlays(strokes | rows | columns, strokes | paired)
