"""Showing a prox only the tiles of each frame where something may be."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor

from ..functional.filters import pad_to_multiple

TILE = 16  # pixels
CONTEXT = 24  # on each side of a tile: with less, the prox misses faint targets
_SIDE = TILE + 2 * CONTEXT
_FEWEST = 8
_FADE = 0.1  # in units of promise


def tile_count(size: tuple[int, int], coverage: float) -> int | None:
    """How many tiles of a frame to show, or ``None`` if the whole frame would cost no more."""
    count = max(_FEWEST, math.ceil(coverage * math.prod(size) / TILE**2))
    return count if count * _SIDE**2 < math.prod(size) else None


def tile_max(x: Tensor, side: int) -> Tensor:
    """``max_pool``, by reductions, which are quicker for so large a square."""
    rows = pad_to_multiple(x, side).unflatten(-2, (-1, side)).amax(-2)
    return rows.unflatten(-1, (-1, side)).amax(-1)


class Tiles(NamedTuple):
    """K tiles in each frame. Each is the middle of a patch that gives it context."""

    rows: Tensor  # (B, 1, T, K, side): the patch's pixels. Beyond a border, its pixel repeats.
    columns: Tensor
    share: Tensor  # (B, 1, T, K, TILE, TILE): how much of a change to each pixel is taken

    @classmethod
    def choose(cls, promise: Tensor, count: int, size: tuple[int, int]) -> Self:
        """The tiles of highest ``promise``, ``(B, 1, T, rows, columns)``, in frames of ``size``."""
        best, tiles = promise.detach().flatten(3).topk(count + 1)
        # The last few fade out, so that rounding cannot swap a tile in and make the score jump.
        share = ((best[..., :-1] - best[..., -1:]) / _FADE).clamp(max=1)
        tiles, across = tiles[..., :-1, None], promise.shape[-1]
        rows, in_height = _span(tiles // across, size[0])
        columns, in_width = _span(tiles % across, size[1])
        share = (share[..., None] * in_height)[..., None] * in_width.to(share)[..., None, :]
        return cls(rows, columns, share)

    def cut(self, images: Tensor, pooling: int) -> Tensor:
        """Patches ``(B, C, T·K, side, side)`` of images that are ``pooling`` times smaller."""
        index = self._index(images, pooling, slice(None, None, pooling))
        shape = *images.shape[:2], index.shape[2], -1
        patches = images.flatten(3).expand(shape).gather(3, index.flatten(3).expand(shape))
        return patches.view(*images.shape[:2], -1, *index.shape[-2:])

    def add(self, images: Tensor, changes: Tensor) -> Tensor:
        """The images, with changes ``(B, 1, T·K, TILE, TILE)`` made to their tiles."""
        index = self._index(images, 1, slice(CONTEXT, -CONTEXT)).flatten(3)
        changes = (changes.reshape_as(self.share) * self.share).flatten(3)
        return images.flatten(3).scatter_add(3, index, changes).view_as(images)

    def _index(self, images: Tensor, pooling: int, pixels: slice) -> Tensor:
        rows, columns = (x[..., pixels] // pooling for x in (self.rows, self.columns))
        return (rows * images.shape[-1])[..., None] + columns[..., None, :]


def _span(tile: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """A patch's pixels along one axis, and which of the tile's own are in the frame."""
    pixels = tile * TILE - CONTEXT + torch.arange(_SIDE, device=tile.device)
    return pixels.clamp(0, size - 1), pixels[..., CONTEXT:-CONTEXT] < size
