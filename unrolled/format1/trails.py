"""Adding frames up along straight paths, which shows targets that no single frame does."""

import math
from functools import reduce
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...blocks import blocks, concatenate
from ...functional.extremes import larger, smaller

GROUP = 4  # frames in a group of the short trails; the long ones have twice as many
_REACH = 2  # groups on each side of a trail's middle one
_SPEED = 3  # the most cells from one group to the next
_MARGIN = _REACH * _SPEED
_STEPS = [
    (down, across)
    for down in range(-_SPEED, _SPEED + 1)
    for across in range(-_SPEED, _SPEED + 1)
    if math.hypot(down, across) < _SPEED + 0.5
]


class Trails(NamedTuple):
    """The highest and the lowest sum through each cell, in units of a sum's noise.

    Frames are summed in groups first, so that trying 37 velocities costs few passes over a clip.
    """

    short: Tensor  # (B, 2, T/4, H, W): over 20 frames, at up to 0.75 cells a frame
    long: Tensor  # (B, 2, T/8, H, W): over 40, at up to half that

    @classmethod
    def of(cls, groups: Tensor) -> "Trails":
        """From a :func:`grouped` video whose noise has unit variance."""
        return cls(_extremes(groups), _extremes(grouped(groups, 2)))

    def at(self, frames: slice) -> Tensor:
        """Both, ``(B, 4, K, H, W)``, at these frames."""
        spans = (self.short, GROUP), (self.long, 2 * GROUP)
        return torch.cat([_between(groups, frames, size) for groups, size in spans], 1)


def shake(path: Tensor) -> Tensor:
    """How far a camera's path ``(B, T, 2)`` is from a smooth one."""
    length = path.shape[1]
    time = torch.arange(length, dtype=path.dtype, device=path.device)
    weights = (-((time - time[:, None]) / 12).square()).softmax(1)
    # Smoothing would bend the ends of a steady pan, so that is taken out first.
    path = path - time[:, None] * path.diff(dim=1).sum(1, keepdim=True) / max(1, length - 1)
    return path - (weights[..., None] * path[:, None]).sum(2)


def grouped(video: Tensor, size: int = GROUP) -> Tensor:
    """Sums of neighbouring frames of ``(B, 1, T, H, W)``, scaled to keep the noise's variance."""
    video = F.pad(video, (0, 0, 0, 0, 0, -video.shape[2] % size))
    return video.unflatten(2, (-1, size)).sum(3) / math.sqrt(size)


def _extremes(groups: Tensor) -> Tensor:
    padded, length = F.pad(groups, (_MARGIN,) * 4 + (_REACH,) * 2), groups.shape[2]
    runs = (padded[:, :, run.start : run.stop + 2 * _REACH] for run in blocks(length, groups, 4))
    return concatenate(map(_extremes_within, runs), length)


def _extremes_within(padded: Tensor) -> Tensor:
    length, (height, width) = (
        padded.shape[2] - 2 * _REACH,
        (n - 2 * _MARGIN for n in padded.shape[3:]),
    )

    def view(lag: int, down: int, across: int) -> Tensor:
        t, y, x = _REACH + lag, _MARGIN + lag * down, _MARGIN + lag * across
        return padded[:, :, t : t + length, y : y + height, x : x + width]

    lags = range(-_REACH, _REACH + 1)
    highest = lowest = None
    for step in _STEPS:
        first, second, *others = (view(lag, *step) for lag in lags)
        total = reduce(Tensor.add_, others, first + second)
        highest = total if highest is None else larger(highest, total)
        lowest = total if lowest is None else smaller(lowest, total)
    assert highest is not None
    assert lowest is not None
    # The best of so many sums of noise is about 2.
    return torch.cat([highest / math.sqrt(len(lags)) - 2, lowest / math.sqrt(len(lags)) + 2], 1)


def _between(groups: Tensor, frames: slice, size: int) -> Tensor:
    time = torch.arange(frames.start, frames.stop, dtype=groups.dtype, device=groups.device)
    place = ((time + 0.5) / size - 0.5).clamp(0, groups.shape[2] - 1)
    before, after = (groups.index_select(2, index.long()) for index in (place, place.ceil()))
    return before.lerp(after, (place - place.floor())[:, None, None])
