"""Picking frames and pixels."""

import math

import torch
from torch import Tensor

Index = slice | Tensor  # a range of frames, or their numbers: (K,) for every clip, (B, K) for each

ALL = slice(None)


def lattice(images: Tensor, stride: int) -> Tensor:
    """The middle pixel of each square of side ``stride``. One that serves for all still does."""
    if stride == 1:
        return images
    top, left = (min(stride // 2, n - 1) for n in images.shape[-2:])
    return images[..., top::stride, left::stride]


def every(images: Tensor, stride: int) -> Tensor:
    """The first pixel of each square of side ``stride``. Sizes round up, as in a pooling."""
    return images if stride == 1 else images[..., ::stride, ::stride]


def stride_for(size: tuple[int, ...], points: int) -> int:
    """The spacing of a lattice of at least about so many pixels."""
    return max(1, min(math.isqrt(math.prod(size) // points), *size))


def select(video: Tensor, frames: Index) -> Tensor:
    """Frames of a ``(B, C, T, ...)`` tensor."""
    if isinstance(frames, slice):
        return video if frames == ALL else video[:, :, frames]
    if video.dtype == torch.uint16 and video.device.type != "cpu":  # which cannot index that type
        return select(video.view(torch.int16), frames).view(torch.uint16)
    if (frames.ndim == 1 or len(frames) == 1) and video.is_contiguous():  # copies whole frames
        return video.index_select(2, frames.flatten())
    if frames.ndim == 1:
        return video[:, :, frames]
    clips = torch.arange(len(video), device=video.device)[:, None, None]
    channels = torch.arange(video.shape[1], device=video.device)[:, None]
    return video[clips, channels, frames[:, None]]


def take(x: Tensor, index: Tensor) -> Tensor:
    """``x[b, index[b]]`` for each clip ``b``."""
    return x[torch.arange(len(x), device=x.device)[:, None], index]
