"""Each frame's gain and offset against the background."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from ..functional.indexing import lattice, stride_for
from ..functional.robust import fit_gain, weighted_mean

POINTS = 512  # about so many pixels of a frame tell its exposure
DARK = 0.4  # how far no light at all lies below the scene's black, as a share of its range


def above_dark(levels: Tensor) -> Tensor:
    """What a change of light multiplies."""
    return (levels + DARK).clamp(min=0.1)


class Exposure(NamedTuple):
    gain: Tensor  # (B, C, T, 1, 1)
    offset: Tensor
    brightness: Tensor  # (B, 1, T, 1, 1): by how much the contrast of objects has changed
    misfit: Tensor  # likewise: the geometric mean of what is left, which an object hardly raises

    @classmethod
    def fit(cls, frames: Tensor, background: Tensor, weight: Tensor, rgb: bool) -> Self:
        """From normalised images ``(B, C, T, H, W)``, or from a lattice of their pixels."""
        stride = stride_for(frames.shape[-2:], POINTS)
        x, reference, weight = (lattice(y, stride).flatten(3) for y in (frames, background, weight))
        gain, offset = fit_gain(x, reference, weight, shared=rgb)
        # Fog, or waves on a plain scene, lower the gain too, but not the mean level.
        slope, level = gain.mean(1, keepdim=True), reference.mean((1, 3), keepdim=True)
        ratio = (offset.mean(1, keepdim=True).addcmul(slope, level) + 0.15).relu()
        ratio = (ratio / (level + 0.15).clamp(min=0.1)).square()
        brightness = slope.clamp(ratio.clamp(max=1), ratio.clamp(min=1)).clamp(min=0.1)
        left = (x - offset.addcmul(gain, reference)).detach().abs().mean(1, keepdim=True)
        misfit = weighted_mean(left.add_(0.003).log_(), weight, 3).exp() * weight.amax(3, True)
        return cls(*(y[..., None] for y in (gain, offset, brightness, misfit)))

    def apply(self, background: Tensor) -> Tensor:
        """The background as these frames would show it."""
        return torch.addcmul(self.offset, self.gain, background)

    def undo(self, frames: Tensor) -> Tensor:
        """The frames at the background's exposure."""
        return (frames - self.offset).mul_(1 / self.gain.clamp(min=0.1))
