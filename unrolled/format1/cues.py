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


def assemble(cues: Sequence[Tensor]) -> Tensor:
    """Cues as channels, stored frame by frame. One that has a single frame serves for all."""
    length = max(cue.shape[2] for cue in cues)
    planes = [cue.transpose(1, 2).expand(-1, length, -1, -1, -1) for cue in cues]
    return torch.cat(planes, 2).transpose(1, 2)
