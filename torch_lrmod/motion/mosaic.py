"""Images of the scene, and the view of them from each frame."""

from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from ..blocks import framewise
from ..functional.filters import double, mean_pool, pad_edges
from ..functional.indexing import lattice
from . import affine
from .trajectory import Trajectory
from .warp import read, read_nearest, sampling_grid

_GUTTER = 2  # the reach of the filter that doubles an image


class Placement(NamedTuple):
    """Where frames lie on a mosaic. For a still camera there is none: they lie on its one image."""

    maps: Tensor  # (B, T, 2, 3): from each frame to its canvas
    canvas: Tensor  # (B, T, 1, 1): which that is

    @classmethod
    def still(cls, like: Tensor) -> Self:
        """Of one frame in the middle of the first canvas."""
        poses, shots = Trajectory.still(like, 1)
        return cls(poses, shots[..., None, None])

    def moved_by(self, poses: Tensor) -> Placement:
        """Of the frames whose poses lead to this one frame."""
        canvas = self.canvas.expand(-1, poses.shape[1], -1, -1)
        return Placement(affine.compose(self.maps, poses), canvas)

    def pooled(self, factor: int, size: tuple[int, ...], canvas: tuple[int, ...]) -> Placement:
        """The same, once frames and canvases of these sizes are pooled."""
        to_canvas = affine.invert(affine.unpool(canvas, factor, self.maps))
        maps = affine.compose(self.maps, affine.unpool(size, factor, self.maps))
        return self._replace(maps=affine.compose(to_canvas, maps))


class View(NamedTuple):
    """A mosaic as some frames see it. A still camera's one image serves for all."""

    images: Tensor  # (B, C, T, H, W)
    known: Tensor  # 1 where some sample saw the scene; elsewhere it is filled in

    def or_still(self, still: View, chosen: Tensor) -> View:
        """These canvases, but for the ``chosen`` clips one frame's image in their middle."""
        down, across = ((self.images.shape[k] - still.images.shape[k]) // 2 for k in (-2, -1))
        margins = across, across, down, down
        images = F.pad(still.images[:, :, 0], margins, mode="replicate")[:, :, None]
        known = F.pad(still.known.expand_as(still.images[:, :1]), margins)
        return View(
            torch.where(chosen, images, self.images), torch.where(chosen, known, self.known)
        )


class Mosaic(NamedTuple):
    images: Tensor  # (B, C, A, H, W): a still camera's one image, or a moving camera's canvases
    known: Tensor
    column: View | None = None  # the canvases one above another, so that one read serves all frames

    @classmethod
    def warpable(cls, images: Tensor, known: Tensor, sharp: bool = True) -> Self:
        """One that is ready to be read between its pixels. Sharp costs four times the memory."""
        padded = pad_edges(images, _GUTTER)
        seen = F.pad(known.detach().expand_as(images[:, :1]), (_GUTTER,) * 4)
        column = _column(framewise(_doubled, padded))[..., :-1, :] if sharp else _column(padded)
        return cls(images, known, View(column, _column(seen)))

    def pooled(self, factor: int) -> Mosaic:
        images, known = mean_pool(self.images, factor), mean_pool(self.known, factor).sign()
        return Mosaic(images, known) if self.column is None else Mosaic.warpable(images, known)

    def view(self, placement: Placement | None, size: tuple[int, ...], stride: int = 1) -> View:
        """From frames of this size, on a lattice of that spacing."""
        if placement is None:
            return View(lattice(self.images, stride), lattice(self.known, stride))
        column, grid = self._grid(placement, size, stride)
        return View(read(column.images, grid), read_nearest(column.known, grid))

    def known_from(self, placement: Placement | None, size: tuple[int, ...]) -> Tensor:
        """That part of :meth:`view` alone."""
        if placement is None:
            return self.known
        column, grid = self._grid(placement, size, 1)
        return read_nearest(column.known, grid)

    def _grid(
        self, placement: Placement, size: tuple[int, ...], stride: int
    ) -> tuple[View, Tensor]:
        if self.column is None:  # a camera that was still has just begun to move
            return Mosaic.warpable(self.images, self.known)._grid(placement, size, stride)
        extent, count = self.column.known.shape[-2:], self.images.shape[2]
        if count == 1:
            return self.column, sampling_grid(placement.maps, size, extent, stride)
        return self.column, _grid_on_column(placement, size, extent, count, stride)


def _grid_on_column(
    placement: Placement, size: tuple[int, ...], column: tuple[int, ...], count: int, stride: int
) -> Tensor:
    """Each frame's grid on its own canvas, kept off the others."""
    maps, height = placement.maps, column[0] // count
    middle = (placement.canvas[..., 0].to(maps.dtype) - (count - 1) / 2) * height
    maps = affine.compose(affine.translation(F.pad(middle, (1, 0))), maps)
    grid = sampling_grid(maps, size, column, stride)
    reach = (height - 1) / 2 - (_GUTTER - 1)  # to the gutter's first row
    rows = (middle + affine.pair(-reach, reach, maps)) / ((column[0] - 1) / 2)
    limits = torch.stack([affine.pair(-1, 1, maps).expand_as(rows), rows], -1)
    low, high = limits.repeat(1, 1, 1, grid.shape[3]).split(1, 2)
    return grid.flatten(3).clamp_(low, high).view_as(grid)


def _column(canvases: Tensor) -> Tensor:
    return canvases.flatten(2, 3)[:, :, None]


def _doubled(canvases: Tensor) -> Tensor:
    """With the row that will lie between each and the next, which no view reads."""
    return F.pad(double(canvases), (0, 0, 0, 1))
