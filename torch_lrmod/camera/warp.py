"""Reading images between their pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor

from . import affine


def sample(images: Tensor, points: Tensor) -> Tensor:
    """Images ``(N, C, H, W)`` at centred points ``(N, 2, P)``, as ``(N, C, P)``, bilinearly."""
    grid = points.mT * affine.pair(2 / images.shape[-1], 2 / images.shape[-2], points)
    return F.grid_sample(images, grid[:, None], align_corners=False)[:, :, 0]


def warp(
    images: Tensor, maps: Tensor, size: tuple[int, int], stride: int = 1, *, mask: bool = False
) -> Tensor:
    """Images ``(B, C, K, H, W)`` as frames of ``size`` see them through maps ``(B, K, 2, 3)``.

    Interpolation is bicubic, and the border repeats. A ``mask`` takes its nearest pixel, and is 0
    beyond the border. With a ``stride``, only the frame's lattice of that spacing is computed.
    """
    maps = maps * affine.pair(2 / images.shape[-1], 2 / images.shape[-2], maps)[:, None]
    y, x = (
        torch.arange(stride // 2, n, stride, dtype=maps.dtype, device=maps.device) - (n - 1) / 2
        for n in size
    )
    across, down = maps[..., :1] * x + maps[..., 2:], maps[..., 1:2] * y
    grid = (across[..., None, :] + down[..., None]).movedim(2, -1).contiguous()
    mode, padding = ("nearest", "zeros") if mask else ("bicubic", "border")
    batch, count = maps.shape[:2]
    if images.shape[2] < count:  # one image for all the maps: read it once, not a copy for each
        views = F.grid_sample(images[:, :, 0], grid.flatten(1, 2), mode, padding, False)
        return views.unflatten(2, (count, -1))
    views = F.grid_sample(
        images.movedim(2, 1).flatten(0, 1), grid.flatten(0, 1), mode, padding, False
    )
    return views.unflatten(0, (batch, count)).movedim(1, 2)
