"""Frames, normalised piece by piece as they are read."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor

from ..blocks import blocks
from ..frames import Frames
from ..functional.cur import sample_evenly, sample_scattered
from ..functional.filters import mean_pool
from ..functional.indexing import ALL, Index, lattice, select
from ..functional.robust import quantiles
from ..trees import map_tensors

NO_DATA = 1e18  # as large as this is a fill value, such as GDAL's or NetCDF's. Its square overflows
LUMA_WEIGHTS = _RED, _GREEN, _BLUE = 0.299, 0.587, 0.114


class Clip(NamedTuple):
    """Frames as the user gave them, and how to bring them to a common scale.

    No floating-point copy of the whole window is ever made: that bounds memory on large frames.
    """

    video: Tensor  # (B, C, T, H, W), of any type
    valid: Tensor | None  # (B, 1, T, H, W), boolean
    black: Tensor  # (B, 1, 1, 1, 1): the level that becomes 0
    scale: Tensor  # (B, 1, 1, 1, 1): the range that becomes 1
    rgb: bool
    whole: bool  # no pixel is missing, which spares the passes that would look after them

    @classmethod
    def robust(cls, frames: Frames, rgb: bool, ask: bool) -> Self:
        """Scale each clip so that 98% of a typical frame's pixels lie in [0, 1]."""
        raw, device = cls._raw(frames, rgb, ask), frames.video.device
        few = raw.pick(sample_evenly(raw.length, 9, device))
        values, weight = few._points(sample_scattered(math.prod(raw.size), 2048, device))._levels()
        present = torch.ones_like(values) if weight is None else weight
        low, high = quantiles(values, present, 0.01, 0.99)
        (black,), (scale,) = (
            quantiles(x.mT, present.amax(2)[:, None], 0.75) for x in (low, high - low)
        )
        if not (ask and (scale > 0).all()):  # a scene may be flat but for its target
            scale = torch.where(scale > 0, scale, _extremes(*few._levels())[1])
        return raw._scaled(black, scale)

    @classmethod
    def unit_range(cls, frames: Frames, rgb: bool) -> Self:
        """Scale each clip to span [0, 1]."""
        raw = cls._raw(frames, rgb, ask=not torch.compiler.is_compiling())
        return raw._scaled(*_extremes(*raw._levels()))

    @classmethod
    def of(cls, frames: Frames, rgb: bool, ask: bool, black: Tensor, scale: Tensor) -> Self:
        """With ``ask``, wait for the device to say whether every pixel is finite."""
        video, valid = frames
        whole = valid is None and (
            not video.is_floating_point()
            or (ask and all(abs(float(x)) < NO_DATA for x in video.detach().aminmax()))
        )
        return cls(video, valid, black, scale, rgb, whole)

    @classmethod
    def _raw(cls, frames: Frames, rgb: bool, ask: bool) -> Self:
        dtype = torch.float64 if frames.video.dtype == torch.float64 else torch.float32
        zero = frames.video.new_zeros(len(frames.video), 1, 1, 1, 1, dtype=dtype)
        return cls.of(frames, rgb, ask, zero, zero + 1)

    def _points(self, pixels: Tensor) -> Clip:
        """The pixels of these numbers, as frames of one row."""

        def points(x: Tensor) -> Tensor:
            return select(x.flatten(3).transpose(2, 3), pixels).transpose(2, 3)[:, :, :, None]

        return self.with_frames(map_tensors(points, Frames(self.video, self.valid)))

    def _levels(self) -> tuple[Tensor, Tensor | None]:
        """Each frame's values in a row, and their weight unless the clip is whole."""
        values, weight = self.pixels()
        values = self.luma(values) if self.rgb else values
        weights = None if self.whole else weight.expand_as(values).movedim(1, 2).flatten(2)
        return values.movedim(1, 2).flatten(2), weights

    def _scaled(self, black: Tensor, scale: Tensor) -> Self:
        scale = torch.where(scale > 0, scale, 1)
        return self._replace(black=black.view_as(self.black), scale=scale.view_as(self.scale))

    @property
    def length(self) -> int:
        return self.video.shape[2]

    @property
    def size(self) -> tuple[int, int]:
        return self.video.shape[3], self.video.shape[4]

    def pixels(self, frames: Index = ALL, stride: int = 1) -> tuple[Tensor, Tensor]:
        """Finite values in the input's units, and a weight that is 0 where missing, else 1.

        The weight has one channel, and in a whole clip one pixel. The values may be a view.
        """
        values = select(lattice(self.video, stride), frames).to(self.scale.dtype)
        if self.whole:
            return values, torch.ones_like(values[:, :1, :, :1, :1])
        if self.video.is_floating_point():
            values, weight = _finite(values)
        else:
            weight = torch.ones_like(values[:, :1])
        if self.valid is not None:
            weight = weight * select(lattice(self.valid, stride), frames)
        return values, weight

    def weight(self) -> Tensor:
        """That of :meth:`pixels` alone."""
        if self.whole:
            return self.scale.new_ones(len(self.video), 1, self.length, 1, 1)
        return self.pixels()[1]

    def read(self, frames: Index = ALL, stride: int = 1) -> tuple[Tensor, Tensor]:
        """:meth:`pixels`, normalised, and 0 where missing."""
        values, weight = self.pixels(frames, stride)
        return (values - self.black).mul_(weight / self.scale), weight

    def pooled(self, factor: int, luma: bool = False) -> tuple[Tensor, Tensor]:
        """:meth:`read`, or its luma, and the weight, each as its mean over squares."""
        if self.video.dtype != torch.uint8:
            values, weight = self.pixels()
        else:  # bytes stay bytes until they are added up
            values, weight = self.video, self.weight() if self.valid is None else self.valid.byte()
        values = mean_pool(values if self.whole else values * weight.to(values.dtype), factor)
        weight = mean_pool(weight, factor).to(self.scale.dtype)
        values = (values - self.black * weight).div_(self.scale)
        return self.luma(values) if luma else values, weight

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

    def without(self, pixels: Tensor, ask: bool) -> Clip:
        """With these ``(B, 1, 1, H, W)`` missing. With ``ask``, a whole clip may stay whole."""
        if ask and not pixels.any():
            return self
        valid = ~pixels if self.valid is None else self.valid & ~pixels
        return self._replace(valid=valid.expand(-1, -1, self.length, -1, -1), whole=False)

    def pick(self, frames: Index) -> Clip:
        return self.with_frames(Frames(self.video, self.valid).pick(frames))

    def with_frames(self, frames: Frames) -> Clip:
        """Some of its frames, picked already."""
        return Clip(*frames, self.black, self.scale, self.rgb, self.whole)

    def rows(self, rows: slice) -> Clip:
        valid = None if self.valid is None else self.valid[..., rows, :]
        return self._replace(video=self.video[..., rows, :], valid=valid)

    def blocks(self) -> list[slice]:
        """Even runs of frames that are cheap to work on at once."""
        return blocks(self.length, self.video, max(2, self.video.shape[1]))


def _finite(values: Tensor) -> tuple[Tensor, Tensor]:
    """A copy with 0 for NaN, infinity and fill values, and 1 where no channel has one, else 0."""
    total = values.detach().sum(1, keepdim=True) if values.shape[1] > 1 else values.detach()
    # Each spelling is several times faster than the other, one compiled and one eager.
    if torch.compiler.is_compiling():
        finite = total.abs() < NO_DATA
        return torch.where(finite, values, 0), finite.to(values.dtype)
    weight = (total * (torch.finfo(total.dtype).max / NO_DATA)).mul_(0).add_(1).nan_to_num_(0)
    return values.nan_to_num(0, 0, 0).mul_(weight), weight


def _extremes(values: Tensor, weight: Tensor | None) -> tuple[Tensor, Tensor]:
    """Each clip's least value and its range, both 0 if it has no values."""
    low, high = (
        values if weight is None else values.where(weight > 0, far)
        for far in (torch.inf, -torch.inf)
    )
    low, high = low.amin((1, 2), True), high.amax((1, 2), True)
    return low.nan_to_num(0, 0, 0), (high - low).nan_to_num(0, 0, 0)
