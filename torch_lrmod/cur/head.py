"""Scoring small targets in the residual that the background leaves."""

from functools import reduce
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..functional.filters import (
    blur,
    dilate,
    erode,
    gradient_energy,
    max_pool,
    mean_pool,
    repeat_up,
    ring_max,
    smooth_up,
)
from ..values import Positive, check_count

Polarity = Literal["both", "bright", "dark"]

_WHITE_DETAIL = 0.65  # white noise's detail over its grain, and a little more
_SIGNS = {"both": (1, -1), "bright": (1,), "dark": (-1,)}


class Spots(NamedTuple):
    """The best spot near each cell of 2x2 pixels. All are ``(B, C, T, H/2, W/2)``."""

    strength: Tensor  # in units of the local noise
    slope: Tensor  # ``slope·residual + intercept`` is positive on the spot's own pixels
    intercept: Tensor

    def prefer(self, other: "Spots", enough: Tensor | None = None) -> "Spots":
        """Take the other's spot where it is the stronger, unless this one is strong ``enough``."""
        lead = other.strength - self.strength
        lead = lead if enough is None else torch.minimum(lead, enough - self.strength)
        choice = lead.detach().sign().relu()
        return Spots(*(own.lerp(theirs, choice) for own, theirs in zip(self, other, strict=True)))


class Sightings(NamedTuple):
    """What single frames show, before their neighbours are consulted."""

    smooth: Tensor  # the residual, lightly blurred
    spots: Spots
    peaks: Tensor  # the strongest spot centred in each cell of 4x4 pixels


