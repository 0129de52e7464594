"""Compact spots in single frames of a residual."""

from functools import reduce
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from ..functional.extremes import larger, smaller
from ..functional.filters import (
    blur,
    dilate,
    max_pool,
    mean_pool,
    min_pool,
    repeat_up,
    ring_max,
)
from ..functional.shrink import gate
from ..motion import affine
from ..values import Positive, check_count
from .noise import LocalNoise, speckiness

Polarity = Literal["both", "bright", "dark"]

_POLARITIES = {"both": slice(0, 2), "bright": slice(0, 1), "dark": slice(1, 2)}


class Spots(NamedTuple):
    """The best spot near each cell. ``slope·(smooth − level)`` is positive on its own pixels."""

    strength: Tensor  # in units of the noise
    slope: Tensor
    level: Tensor


class SpotFeatures(NamedTuple):
    """What single frames show, before their neighbours are consulted."""

    smooth: Tensor  # (B, C, T, H, W): the residual, lightly blurred
    spots: Spots  # (B, C, T, H/2, W/2)
    peaks: Tensor  # (B, C, T, H/4, W/4): the strongest spot centred in each cell
    specks: Tensor  # (B, C, T, 1, 1): from 0 for Gaussian noise to 1 for compression's specks


class BackgroundFeatures(NamedTuple):
    """The background in cells of 2x2 pixels, at one scale. A still camera's serves all frames."""

    leak: Tensor  # the variance that it adds to the residual
    dip: Tensor  # for bright spots, then for dark: its furthest pixel in the other direction
    hole: Tensor  # likewise, how far that leads the ring around it


class _Cells(NamedTuple):
    """The residual in those cells. The last two have a first axis: bright, then dark."""

    mean: Tensor
    peak: Tensor  # its furthest pixel in that direction
    top: Tensor  # the peak at the finest scale, at which outlines are drawn

    @classmethod
    def of(cls, smooth: Tensor) -> _Cells:
        peak = _extremes(smooth)
        return cls(mean_pool(smooth, 2), peak, peak)

    @property
    def grain(self) -> Tensor:
        """The residual's range within each cell."""
        return self.peak[0] + self.peak[1]


