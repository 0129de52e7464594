"""What is fixed to the sensor: bars, captions, a crosshair, and pixels that blink."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from ..blocks import concatenate
from ..functional.cur import sample_evenly
from ..functional.filters import dilate, erode, neighbour_max
from .clip import Clip
from .options import Options

# Shares of the scene's range.
_STEADY = 0.01  # an overlay has no noise, but compression moves it a little
_STROKE = 0.1  # by how much a stroke stands out from both its sides
_BLINK = 0.02  # compression changes single pixels by less

_PERIODS = 8  # of a window, in which to look for a blink


class Sensor(NamedTuple):
    hidden: Tensor | None  # (B, 1, 1, H, W), boolean: what counts as missing
    blinking: Tensor | None
    barred: Tensor  # (B, 1, 1, 1, 1): the share of a frame that is overlay, but is not hidden

    @classmethod
    def of(
        cls, overlays: Tensor, blinking: Tensor | None, moving: Tensor, options: Options
    ) -> Self:
        """A still camera's background simply holds the overlays."""
        hidden = overlays & moving if options.align else None
        if blinking is not None:
            hidden = blinking if hidden is None else hidden | blinking
        if options.ask and hidden is not None and not hidden.any():
            hidden = None
        return cls(hidden, blinking, (overlays & ~moving).float().mean((3, 4), True))

    def mask(self, clip: Clip) -> Clip:
        return clip if self.hidden is None else clip.without(self.hidden, ask=False)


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
    few = clip.pick(sample_evenly(clip.length, 5, clip.video.device))
    runs = (few.pick(run).pooled(1, luma=True) for run in few.blocks())
    luma, weight = concatenate(runs, few.length)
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


@torch.no_grad()
def find_blinking(clip: Clip, before: Tensor | None) -> Tensor:
    """Pixels that, in several periods, span a far wider range than any of their neighbours.

    A target of one pixel does that once as it passes, or twice if it stops and then leaves.
    """
    count = max(1, min(_PERIODS, clip.length // 2))
    ranges = []
    for period in range(count):
        frames = slice(clip.length * period // count, clip.length * (period + 1) // count)
        values, weight = clip.pixels(frames)
        extent = clip.luma(values.amax(2, keepdim=True) - values.amin(2, keepdim=True))
        ranges.append(extent * weight.amin(2, keepdim=True))
    extent = torch.cat(ranges, 2) / clip.scale
    blinks = (extent > 2 * neighbour_max(extent) + _BLINK).sum(2, keepdim=True)
    return blinks >= 3 if before is None else blinks + 2 * before >= 3
