"""Non-local coupled tensorisation (NCT): a video as groups of similar patches."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from ..blocks import blocks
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
    return _gather(_tubes(video, groups), groups, video.shape[1])


def nct_inverse(tensors: Tensor, groups: PatchGroups) -> Tensor:
    """Put each group's voxels back, and average where they overlap."""
    return _assemble([(tensors, groups)], groups)


def nct_map(
    function: Callable[[Tensor, slice], Tensor], video: Tensor, groups: PatchGroups
) -> Tensor:
    """``nct_inverse(function(nct(video)))``, on a few groups at a time, which it is told of.

    All groups at once would hold the video eight times over.
    """
    tubes, total = _tubes(video, groups), groups.pixels.shape[1]
    group = video.new_empty(()).expand(
        len(video), 1, 1, groups.pixels[0, 0].numel(), tubes.shape[1]
    )
    runs = ((run, groups._replace(pixels=groups.pixels[:, run])) for run in blocks(total, group))
    done = ((function(_gather(tubes, own, video.shape[1]), run), own) for run, own in runs)
    return _assemble(done, groups)


def _tubes(video: Tensor, groups: PatchGroups) -> Tensor:
    """A row for each pixel of each channel: its values in each cube."""
    rows = video.flatten(3).mT.reshape(-1, video.shape[2])
    return rows @ _cubes(groups, video)


def _cubes(groups: PatchGroups, like: Tensor) -> Tensor:
    """``(T, p·h)``: 1 where a frame has that place in a cube."""
    time = torch.arange(groups.shape[0], device=like.device)
    return (time[:, None] == groups.frames.flatten()).to(like.dtype)


def _rows(groups: PatchGroups, channels: int) -> Tensor:
    """``(B, groups, C, sk, sk)``: the tubes of each group."""
    batch, area = len(groups.pixels), groups.shape[1] * groups.shape[2]
    planes = torch.arange(batch * channels, device=groups.pixels.device)
    return groups.pixels[:, :, None] + area * planes.view(batch, 1, channels, 1, 1)


def _gather(tubes: Tensor, groups: PatchGroups, channels: int) -> Tensor:
    rows = _rows(groups, channels)
    return tubes.index_select(0, rows.flatten()).view(*rows.shape, *groups.frames.shape)


def _assemble(parts: Iterable[tuple[Tensor, PatchGroups]], groups: PatchGroups) -> Tensor:
    (length, height, width), total = groups.shape, None
    for tensors, own in parts:
        (batch, _, channels), cubes = tensors.shape[:3], _cubes(groups, tensors)
        tubes = tensors.reshape(-1, cubes.shape[1]) @ (cubes / cubes.sum(1, keepdim=True)).mT
        total = (
            tubes.new_zeros(batch * channels * height * width, length) if total is None else total
        )
        total.index_add_(0, _rows(own, channels).flatten(), tubes)
    assert total is not None
    rows = _rows(groups, 1).flatten()
    counts = total.new_zeros(batch * height * width).index_add_(0, rows, total.new_ones(len(rows)))
    video = total.view(batch, channels, -1, length).mT.contiguous() / counts.view(batch, 1, 1, -1)
    return video.unflatten(3, (height, width))


def _starts(size: int, extent: int, step: int, device: torch.device) -> Tensor:
    return torch.arange(0, size - extent + step, step, device=device).clamp(max=size - extent)


def _fits(positions: Tensor, size: int) -> Tensor:
    return (positions[:, 0] >= 0) & (positions[:, -1] < size)
