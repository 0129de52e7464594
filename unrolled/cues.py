"""What both proxes' cues are made with."""

from collections.abc import Sequence

import torch
from torch import Tensor


def squash(x: Tensor) -> Tensor:
    """Linear near 0, and a square root far from it, so that no outlier swamps a network."""
    return x * (x.abs() + 1).rsqrt()


def neighbours(video: Tensor, frames: slice, *lags: int) -> Tensor:
    """The mean of ``(B, C, T, H, W)`` at these lags from each of some frames. The ends repeat."""
    time = torch.arange(frames.start, frames.stop, device=video.device)
    first, *others = (video.index_select(2, (time + k).clamp(0, video.shape[2] - 1)) for k in lags)
    return sum(others, first) / len(lags) if others else first


def either_side(video: Tensor, frames: slice, lag: int) -> tuple[Tensor, Tensor]:
    """``(B, C, T, H, W)`` so long before each of some frames, and after.

    Where the video lacks one, the other stands in. So a live frame's cues are like any other's.
    """
    time, last = torch.arange(frames.start, frames.stop, device=video.device), video.shape[2] - 1
    before = torch.where(time >= lag, time - lag, time + lag).clamp(max=last)
    after = torch.where(time + lag <= last, time + lag, time - lag).clamp(min=0)
    return video.index_select(2, before), video.index_select(2, after)


def as_colour(x: Tensor, rgb: bool) -> Tensor:
    """Features have no luma, so their mean stands for it."""
    return x if rgb or x.shape[1] == 1 else x.mean(1, keepdim=True)


def assemble(cues: Sequence[Tensor]) -> Tensor:
    """Cues as channels, stored frame by frame. One that has a single frame serves for all."""
    length = max(cue.shape[2] for cue in cues)
    planes = [cue.transpose(1, 2).expand(-1, length, -1, -1, -1) for cue in cues]
    return torch.cat(planes, 2).transpose(1, 2)
