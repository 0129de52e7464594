"""Frames at the working resolution, at which moving objects are found."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor

from ..background.clip import Clip
from ..background.exposure import above_dark
from ..background.scene import Estimate, Registered
from ..blocks import concatenate
from ..functional.filters import gradient_energy
from ..functional.indexing import every
from ..fusing import fused
from ..motion.mosaic import Mosaic

_WORKING_PIXELS = 50_000
_EDGE = 0.15  # a step of this share of the scene's range halves the cost of an outline along it


def working_factor(size: tuple[int, int]) -> int:
    """By how much to pool frames of this size."""
    if min(size) < 100 or 2 * size[0] * size[1] < _WORKING_PIXELS:
        return 1
    return max(2, math.ceil(math.sqrt(size[0] * size[1] / _WORKING_PIXELS)))


class Background(NamedTuple):
    """The mosaic as frames see it, and what follows from that, with RGB as luma and chroma."""

    images: Tensor  # in the clip's own channels
    known: Tensor
    lit: Tensor  # what a change of light multiplies: the levels above the dark, and the chroma
    edges: Tensor  # the squared gradient, in each channel
    brightness: Tensor  # of the luma, or of each channel that is not RGB: from 0.5 to 1.5

    @classmethod
    def of(cls, images: Tensor, known: Tensor, clip: Clip) -> Self:
        opponent = clip.to_opponent(images)
        level, chroma = opponent.tensor_split([1 if clip.rgb else images.shape[1]], 1)
        lit = torch.cat([above_dark(level), chroma], 1)
        return cls(images, known, lit, gradient_energy(opponent), 0.5 + level.clamp(0, 1))


class Pooled(NamedTuple):
    """A mosaic at the working resolution."""

    mosaic: Mosaic
    size: tuple[int, ...]  # of a frame
    canvas: tuple[int, ...]  # the size of its images before they were pooled
    still: Background | None  # what all frames from a still camera see of it

    @classmethod
    def of(cls, estimate: Estimate) -> Self:
        clip, factor = estimate.frames.clip, working_factor(estimate.frames.clip.size)
        small, size = estimate.mosaic.pooled(factor), tuple(-(-n // factor) for n in clip.size)
        still = Background.of(*small[:2], clip) if estimate.frames.placement is None else None
        return cls(small, size, tuple(estimate.mosaic.images.shape[-2:]), still)

    def background(self, frames: Registered) -> Background:
        if frames.placement is None:
            assert self.still is not None
            return self.still
        size = frames.clip.size
        placement = frames.placement.pooled(working_factor(size), size, self.canvas)
        return Background.of(*self.mosaic.view(placement, self.size), frames.clip)


class Working(NamedTuple):
    residual: Tensor  # (B, C, T, H, W): the frames less the mosaic, over their brightness
    weight: Tensor  # 0 where missing; it broadcasts to (B, 1, T, H, W)
    guide: tuple[Tensor, Tensor]  # near 0 across the frames' own edges, for TTVShrink
    background: Background

    def level(self, x: Tensor) -> Tensor:
        """The luma, or the mean of features."""
        return x[:, :1] if self.background.brightness.shape[1] == 1 else x.mean(1, keepdim=True)

    def gains(self, residual: Tensor) -> Tensor:
        """The change of light that would explain each pixel's residual."""
        return self.level(residual) / self.level(self.background.lit)

    @classmethod
    def of(cls, frames: Registered, pooled: Pooled, stride: int = 1) -> Working:
        """With a ``stride``, on a lattice of the working pixels, whose noise is the same."""
        clip, factor = frames.clip, working_factor(frames.clip.size)
        pieces = (clip.pick(run).pooled(factor) for run in clip.blocks())
        runs = ((every(values, stride), every(weight, stride)) for values, weight in pieces)
        values, weight = concatenate(runs, clip.length)
        return _subtract(frames, values, weight, pooled, stride)


@fused
def _subtract(
    frames: Registered, values: Tensor, weight: Tensor, pooled: Pooled, stride: int
) -> Working:
    clip, exposure, background = frames.clip, frames.exposure, pooled.background(frames)
    if stride > 1:
        background = Background(*(every(x, stride).contiguous() for x in background))
    values = values if clip.whole else values / weight.clamp(min=1e-3)
    weight, luma = weight.sign() * background.known, clip.luma(values)
    down, across = (_EDGE**2 / luma.diff(dim=dim).square().add_(_EDGE**2) for dim in (-2, -1))
    residual = (values - exposure.apply(background.images)).mul_(weight / exposure.brightness)
    return Working(clip.to_opponent(residual), weight, (down, across), background)
