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
    min_pool,
    repeat_up,
    ring_max,
    smooth_up,
)
from ..functional.shrink import gate
from ..values import Positive, check_count

Polarity = Literal["both", "bright", "dark"]

_WHITE_DETAIL = 0.42  # white noise's detail over its grain, and a little more
_POLARITIES = {"both": slice(0, 2), "bright": slice(0, 1), "dark": slice(1, 2)}


class Sightings(NamedTuple):
    """What single frames show, before their neighbours are consulted."""

    smooth: Tensor  # (B, C, T, H, W): the residual, lightly blurred
    # (3, B, C, T, H/2, W/2): the best spot near each cell, as its strength in units of the noise,
    # then a slope and an intercept that take `smooth` above 0 on the spot's own pixels.
    spots: Tensor
    peaks: Tensor  # (B, C, T, H/4, W/4): the strongest spot centred in each cell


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
        if polarity not in _POLARITIES:
            raise ValueError(f"polarity: expected one of {', '.join(_POLARITIES)}, got {polarity!r}")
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

    def forward(self, residual: Tensor, scene: Tensor) -> Tensor:
        """Score a normalised residual ``(B, C, T, H, W)``, as ``(B, 1, T, H, W)``.

        ``scene`` is the background, or a single frame of it that serves for all.
        """
        sightings = self.sight(residual, scene)
        return self.score(sightings, self.with_neighbours(sightings.peaks, None, None))

    def sight(self, residual: Tensor, scene: Tensor) -> Sightings:
        """Find spots frame by frame."""
        smooths, spots, peaks = [], [], []
        for scale in range(self.scales):
            smooth, scene = blur(residual, middle=3), blur(scene, middle=3)
            extremes = _extremes(smooth), _extremes(scene).flip(0)
            residual, scene = mean_pool(smooth, 2), mean_pool(scene, 2)
            strength, found = self.sight_at(residual, scene, *extremes, self.scale_discount() ** scale)
            smooths.append(smooth), spots.append(found), peaks.append(strength)
        best = spots[-1]
        for finer in reversed(spots[:-1]):
            best = _prefer(finer, repeat_up(best, 2, finer), self.threshold())
        return Sightings(smooths[0], best, reduce(torch.maximum, [max_pool(peaks[0], 2), *peaks[1:2]]))

    def sight_at(
        self, cells: Tensor, scene: Tensor, peak: Tensor, dip: Tensor, discount: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The strength in each cell at one scale, and the best spot near it.

        Args:
            cells, scene: the mean of each cell of the residual, and of the background.
            peak, dip: for each polarity, the residual's furthest pixel in that direction, and the
                background's in the other.
        """
        wanted = _POLARITIES[self.polarity]
        sign = (1 - 2 * torch.arange(2, dtype=cells.dtype, device=cells.device)).view(2, 1, 1, 1, 1, 1)
        unit = self.local_noise(cells, surround := blur(blur(cells), 2), peak.sum(0), scene).reciprocal()
        sign, peak, seen = sign[wanted], peak[wanted], peak[wanted] - dip[wanted]
        base = surround * sign
        lead = self.ring_allowance().addcmul(peak - ring_max(peak), unit) * self.ring_weight()
        frame_lead = (seen - ring_max(seen)) * (unit * self.frame_weight())
        strength = reduce(torch.minimum, ((peak - base) * unit, lead, frame_lead)) * discount

        # A wide spot lifts its own surround, and any spot reaches into the cells around its peak.
        level = torch.minimum(base, blur(surround, 4) * sign).lerp(dilate(peak), self.outline())
        spots = torch.stack([dilate(strength), unit * sign, -unit * level], 1)
        return reduce(torch.maximum, strength), reduce(_prefer, spots)

    def local_noise(self, cells: Tensor, surround: Tensor, grain: Tensor, background: Tensor) -> Tensor:
        """How strong a spot the noise and clutter around each cell could make.

        Args:
            cells, surround: the residual, and its mean around each cell.
            grain: its range within each cell.
            background: whose edges and spots leak into the residual.
        """
        spread = mean_pool((cells - surround).abs(), 4)
        # A target is not noise: no cell may much exceed the plateau that it stands on.
        plateau, typical = dilate(erode(spread)), spread.mean((-2, -1), keepdim=True)
        spread = torch.minimum(spread, torch.maximum(2.5 * plateau, 2 * typical))
        spread, grain = blur(blur(torch.stack([spread, mean_pool(grain, 4)])))
        # What white noise of that grain does not explain is clutter, which has heavier tails.
        clutter = (spread - _WHITE_DETAIL * grain).relu()
        variance = (1.4 * spread + self.clutter_weight() * clutter).square() + self.noise_floor() ** 2

        spots = dilate((background - blur(blur(background), 2)).square())
        leaks = self.edge_leak() ** 2 * blur(gradient_energy(background)) + self.spot_leak() ** 2 * spots
        return (smooth_up(variance, 4, cells) + leaks).sqrt()

    def with_neighbours(self, peaks: Tensor, before: Tensor | None, after: Tensor | None) -> Tensor:
        """Peaks, with ``reach`` frames more at each end: from the frames around, or else neutral."""
        neutral = self.path_noise().expand(*peaks.shape[:2], self.reach, *peaks.shape[3:])
        before = neutral if before is None else before[:, :, -self.reach :]
        return torch.cat([before, peaks, neutral if after is None else after[:, :, : self.reach]], 2)

    def score(self, sightings: Sightings, path: Tensor) -> Tensor:
        """The logit. ``path`` is the sightings' peaks :meth:`with_neighbours`."""
        smooth, (strength, slope, intercept), peaks = sightings
        support = self.path_weight() * self.path_support(path)
        # A strong target leaves ripples in the background around it.
        bar = torch.maximum(self.threshold() - support, self.echo() * dilate(peaks, 3))
        margin = strength - repeat_up(bar, 2, strength)
        # Steep inside the outline, so that a spot's own pixels score its margin.
        margin, slope, intercept = (repeat_up(x, 2, smooth) for x in (margin, 200 * slope, 200 * intercept))
        outline = F.leaky_relu(intercept.addcmul(slope, smooth), 0.02)
        score = torch.minimum(margin, outline)
        return score.amax(1, keepdim=True) if score.shape[1] > 1 else score

    def path_support(self, peaks: Tensor) -> Tensor:
        """The mean strength above noise on the best path through each cell, at a cell a frame."""
        reach, length = self.reach, peaks.shape[2] - 2 * self.reach
        gains = torch.minimum(peaks, self.path_cap()) - self.path_noise()
        paths = gains.new_zeros(())
        for lag in range(reach, 0, -1):
            ends = [gains.narrow(2, reach + shift, length) for shift in (-lag, lag)]
            paths = dilate(paths + torch.stack(ends))
        return (paths[0] + paths[1]).relu() / (2 * reach)


def _extremes(x: Tensor) -> Tensor:
    """The highest value in each cell of 2x2 pixels, and the negated lowest."""
    return torch.stack([max_pool(x, 2), -min_pool(x, 2)])


def _prefer(own: Tensor, other: Tensor, enough: Tensor | None = None) -> Tensor:
    """Take the other spot where it is the stronger, unless the own one is strong ``enough``."""
    bar = other[0] if enough is None else torch.minimum(other[0], enough)
    return own.lerp(other, gate(bar - own[0], 0))
