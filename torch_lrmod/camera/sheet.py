"""An atlas's canvases, laid out to be read quickly."""

from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from ..blocks import framewise
from ..functional.filters import double, pad_edges
from . import affine
from .warp import read, read_nearest, sight_lines

_GUTTER = 2  # the reach of the filter that doubles an image


class Sheet(NamedTuple):
    """The canvases one above another, so that one read serves frames on any of them."""

    images: Tensor  # (B, C, 1, H, W), perhaps doubled
    known: Tensor
    maps: Tensor  # (B, T, 2, 3): from each frame to the sheet
    limits: Tensor | None  # (B, T, 2, 2): what keeps each frame's grid off the other canvases

    @classmethod
    def of(cls, images: Tensor, known: Tensor, maps: Tensor, owner: Tensor, sharp: bool) -> Self:
        """From canvases ``(B, C, A, H, W)``, each frame's map to its own, and which that is."""
        images, known = pad_edges(images, _GUTTER), F.pad(known.detach(), (_GUTTER,) * 4)
        count, height = images.shape[2:4]
        middle = (owner.to(maps.dtype)[..., None] - (count - 1) / 2) * height
        maps = affine.compose(affine.translation(F.pad(middle, (1, 0))), maps)
        reach = (height - 1) / 2 - (_GUTTER - 1)  # to the gutter's first row
        rows = (middle + affine.pair(-reach, reach, maps)) / ((count * height - 1) / 2)
        limits = torch.stack([affine.pair(-1, 1, maps).expand_as(rows), rows], -1)
        images = _column(framewise(_doubled, images))[..., :-1, :] if sharp else _column(images)
        return cls(images, _column(known), maps, limits if count > 1 else None)

    def view(
        self, frames: slice | Tensor, size: tuple[int, int], stride: int
    ) -> tuple[Tensor, Tensor]:
        """The images and where they are known, as these frames see them."""
        grid = sight_lines(self.maps[:, frames], size, self.known.shape[-2:], stride)
        if self.limits is not None:
            low, high = self.limits[:, frames].repeat(1, 1, 1, grid.shape[3]).split(1, 2)
            grid = grid.flatten(3).clamp_(low, high).view_as(grid)
        return read(self.images, grid), read_nearest(self.known, grid)


def _column(canvases: Tensor) -> Tensor:
    return canvases.flatten(2, 3)[:, :, None]


def _doubled(canvases: Tensor) -> Tensor:
    """With the row that will lie between each and the next, which no view reads."""
    return F.pad(double(canvases), (0, 0, 0, 1))
