"""Scoring small targets in the residual that the background leaves."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..functional.extremes import larger, smaller
from ..functional.filters import dilate, pad_to_multiple, repeat_up, widen
from ..values import Positive
from .spots import BackgroundFeatures, Polarity, SpotFeatures, SpotFinder


class SpotHead(nn.Module):
    """Turn a residual into a logit that is positive on small, compact, moving spots.

    :class:`SpotFinder` gives each frame's spots a strength. Those along a path through the
    neighbouring frames add to it, and a much stronger spot nearby takes from it.

    Args:
        threshold: the strength at which the score is 0.
        polarity: whether targets are brighter or darker than their background.
        scales: each one doubles the largest target, from about 4 pixels across.
    """

    reach = 8  # frames each way along a path

    def __init__(
        self, threshold: float = 6.2, polarity: Polarity = "both", scales: int = 3
    ) -> None:
        super().__init__()
        self.finder = SpotFinder(polarity, scales)
        self.threshold = Positive(threshold, "threshold")
        self.path_weight = Positive(3.0)
        self.path_noise = Positive(3.35)  # the mean strength of the best path through noise
        self.path_cap = Positive(4.6)  # one bright flash is no path
        self.echo = Positive(0.28)  # of the strongest spot nearby

    def forward(self, residual: Tensor, scene: Tensor) -> Tensor:
        """Score a normalised residual ``(B, C, T, H, W)``, as ``(B, 1, T, H, W)``.

        ``scene`` is the background, or a single frame of it that serves for all.
        """
        features = self.measure(residual, self.finder.describe(scene))
        neutral = self.neutral(features.peaks)
        return self.score(features, torch.cat([neutral, features.peaks, neutral], 2))

    def measure(
        self,
        residual: Tensor,
        background: tuple[BackgroundFeatures, ...],
        moving: Tensor | float = 0.0,
        present: Tensor | float = 1.0,
        weight: Tensor | None = None,
    ) -> SpotFeatures:
        """The half of the work that needs no other frame."""
        return self.finder(residual, background, moving, self.threshold(), present, weight)

    def neutral(self, peaks: Tensor) -> Tensor:
        """``reach`` frames of peaks that neither help nor harm a path, for a clip's ends."""
        return self.path_noise().expand(*peaks.shape[:2], self.reach, *peaks.shape[3:])

    def score(self, features: SpotFeatures, path: Tensor) -> Tensor:
        """The logit. ``path`` is the features' peaks, and ``reach`` frames more at each end."""
        smooth, (strength, slope, level), peaks, specks = features
        # Specks have heavier tails than noise, and recur from frame to frame as a path does.
        threshold = self.threshold() * (1 + 0.5 * specks)
        support = self.path_weight() * (1 - 0.7 * specks) * self.path_support(path)
        # A strong target leaves ripples in the background around it.
        bar = larger(threshold - support, self.echo() * dilate(peaks, 3))
        margin = strength - repeat_up(bar, 2, strength)
        height, width = smooth.shape[-2:]
        row_pairs = pad_to_multiple(smooth, 2).unflatten(-2, (-1, 2))  # each shares a row of cells
        # Steep inside the outline, so that a spot's own pixels score its margin.
        margin, slope, level = (widen(x, 2)[..., None, :] for x in (margin, 200 * slope, level))
        outline = F.leaky_relu((row_pairs - level).mul_(slope), 0.02, inplace=True)
        score = smaller(margin, outline).flatten(-3, -2)[..., :height, :width]
        return score.amax(1, keepdim=True) if score.shape[1] > 1 else score

    def path_support(self, peaks: Tensor) -> Tensor:
        """The mean strength above noise on the best path through each cell, at a cell a frame."""
        reach, length = self.reach, peaks.shape[2] - 2 * self.reach
        gains = smaller(peaks, self.path_cap()) - self.path_noise()
        paths = gains.new_zeros(())
        for lag in range(reach, 0, -1):
            ends = [gains.narrow(2, reach + shift, length) for shift in (-lag, lag)]
            paths = dilate(paths + torch.stack(ends))
        return (paths[0] + paths[1]).relu() / (2 * reach)
