"""Non-local coupled tensorisation (NCT): a video as groups of similar patches."""

from typing import NamedTuple

import torch
from torch import Tensor

from .filters import pad_edges


class PatchGroups(NamedTuple):
    """Which voxels make up each group."""

    pixels: Tensor  # (B, groups, sk, sk): indices into a flattened frame
    frames: Tensor  # (p, h): h cubes of p frames, each overlapping the next by half
    shape: tuple[int, int, int]  # the video's T, H, W


def match_patches(video: Tensor, patch: int, side: int, depth: int, search: int) -> PatchGroups:
    """Group each tile of a video with the ``side² − 1`` patches most like it.

    Args:
        video: ``(B, C, T, H, W)``. Distance is Euclidean, over all channels and frames.
        patch: ``s``, the tiles' width. The last row and column of tiles overlap their neighbours.
        side: ``k``; a group is a mosaic of ``k`` by ``k`` patches, with its own tile first.
        depth: ``p``, the frames in a cube.
        search: ``b``, how many pixels away to look, in steps of half a patch.
    """
    batch, _, length, height, width = video.shape
    patch, depth, device = min(patch, height, width), min(depth, length), video.device
    inside = torch.arange(patch, device=device)
    rows, columns = (_starts(n, patch, patch, device)[:, None] + inside for n in (height, width))
    tiles = (rows[:, None, :, None] * width + columns[None, :, None, :]).flatten(0, 1)

    step = max(1, patch // 2)
    reach = max(search // step, side // 2)
    steps, margin = range(-reach * step, reach * step + 1, step), reach * step
    shifts = sorted(((dy, dx) for dy in steps for dx in steps), key=lambda s: s[0] ** 2 + s[1] ** 2)
    padded = pad_edges(video.detach(), margin)
    distances = []
    for dy, dx in shifts:
        moved = padded.narrow(-2, margin + dy, height).narrow(-1, margin + dx, width)
        distance = (moved - video.detach()).square().sum((1, 2)).flatten(1)[:, tiles].sum((2, 3))
        fits = _fits(rows + dy, height)[:, None] & _fits(columns + dx, width)
        distances.append(distance.masked_fill(~fits.flatten(), torch.inf))
    nearest = torch.stack(distances, -1).sort(stable=True)
    offsets = torch.tensor([dy * width + dx for dy, dx in shifts], device=device)[nearest.indices]
    offsets = offsets.masked_fill(nearest.values.isinf(), 0)[..., : side**2]

    mosaic = offsets.reshape(batch, -1, side, 1, side, 1) + tiles[:, None, :, None, :]
    cubes = _starts(length, depth, max(1, depth // 2), device)
    frames = torch.arange(depth, device=device)[:, None] + cubes
    return PatchGroups(mosaic.flatten(4).flatten(2, 3), frames, (length, height, width))


def nct(video: Tensor, groups: PatchGroups) -> Tensor:
    """``(B, C, T, H, W)`` as ``(B, groups, C, sk, sk, p, h)``.

    >>> video = torch.rand(1, 3, 8, 12, 12)
    >>> groups = match_patches(video, patch=4, side=2, depth=4, search=4)
    >>> nct(video, groups).shape
    torch.Size([1, 9, 3, 8, 8, 4, 3])
    >>> torch.allclose(nct_inverse(nct(video, groups), groups), video)
    True
    """
    batch = torch.arange(len(video), device=video.device)[:, None, None, None]
    tubes = video.flatten(3).movedim(3, 1)[..., groups.frames]
    return tubes[batch, groups.pixels].movedim(4, 2)


def nct_inverse(tensors: Tensor, groups: PatchGroups) -> Tensor:
    """Put each group's voxels back, and average where they overlap."""
    length, height, width = groups.shape
    batch, area = len(tensors), height * width
    starts = area * torch.arange(batch, device=tensors.device)[:, None]
    pixels = (groups.pixels.flatten(1) + starts).flatten()
    tubes = _average(tensors.movedim(2, 4).flatten(0, 3).flatten(2), 0, pixels, batch * area)
    video = _average(tubes, 2, groups.frames.flatten(), length)
    return video.unflatten(0, (batch, height, width)).permute(0, 3, 4, 1, 2)


def _starts(size: int, extent: int, step: int, device: torch.device) -> Tensor:
    return torch.arange(0, size - extent + step, step, device=device).clamp(max=size - extent)


def _fits(positions: Tensor, size: int) -> Tensor:
    return (positions[:, 0] >= 0) & (positions[:, -1] < size)


def _average(values: Tensor, dim: int, index: Tensor, size: int) -> Tensor:
    shape = (*values.shape[:dim], size, *values.shape[dim + 1 :])
    counts = values.new_zeros(size).index_add(0, index, values.new_ones(len(index)))
    total = values.new_zeros(shape).index_add(dim, index, values)
    return total / counts.reshape(-1, *[1] * (values.ndim - dim - 1))
