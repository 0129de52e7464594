"""Adding frames up along straight paths, which shows targets that no single frame does."""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from ..blocks import blocks, concatenate
from ..functional.extremes import larger, smaller

GROUP = 4  # frames in a group of the shortest trails; each longer kind has twice as many
KINDS = 3
SPAN = 64  # frames that are kept from one step for the next

_REACH = 2  # groups on each side of a trail's middle one
_SPEED = 3  # the most cells from one group to the next
_MARGIN = _REACH * _SPEED
_STEPS = [
    (down, across)
    for down in range(-_SPEED, _SPEED + 1)
    for across in range(-_SPEED, _SPEED + 1)
    if math.hypot(down, across) < _SPEED + 0.5
]

Tilt = tuple[int, int]  # cells, down and across, from the middle of a group to its last frame


class Trails(NamedTuple):
    """The highest and the lowest sum through each cell, in units of a sum's noise.

    Frames are summed in groups first, so that trying 37 velocities costs few passes over a clip.
    The kinds span 20, 40 and 80 frames, at up to 3/4, 3/8 and 3/16 of a cell a frame.
    """

    sums: tuple[Tensor, ...]  # (B, 2, groups, H, W) of each kind
    starts: tuple[int, ...]  # the frame at which its first group starts

    @classmethod
    def of(cls, video: Tensor, frames: slice) -> Self:
        """For these frames of ``(B, 1, T, H, W)``, whose noise has unit variance."""
        sums, starts = [], []
        for kind in range(KINDS):
            size, video = GROUP << kind, grouped(video, 2) if kind else video
            count = -(-video.shape[2] // GROUP)
            first = max(0, (frames.start - size // 2) // size)
            wanted = range(first, min(count, (frames.stop + size // 2) // size + 1))
            sums.append(extremes(video, wanted, GROUP, _tilted_groups))
            starts.append(first * size)
        return cls(tuple(sums), tuple(starts))

    def at(self, frames: slice) -> Tensor:
        """All kinds, ``(B, 2·kinds, K, H, W)``, at these frames."""
        kinds = enumerate(zip(self.sums, self.starts, strict=True))
        return torch.cat([_between(x, frames, start, GROUP << k) for k, (x, start) in kinds], 1)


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


def extremes(
    video: Tensor, groups: range, size: int, add_up: Callable[[Tensor], Callable[[Tilt], Tensor]]
) -> Tensor:
    """Of the trails through some groups of this size. ``add_up`` takes frames to their groups."""

    def of(run: slice) -> Tensor:
        start = (groups.start + run.start - _REACH) * size
        stop = (groups.start + run.stop + _REACH) * size
        ends = max(0, -start), max(0, stop - video.shape[2])
        return _extremes(add_up(F.pad(video[:, :, max(0, start) : stop], (_MARGIN,) * 4 + ends)))

    return concatenate(map(of, blocks(len(groups), video, 4)), len(groups))


def _tilted_groups(video: Tensor) -> Callable[[Tilt], Tensor]:
    """A fast target crosses several cells within a group, so its first and last frames shift."""
    first, second, third, last = (video / math.sqrt(GROUP)).unflatten(2, (-1, GROUP)).unbind(3)
    middle = second + third
    tilts = [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1)]
    return {
        (y, x): first.roll((y, x), (3, 4)).add_(middle).add_(last.roll((-y, -x), (3, 4)))
        for y, x in tilts
    }.__getitem__


def _extremes(groups: Callable[[Tilt], Tensor]) -> Tensor:
    length, height, width = groups((0, 0)).shape[2:]

    def view(lag: int, down: int, across: int) -> Tensor:
        t, y, x = _REACH + lag, _MARGIN + lag * down, _MARGIN + lag * across
        tilted = groups((int(down / 2), int(across / 2)))
        return tilted[
            :,
            :,
            t : length + t - 2 * _REACH,
            y : height + y - 2 * _MARGIN,
            x : width + x - 2 * _MARGIN,
        ]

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


def _between(groups: Tensor, frames: slice, start: int, size: int) -> Tensor:
    time = torch.arange(frames.start, frames.stop, dtype=groups.dtype, device=groups.device)
    place = ((time - start + 0.5) / size - 0.5).clamp(0, groups.shape[2] - 1)
    before, after = (groups.index_select(2, index.long()) for index in (place, place.ceil()))
    return before.lerp(after, (place - place.floor())[:, None, None])