class SpotFinder(nn.Module):
    """Measure spots at a few scales, in units of the local noise.

    A spot's strength is the least of its contrast in the residual, its lead over a ring around it
    there, and its lead over that ring in the frame itself. Edges, branches and misaligned poles
    fail a ring; so does the hole that a slow target leaves in the background. A spot's mask is the
    pixels above a share of its peak.
    """

    def __init__(self, polarity: Polarity, scales: int) -> None:
        super().__init__()
        if polarity not in _POLARITIES:
            raise ValueError(
                f"polarity: expected one of {', '.join(_POLARITIES)}, got {polarity!r}"
            )
        self.polarity = polarity
        self.scales = check_count("scales", scales)
        self.noise = LocalNoise()
        self.ring_weight = Positive(1.3)
        self.ring_allowance = Positive(1.7)  # a ring's maximum is high from noise alone
        self.compactness = Positive(0.25)  # the share of its contrast by which a spot leads
        self.frame_weight = Positive(3.0)
        self.scale_discount = Positive(0.8)
        self.outline = Positive(0.52)  # of the peak

    def describe(
        self, scene: Tensor, moving: Tensor | float = 0.0
    ) -> tuple[BackgroundFeatures, ...]:
        """The background at each scale. ``moving`` is 1 for a clip where it had to be warped."""
        background = []
        for _ in range(self.scales):
            scene = blur(scene, middle=3)
            dip, scene = _extremes(scene).flip(0)[_POLARITIES[self.polarity]], mean_pool(scene, 2)
            leak = self.noise.leak(scene * (1 + moving))
            background.append(BackgroundFeatures(leak, dip, (dip - ring_max(dip)).relu_()))
        return tuple(background)

    def forward(
        self,
        residual: Tensor,
        background: tuple[BackgroundFeatures, ...],
        moving: Tensor | float,
        threshold: Tensor,
        present: Tensor | float = 1.0,
        weight: Tensor | None = None,
    ) -> SpotFeatures:
        smooth = blur(residual, middle=3)
        levels = [_Cells.of(smooth)]
        for _ in range(1, self.scales):
            coarser = _Cells.of(blur(levels[-1].mean, middle=3))
            levels.append(coarser._replace(top=max_pool(levels[-1].top, 2)))
        specks = speckiness(levels[0].grain, present)
        trust = 1 - 0.75 * (specks + 0.2 * moving).clamp(max=1)

        peaks, found = [], []
        known = None if weight is None or weight.shape[-2:] == (1, 1) else mean_pool(weight, 4)
        for scale, (cells, scene) in enumerate(zip(levels, background, strict=True)):
            surround = blur(blur(cells.mean), 2)
            known = None if known is None else mean_pool(known, 2)
            unit = self.noise(cells.mean - surround, cells.grain, scene.leak, specks, known)
            peak = cells.peak[_POLARITIES[self.polarity]]
            contrast = peak.addcmul(surround, self.signs(unit), value=-1).mul_(unit)
            strength = self.compact(contrast, peak, scene, unit, trust, threshold)
            strength = strength * self.scale_discount() ** scale if scale else strength
            peaks.append(reduce(larger, strength))
            found.append(self.outlined(strength, cells.top, surround, unit, scale))

        best = found[-1]
        for own in reversed(found[:-1]):
            best = Spots(*(repeat_up(x, 2, own.level) for x in best))
            # The finer scale keeps neighbours apart, so it wins whenever it sees the spot well.
            enough = smaller(best.strength, larger(threshold, best.strength / 2))
            beaten = gate(enough - own.strength, 0)
            best = Spots(*(a.lerp(b, beaten) for a, b in zip(own, best, strict=True)))
        small = reduce(larger, [max_pool(peaks[0], 2), *peaks[1:2]])
        # After a warp the grain is uneven anyway, and the noise has allowed for that.
        return SpotFeatures(smooth, best, small, specks * (1 - moving))

    def signs(self, like: Tensor) -> Tensor:
        return affine.pair(1, -1, like).view(2, 1, 1, 1, 1, 1)[_POLARITIES[self.polarity]]

    def compact(
        self,
        contrast: Tensor,
        peak: Tensor,
        scene: BackgroundFeatures,
        unit: Tensor,
        trust: Tensor,
        threshold: Tensor,
    ) -> Tensor:
        """Each cell's contrast, cut down to its leads over the rings."""
        # A lead must grow with the contrast, or the tip of any bright branch would have enough.
        need = (contrast - threshold).relu_() * -self.compactness()
        lead = need.addcmul(peak - ring_max(peak), unit)
        lead = lead.add_(self.ring_allowance()).mul_(self.ring_weight())
        seen = peak - scene.dip
        frame_lead = need.addcmul_(seen - ring_max(seen), unit).mul_(self.frame_weight())
        # On texture no spot leads in the frame. It still counts if it is not the hole that a spot
        # in the background leaves, though in clutter or after a warp it counts for less.
        unexplained = smaller(contrast.addcmul(scene.hole, unit, value=-2), lead).mul_(trust)
        return reduce(smaller, (contrast, lead, larger(frame_lead, unexplained)))

    def outlined(
        self, strength: Tensor, top: Tensor, surround: Tensor, unit: Tensor, scale: int
    ) -> Spots:
        """The spots at one scale. Any spot reaches into the cells around its peak."""
        strengths, tops = dilate(strength), dilate(top[_POLARITIES[self.polarity]])
        strength, top, sign = strengths[0], tops[0], self.signs(unit)[0]
        if self.polarity == "both":
            dark = gate(strengths[1] - strength, 0)
            strength, top, sign = (
                larger(strength, strengths[1]),
                top.lerp(tops[1], dark),
                1 - 2 * dark,
            )
        base = smaller(
            surround * sign, blur(surround, 4).mul_(sign)
        )  # a wide spot lifts its surround
        outline = self.outline() * (1.18 if scale == 0 else 1)  # the blur widens the smallest
        return Spots(strength, unit * sign, base.lerp(top, outline).mul_(sign))


def _extremes(x: Tensor) -> Tensor:
    """The highest value in each cell of 2x2 pixels, and the negated lowest."""
    return torch.stack([max_pool(x, 2), min_pool(x, 2).neg()])
