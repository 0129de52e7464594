"""The motion between two images."""

import math
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from ..functional.filters import blur, gradients, mean_pool
from ..functional.linalg import solve_gram
from ..functional.robust import weighted_mean
from ..fusing import fused
from . import affine
from .warp import sample

_BORDER = 4  # pixels whose texture is made up by padding
_SHEAR = 0.1  # cameras rarely shear, so steps that do are scaled down, which damps them


@fused
def texture(luma: Tensor, weight: Tensor) -> Tensor:
    """Band-passed and compressed images, in which area counts for more than contrast.

    That makes registration indifferent to gain, and keeps a bright object from taking it over.
    """
    # Both means are over what is present, or the border of what is missing would be an edge.
    total, cover = blur(luma), blur(weight)
    wide = blur(total, 2).div_(blur(cover, 2) + 1e-6)
    detail = total.div_(cover + 1e-6).sub_(wide).mul_((blur(weight, 2) > 0.85).to(luma.dtype))
    typical = 2.5 * detail.abs().sqrt_().mean((-2, -1), keepdim=True).square()
    return blur(detail.square().add_(typical.square() + 1e-7).rsqrt_().mul_(detail))


@fused
def coarse_texture(luma: Tensor, weight: Tensor) -> Tensor:
    """:func:`texture` at half the resolution."""
    return texture(mean_pool(blur(luma), 2), mean_pool(weight, 2))


def equalise(textures: Tensor) -> Tensor:
    """At one contrast everywhere, the larger part wins a correlation, however faint it is."""
    return blur(blur(textures * textures), 2).add_(1e-3).rsqrt_().mul_(textures)


def phase_correlate(images: Tensor, references: Tensor) -> Tensor:
    """The whole-pixel shifts ``(..., 2)`` that take each reference's points to its image's."""
    height, width = images.shape[-2:]
    # Only the rim is tapered: a bell would leave little but the middle, where the objects are.
    rows, columns = (
        torch.arange(n, dtype=images.dtype, device=images.device) for n in (height, width)
    )
    rows, columns = (((n + 1).minimum(len(n) - n) / _BORDER).clamp(max=1) for n in (rows, columns))
    taper = rows[:, None] * columns
    spectrum = torch.fft.rfft2(images * taper) * torch.fft.rfft2(references * taper).conj()
    # The textures are whitened already; dividing by the magnitude would only raise the noise.
    peak = torch.fft.irfft2(spectrum, (height, width)).flatten(-2).argmax(-1)
    x, y = peak % width, peak // width
    shift = [(x + width // 2) % width - width // 2, (y + height // 2) % height - height // 2]
    return torch.stack(shift, -1).to(images.dtype)


class Landmarks(NamedTuple):
    """The steepest point in each cell of a grid over some reference images."""

    points: Tensor  # (N, 2, P)
    values: Tensor  # (N, 1, P)
    slopes: Tensor  # (N, 2, P)
    grid: tuple[int, int]

    @classmethod
    def find(cls, images: Tensor, count: int) -> Self:
        """About ``count`` landmarks in each of ``(N, 1, H, W)``."""
        height, width = images.shape[-2:]
        across, down = gradients(images)
        steepness = (across * across).addcmul(down, down)
        steepness = steepness[..., _BORDER:-_BORDER, _BORDER:-_BORDER]
        cell = max(1, min(math.isqrt(height * width // count), *steepness.shape[-2:]))
        _, index = F.max_pool2d(steepness, cell, return_indices=True)
        grid, index = (index.shape[-2], index.shape[-1]), index.flatten(2)
        x, y = index % steepness.shape[-1] + _BORDER, index // steepness.shape[-1] + _BORDER
        values, *slopes = (m.flatten(2).gather(2, y * width + x) for m in (images, across, down))
        points = torch.cat([x.to(images.dtype) - (width - 1) / 2, y - (height - 1) / 2], 1)
        return cls(points, values, torch.cat(slopes, 1), grid)

    def take(self, index: Tensor) -> Landmarks:
        """The landmarks of the references at ``index``, one for each image to register."""
        return Landmarks(self.points[index], self.values[index], self.slopes[index], self.grid)

    def read(self, images: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
        """The images where ``maps`` send the landmarks, and 1 for those still in view, else 0."""
        moved = affine.apply(maps, self.points)
        height, width = images.shape[-2:]
        room = affine.pair(width / 2 - _BORDER, height / 2 - _BORDER, maps)[:, None] - moved.abs()
        return sample(images, moved), torch.minimum(room[:, :1], room[:, 1:]).sign().relu()

    def refine(self, images: Tensor, maps: Tensor, steps: int, zoom: float = 1.0) -> Tensor:
        """Improve the maps from references to images by robust Gauss-Newton steps.

        A ``zoom`` below 1 damps the steps that change the scale.
        """
        radius = max(images.shape[-2:]) / 2
        (x, y), (across, down) = (self.points / radius).unbind(1), self.slopes.unbind(1)
        xx, xy, yx, yy = across * x, across * y, down * x, down * y
        shears = (xx - yy) * _SHEAR, (xy + yx) * _SHEAR
        jacobian = torch.stack([across, down, (xx + yy) * zoom, yx - xy, *shears], 1)
        trust = torch.ones_like(self.values)
        for _ in range(steps):
            values, seen = self.read(images, maps)
            error = values - self.values
            # Objects cover neighbouring landmarks, whose shared misfit exposes them.
            misfit = blur((error * seen).square().unflatten(2, self.grid)).flatten(2)
            spread = weighted_mean(misfit, trust * seen, -1) + 0.002
            trust = seen / (1 + misfit / spread).square()
            weighted = jacobian * trust
            change = solve_gram(weighted @ jacobian.mT, weighted @ error.mT, 0.01).clamp(-2, 2)
            dx, dy, grow, roll, stretch, skew = change[..., 0].unbind(1)
            grow, stretch, skew = grow * zoom, stretch * _SHEAR, skew * _SHEAR
            top = torch.stack([grow + stretch, skew - roll, dx * radius], -1)
            bottom = torch.stack([skew + roll, grow - stretch, dy * radius], -1)
            step = affine.identity(maps) - torch.stack([top, bottom], 1) / radius
            maps = affine.compose(maps, step)
        return maps

    def mismatch(self, images: Tensor, maps: Tensor, patch: int) -> Tensor:
        """A grid over squares of ``patch²`` landmarks: 0 if they agree, 1 if unrelated or flat."""
        values, seen = self.read(images, maps)
        error = (values - self.values).square()
        energy = values.square() + self.values.square()
        error, energy = (
            mean_pool((x * seen).unflatten(2, self.grid), patch) for x in (error, energy)
        )
        return ((error + 2e-3) / (energy + 2e-3))[:, 0]