class SpotHead(nn.Module):
    """Turn a residual into a logit that is positive on small, compact, moving spots.

    A spot's strength, at each of a few scales, is the least of its contrast in the residual, its
    lead over a ring around it there, and its lead over that ring in the frame itself, all over the
    local noise. Edges, branches and misaligned poles fail a ring; so does the hole that a slow
    target leaves in the background. Spots along a path through the neighbouring frames then add to
    it. A spot's mask is the pixels above a share of its peak.

    Args:
        threshold: the strength at which the score is 0.
        polarity: whether targets are brighter or darker than their background.
        scales: each one doubles the largest target, from about 4 pixels across.
    """

    reach = 8  # frames each way along a path

    def __init__(self, threshold: float = 6.0, polarity: Polarity = "both", scales: int = 3) -> None:
        super().__init__()
        if polarity not in _SIGNS:
            raise ValueError(f"polarity: expected one of {', '.join(_SIGNS)}, got {polarity!r}")
        self.polarity = polarity
        self.scales = check_count("scales", scales)
        self.threshold = Positive(threshold, "threshold")
        self.noise_floor = Positive(0.0015)  # of the scene's range
        self.clutter_weight = Positive(1.5)
        self.edge_leak = Positive(0.07)  # of the background's gradient
        self.spot_leak = Positive(0.16)  # of the background's own spots
        self.ring_weight = Positive(1.5)
        self.ring_allowance = Positive(1.0)  # a ring's maximum is high from noise alone
        self.frame_weight = Positive(3.0)
        self.scale_discount = Positive(0.8)
        self.path_weight = Positive(3.0)
        self.path_noise = Positive(3.1)  # the mean strength of the best path through noise
        self.path_cap = Positive(4.6)  # one bright flash is no path
        self.echo = Positive(0.22)  # of the strongest spot nearby
        self.outline = Positive(0.55)  # of the peak

    def forward(self, residual: Tensor, background: Tensor) -> Tensor:
        """Score ``(B, C, T, H, W)``, normalised, as ``(B, 1, T, H, W)``."""
        return self.score(self.sight(residual, background))

    def sight(self, residual: Tensor, background: Tensor) -> Sightings:
        """Find spots frame by frame."""
        frames, levels = residual + background, []
        for scale in range(self.scales):
            levels.append(self.sight_at(residual, frames, self.scale_discount() ** scale))
            residual, frames = mean_pool(residual, 2), mean_pool(frames, 2)
        spots = levels[-1].spots
        for finer in reversed(levels[:-1]):
            coarser = Spots(*(repeat_up(x, 2, finer.spots.strength) for x in spots))
            spots = finer.spots.prefer(coarser, self.threshold())
        peaks = [max_pool(levels[0].peaks, 2), *(level.peaks for level in levels[1:2])]
        return Sightings(levels[0].smooth, spots, reduce(torch.maximum, peaks))

    def sight_at(self, residual: Tensor, frames: Tensor, discount: Tensor) -> Sightings:
        smooth, frames = blur(residual, middle=3), blur(frames, middle=3)
        cells = mean_pool(smooth, 2)
        surround = blur(blur(cells), 2)
        noise = self.local_noise(cells - surround, residual[..., ::2, ::2] - smooth[..., ::2, ::2], mean_pool(frames, 2) - cells)
        wide = blur(surround, 4)
        unit, found, strengths = noise.reciprocal(), [], []
        for sign in _SIGNS[self.polarity]:
            peak, seen = (max_pool(x if sign > 0 else -x, 2) for x in (smooth, frames))
            contrast = peak.sub(surround, alpha=sign)
            lead = self.ring_allowance().addcmul(peak - ring_max(peak), unit) * self.ring_weight()
            frame_lead = (seen - ring_max(seen)) * unit * self.frame_weight()
            strength = reduce(torch.minimum, (contrast * unit, lead, frame_lead)) * discount
            # A spot reaches into the cells around its peak.
            top = dilate(peak)
            base = torch.minimum(surround * sign, wide * sign)
            strengths.append(strength)
            slope = unit * 8
            found.append(Spots(dilate(strength), slope * sign, -slope * base.lerp(top, self.outline())))
        return Sightings(smooth, reduce(Spots.prefer, found), reduce(torch.maximum, strengths))

    def local_noise(self, detail: Tensor, grain: Tensor, background: Tensor) -> Tensor:
        """How strong a spot the noise and clutter around each cell could make.

        Args:
            detail: the residual at the targets' scale.
            grain: the residual at a finer one.
            background: whose edges and spots leak into the residual.
        """
        spread = mean_pool(detail.abs(), 4)
        # A target is not noise: no cell may much exceed the plateau that it stands on.
        plateau, typical = dilate(erode(spread)), spread.mean((-2, -1), keepdim=True)
        spread = torch.minimum(spread, torch.maximum(2.5 * plateau, 2 * typical))
        spread, grain = blur(blur(spread)), blur(blur(mean_pool(grain.abs(), 4)))
        # What white noise of that grain does not explain is clutter, which has heavier tails.
        clutter = (spread - _WHITE_DETAIL * grain).relu()
        variance = (1.4 * spread + self.clutter_weight() * clutter).square() + self.noise_floor() ** 2

        spots = dilate((background - blur(blur(background), 2)).square())
        leaks = self.edge_leak() ** 2 * blur(gradient_energy(background)) + self.spot_leak() ** 2 * spots
        return (smooth_up(variance, 4, detail) + leaks).sqrt()

    def score(
        self, sightings: Sightings, before: Tensor | None = None, after: Tensor | None = None
    ) -> Tensor:
        """The logit. ``before`` and ``after`` are the peaks in the frames around, if any."""
        smooth, (strength, slope, intercept), peaks = sightings
        earlier = peaks[:, :, :0] if before is None else before[:, :, -self.reach :]
        later = peaks[:, :, :0] if after is None else after[:, :, : self.reach]
        support = self.path_support(torch.cat([earlier, peaks, later], 2))
        support = support.narrow(2, earlier.shape[2], strength.shape[2])
        # A strong target leaves ripples in the background around it.
        bar = torch.maximum(self.threshold() - self.path_weight() * support, self.echo() * dilate(peaks, 3))
        margin = strength - repeat_up(bar, 2, strength)
        margin, slope, intercept = (repeat_up(x, 2, smooth) for x in (margin, slope, intercept))
        outline = intercept.addcmul(slope, smooth)
        score = torch.where(outline > 0, margin, torch.minimum(margin, outline))
        return score.amax(1, keepdim=True) if score.shape[1] > 1 else score

    def path_support(self, strength: Tensor) -> Tensor:
        """The mean strength, above noise, on the best path through each cell. It moves a cell a frame."""
        strength = torch.minimum(strength, self.path_cap()) - self.path_noise()
        total = torch.zeros_like(strength)
        for shift in ((1, -1), (-1, 1)):
            path = torch.zeros_like(strength)
            for _ in range(self.reach):
                path = F.pad(dilate(path + strength), (0, 0, 0, 0, *shift))
            total = total + path
        return total.relu() / (2 * self.reach)
