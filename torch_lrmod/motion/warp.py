"""Reading images between their pixels.

A bicubic read gathers 16 values for each pixel, and takes five times as long as a bilinear one.
So an image is doubled once, by a cubic filter, and every view of it is read bilinearly from that.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from ..functional.filters import double
from . import affine


def sample(images: Tensor, points: Tensor) -> Tensor:
    """Images ``(N, C, H, W)`` at centred points ``(N, 2, P)``, as ``(N, C, P)``, bilinearly."""
    grid = points * affine.pair(2 / images.shape[-1], 2 / images.shape[-2], points)[:, None]
    grid = torch.stack(grid.unbind(1), 2)[:, None]
    return F.grid_sample(images, grid, align_corners=False)[:, :, 0]


def warp(images: Tensor, maps: Tensor, size: Sequence[int], *, mask: bool = False) -> Tensor:
    """Images ``(B, C, K, H, W)`` as frames of ``size`` see them through maps ``(B, K, 2, 3)``.

    Beyond the border, its pixel repeats. A ``mask`` takes its nearest pixel, and is 0 there.
    """
    grid = sampling_grid(maps, size, images.shape[-2:])
    return read_nearest(images.detach(), grid) if mask else read(double(images), grid)


def sampling_grid(
    maps: Tensor, size: Sequence[int], source: Sequence[int], stride: int = 1
) -> Tensor:
    """Where each pixel of a frame falls in an image of size ``source``, as ``(B, K, H, W, 2)``.

    The image's outermost pixels are at ±1, so one grid serves for its double too. With a
    ``stride``, only the frame's lattice of that spacing is computed.
    """
    maps = maps * affine.pair(2 / max(1, source[1] - 1), 2 / max(1, source[0] - 1), maps)[:, None]
    return pixel_places(maps, size, stride)


def pixel_places(maps: Tensor, size: Sequence[int], stride: int = 1) -> Tensor:
    """Where maps ``(B, K, 2, 3)`` send each pixel of a frame, as ``(B, K, H, W, 2)``."""
    y, x = (
        torch.arange(stride // 2, n, stride, dtype=maps.dtype, device=maps.device) - (n - 1) / 2
        for n in size
    )
    # Rows are kept flat: an innermost loop over x and y alone would be ten times slower.
    across = (maps[..., None, :, 0] * x[:, None] + maps[..., None, :, 2]).flatten(2)[:, :, None]
    down = maps[..., None, :, 1].repeat(1, 1, 1, len(x))
    return (down * y[:, None]).add_(across).unflatten(3, (-1, 2))


def read(images: Tensor, grid: Tensor) -> Tensor:
    """Images ``(B, C, K, H, W)``, or one that serves for all, bilinearly on a grid."""
    return _read(images, grid, "bilinear", "border")


def read_nearest(images: Tensor, grid: Tensor) -> Tensor:
    """Likewise the nearest pixel, or 0 beyond the border."""
    return _read(images, grid, "nearest", "zeros")


def _read(images: Tensor, grid: Tensor, mode: str, padding: str) -> Tensor:
    def resample(images: Tensor, grid: Tensor) -> Tensor:
        # On CUDA, deterministic mode refuses the backward pass of grid_sample.
        if images.requires_grad and torch.are_deterministic_algorithms_enabled():
            return _gather(images, grid, mode == "nearest")
        return F.grid_sample(images, grid, mode, padding, True)

    batch, count = grid.shape[:2]
    # A CPU's threads share out the batch, so one image is spread over it where that is no copy.
    if batch == 1 and not images.requires_grad and not torch.compiler.is_compiling():
        images = images.expand(-1, -1, count, -1, -1)
    if images.shape[2] < count:
        return resample(images[:, :, 0], grid.flatten(1, 2)).unflatten(2, (count, -1))
    views = resample(images.movedim(2, 1).flatten(0, 1), grid.flatten(0, 1))
    return views.unflatten(0, (batch, count)).movedim(1, 2)


def _gather(images: Tensor, grid: Tensor, nearest: bool) -> Tensor:
    def taps(place: Tensor, size: int) -> list[tuple[Tensor, Tensor]]:
        place = (place.flatten(1)[:, None] + 1) * ((size - 1) / 2)
        pixel = place.round() if nearest else place.floor()
        found = (
            [(pixel, (pixel >= 0) & (pixel < size))]
            if nearest
            else [(pixel, 1 - (place - pixel)), (pixel + 1, place - pixel)]
        )
        return [(pixel.clamp(0, size - 1).long(), weight) for pixel, weight in found]

    (height, width), flat = images.shape[-2:], images.flatten(2)
    pairs = product(taps(grid[..., 1], height), taps(grid[..., 0], width))
    terms = (flat.take_along_dim(y * width + x, 2) * (a * b) for (y, a), (x, b) in pairs)
    return reduce(torch.add, terms).unflatten(2, grid.shape[1:3])
