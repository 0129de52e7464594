"""A window of video, normalised piece by piece as it is read."""

import math
from itertools import pairwise
from typing import NamedTuple, Self

import torch
from torch import Tensor

from .functional.cur import sample_evenly, sample_scattered
from .functional.robust import quantiles

Frames = slice | Tensor  # a range, or indices: (K,) for every clip or (B, K) for each

ALL = slice(None)

LUMA_WEIGHTS = _RED, _GREEN, _BLUE = 0.299, 0.587, 0.114
_BLOCK_SAMPLES = 700_000  # a few temporaries of this size fit a CPU's cache
_GPU_BLOCK_SAMPLES = 1 << 25


class Clip(NamedTuple):
    """Frames as the user gave them, and how to bring them to a common scale.

    No floating-point copy of the whole window is ever made: that bounds memory on large frames.
    """

    video: Tensor  # (B, C, T, H, W), of any type
    valid: Tensor | None  # (B, 1, T, H, W), boolean
    black: Tensor  # (B, 1, 1, 1, 1): the level that becomes 0
    scale: Tensor  # (B, 1, 1, 1, 1): the range that becomes 1
    rgb: bool

    @classmethod
    def robust(cls, video: Tensor, valid: Tensor | None, rgb: bool) -> Self:
        """Scale each clip so that 98% of a typical frame's pixels lie in [0, 1]."""
        raw = cls._raw(video, valid, rgb)
        values, weight = raw._levels(sample_evenly(raw.length, 9, video.device))
        points = sample_scattered(values.shape[2], 2048, video.device)
        present = weight[..., points]
        low, high = quantiles(values[..., points], present, 0.01, 0.99)
        (black,), (scale,) = (
            quantiles(x.mT, present.amax(2)[:, None], 0.75) for x in (low, high - low)
        )
        # A scene that is flat but for its target has no other scale than that.
        return raw._scaled(black, torch.where(scale > 0, scale, _extremes(values, weight)[1]))

    @classmethod
    def unit_range(cls, video: Tensor, valid: Tensor | None, rgb: bool) -> Self:
        """Scale each clip to span [0, 1]."""
        raw = cls._raw(video, valid, rgb)
        return raw._scaled(*_extremes(*raw._levels(ALL)))

    @classmethod
    def _raw(cls, video: Tensor, valid: Tensor | None, rgb: bool) -> Self:
        dtype = torch.float64 if video.dtype == torch.float64 else torch.float32
        zero = video.new_zeros(len(video), 1, 1, 1, 1, dtype=dtype)
        return cls(video, valid, zero, zero + 1, rgb)

    def _levels(self, frames: Frames) -> tuple[Tensor, Tensor]:
        values, weight = self.read(frames)
        values = self.luma(values) if self.rgb else values
        return values.movedim(1, 2).flatten(2), weight.expand_as(values).movedim(1, 2).flatten(2)

    def _scaled(self, black: Tensor, scale: Tensor) -> Self:
        scale = torch.where(scale > 0, scale, 1)
        return self._replace(black=black.view_as(self.black), scale=scale.view_as(self.scale))

    @property
    def length(self) -> int:
        return self.video.shape[2]

    @property
    def size(self) -> tuple[int, int]:
        return self.video.shape[3], self.video.shape[4]

    def read(self, frames: Frames = ALL, stride: int = 1) -> tuple[Tensor, Tensor]:
        """Normalised values, 0 where missing, and a one-channel weight that is 0 there, else 1."""
        values = select(lattice(self.video, stride), frames).to(self.scale.dtype)
        if self.video.is_floating_point():
            values, weight = _finite(values)
        else:
            weight = torch.ones_like(values[:, :1])
        if self.valid is not None:
            weight = weight * select(lattice(self.valid, stride), frames)
        return values.sub_(self.black).mul_(weight / self.scale), weight

    def restore(self, values: Tensor) -> Tensor:
        """Normalised values in the input's units."""
        return (values * self.scale).add_(self.black)

    def luma(self, values: Tensor) -> Tensor:
        """One channel that stands for all: the luma of RGB, or the mean of features."""
        if not self.rgb:
            return values.mean(1, keepdim=True) if values.shape[1] > 1 else values
        red, green, blue = values.split(1, 1)
        # Written around green, so that grey repeated to RGB comes back exactly.
        return green.add(red - green, alpha=_RED).add(blue - green, alpha=_BLUE)

    def to_opponent(self, values: Tensor) -> Tensor:
        """RGB as luma, blue less luma and red less luma. Other channels stay as they are."""
        if not self.rgb:
            return values
        luma = self.luma(values)
        return torch.cat([luma, values[:, 2:] - luma, values[:, :1] - luma], 1)

    def from_opponent(self, values: Tensor) -> Tensor:
        if not self.rgb:
            return values
        luma, blue, red = values.split(1, 1)
        green = luma - (_RED * red + _BLUE * blue) / _GREEN
        return torch.cat([luma + red, green, luma + blue], 1)

    def crop(self, frames: slice) -> "Clip":
        valid = None if self.valid is None else self.valid[:, :, frames]
        return self._replace(video=self.video[:, :, frames], valid=valid)

    def blocks(self, frames: slice) -> list[slice]:
        """Even runs of frames that are cheap to work on at once."""
        if torch.compiler.is_compiling():
            return [frames]
        budget = _BLOCK_SAMPLES if self.video.is_cpu else _GPU_BLOCK_SAMPLES
        total = frames.stop - frames.start
        count = max(1, total // max(1, budget // math.prod(self.size)))
        # Runs of one length are compiled only once.
        even = (n for n in range(2 * count // 3 + 1, 3 * count // 2 + 1) if total % n == 0)
        count = min(even, key=lambda n: abs(n - count), default=count)
        edges = [frames.start + total * index // count for index in range(count + 1)]
        return [slice(*pair) for pair in pairwise(edges)]

    def stride_for(self, points: int) -> int:
        """The spacing of a lattice of at least about so many pixels."""
        return max(1, min(math.isqrt(math.prod(self.size) // points), *self.size))


def _finite(values: Tensor) -> tuple[Tensor, Tensor]:
    """A copy with 0 for what is not finite, and 1 where every channel is finite, else 0."""
    total = values.detach().sum(1, keepdim=True) if values.shape[1] > 1 else values.detach()
    # Each spelling is several times faster than the other, one compiled and one eager.
    if torch.compiler.is_compiling():
        finite = total.abs() < torch.inf
        return torch.where(finite, values, 0), finite.to(values.dtype)
    return values.nan_to_num(0, 0, 0), (total * 0).add_(1).nan_to_num_(0)


def _extremes(values: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Each clip's least value and its range, both 0 if it has no values."""
    low, high = (
        torch.where(weight > 0, sign * values, torch.inf).amin((1, 2), True) for sign in (1, -1)
    )
    return low.nan_to_num(0, 0, 0), (-high - low).nan_to_num(0, 0, 0)


def lattice(images: Tensor, stride: int) -> Tensor:
    """The middle pixel of each square of side ``stride``."""
    return images[..., stride // 2 :: stride, stride // 2 :: stride]


def select(video: Tensor, frames: Frames) -> Tensor:
    """Frames of a ``(B, C, T, ...)`` tensor."""
    if isinstance(frames, slice) or frames.ndim == 1:
        return video[:, :, frames]
    clips = torch.arange(len(video), device=video.device)[:, None, None]
    channels = torch.arange(video.shape[1], device=video.device)[:, None]
    return video[clips, channels, frames[:, None]]


def take(x: Tensor, index: Tensor) -> Tensor:
    """``x[b, index[b]]`` for each clip ``b``."""
    return x[torch.arange(len(x), device=x.device)[:, None], index]
