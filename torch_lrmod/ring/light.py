"""Changes of light, as a low-rank field of gains: fitted on a few frames, applied to every frame.

A frame is ``(1 + g)·(background + dark) − dark``, with ``g = b₀ + Σ bᵣ·cᵣ(t)``. Masks cannot say
where to fit it, since a lamp that is switched on starts out as an object. Two things tell light
from objects instead: it keeps a patch's texture and colour, and a few patterns explain all of it.
Where those are in doubt, the change is left to count as an object.
"""

from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from ..functional.filters import blur, dilate, erode, max_pool, mean_pool, min_pool, smooth_up
from ..functional.linalg import cosine_basis
from ..functional.robust import remedian, weighted_mean
from ..functional.subspace import weighted_project
from ..fusing import fused

# Levels are shares of the scene's range.
DARK = 0.4  # how far no light at all lies below the scene's black. Fitting it gained nothing

_RANK = 3  # a shadow that sweeps across needs more than 2, and 4 starts to take in objects
_CELL = 2  # the field's pixel, in those of the working resolution
_CUTOFFS = 0.4, 0.28, 0.2, 0.14, 0.1, 0.07  # on the error of a gain, from one iteration to the next
_RESHAPED = 0.05  # the change of texture or colour at which a patch has a quarter of its weight
_RIDGE = 0.01  # any more loses the narrow stripes of a blind, all of which is edge
_DEPARTURE = 0.09  # a smaller change is not taken for an object, so the ring can follow it
_NOISE = 0.015
_CHANCE = 4  # about so many samples of a cell can be fitted whatever they hold


class Ratios(NamedTuple):
    """Frames against their background, as ``(B, T, cells)``."""

    gains: Tensor
    levels: Tensor  # of the background, above the dark
    present: Tensor
    grid: tuple[int, int]

    @classmethod
    def of(cls, residual: Tensor, level: Tensor, weight: Tensor) -> Self:
        """From one channel of each, ``(B, 1, T, H, W)``. The last two broadcast."""
        residual, level = (mean_pool(x, _CELL) for x in (residual, level))
        cells = residual / level, level, min_pool(weight, _CELL).expand_as(residual)
        gains, levels, present = (x[:, 0].flatten(2) for x in cells)
        return cls(gains, levels, present, (residual.shape[-2], residual.shape[-1]))


class Light(NamedTuple):
    """The patterns ``b``. No gradient flows through their fit, nor through a frame's ``c``."""

    constant: Tensor  # (B, 1, cells): a median of frames in different lights is in none of them
    basis: Tensor  # (B, rank, cells)

    @classmethod
    def fit(cls, ratios: Ratios, trust: Tensor, held: Tensor) -> Self:
        """By alternating weighted least squares, with a cutoff that falls.

        Where a thing is ``held``, the samples show the light on that, and not on the plate.
        """
        gains, weight = ratios.gains - held * remedian(ratios.gains, ratios.present, 1)[0], trust
        coefficients = _strongest_changes(gains, trust)
        for cutoff in _CUTOFFS:
            with_ones = F.pad(coefficients, (1, 0), value=1)
            patterns = weighted_project(with_ones, gains.mT, weight.mT, _RIDGE).mT
            light = cls(patterns[:, :1], patterns[:, 1:])
            coefficients = light.coefficients(gains, weight)
            error = gains - light.field(coefficients)
            weight = trust * _within(error, cutoff)
        credibility = _credibility(ratios, gains, error)
        return cls(light.constant * credibility, light.basis * credibility)

    def coefficients(self, gains: Tensor, weight: Tensor) -> Tensor:
        ridge = 1e-3 + 1e-5 * gains.shape[2]  # under it, a pattern with little support dies out
        return weighted_project(self.basis.mT, gains - self.constant, weight, ridge)

    def field(self, coefficients: Tensor) -> Tensor:
        return coefficients @ self.basis + self.constant

    def apply(self, ratios: Ratios) -> Tensor:
        """Each frame's field ``(B, 1, T, *grid)``, from a robust fit to a third of its cells."""
        gains, present = ratios.gains[..., ::3], ratios.present[..., ::3]
        some, weight = Light(self.constant[..., ::3], self.basis[..., ::3]), present
        for cutoff in _CUTOFFS[1::2]:
            weight = present * _within(gains - some.field(some.coefficients(gains, weight)), cutoff)
        field = self.field(some.coefficients(gains, weight))
        return field.unflatten(2, ratios.grid)[:, None]


def above_dark(background: Tensor, rgb: bool) -> Tensor:
    """What a gain multiplies. RGB is luma and chroma."""
    level, chroma = background.tensor_split([1 if rgb else background.shape[1]], 1)
    return torch.cat([(level + DARK).clamp(min=0.1), chroma], 1)


@torch.no_grad()
def fit_light(residual: Tensor, lit: Tensor, weight: Tensor, held: Tensor, rgb: bool) -> Light:
    """From the residuals of 9 or 27 frames, with their backgrounds :func:`above_dark`."""
    ratios = Ratios.of(_level(residual, rgb), _level(lit, rgb), weight)
    smooth = smooth_up(blur(ratios.gains.unflatten(2, ratios.grid)[:, None]), _CELL, residual)
    misfit = residual.addcmul(smooth, lit, value=-1).square_().sum(1, keepdim=True)
    misfit = dilate(blur(mean_pool(misfit, _CELL)))[:, 0].flatten(2)
    trust = ratios.present / (1 + misfit / _RESHAPED**2).square()
    return Light.fit(ratios, trust, max_pool(held, _CELL)[:, 0].flatten(2))


@fused
def remove_light(
    residual: Tensor, lit: Tensor, weight: Tensor, light: Light, rgb: bool
) -> tuple[Tensor, Tensor]:
    """The residual that the light leaves, and each pixel's gain.

    A pixel may take any gain of the cells around it, since a lamp's edge is sharper than they are.
    """
    change, level = _level(residual, rgb), _level(lit, rgb)
    field = light.apply(Ratios.of(change.detach(), level.detach(), weight.detach()))
    low, high = (smooth_up(extreme(field), _CELL, residual) for extreme in (erode, dilate))
    gains = (change / level).clamp(low, high)
    return residual.addcmul(gains * weight, lit, value=-1), gains


def _level(x: Tensor, rgb: bool) -> Tensor:
    return x[:, :1] if rgb or x.shape[1] == 1 else x.mean(1, keepdim=True)


def _within(error: Tensor, cutoff: Tensor | float) -> Tensor:
    """About 1 below the cutoff, and 0 above it."""
    return (error / cutoff).square_().square_().add_(1).reciprocal_()


def _departs(change: Tensor) -> Tensor:
    return 1 - _within(change, _DEPARTURE)


def _strongest_changes(gains: Tensor, trust: Tensor) -> Tensor:
    """The leading patterns in time ``(B, K, rank)``, by power iteration, each of unit size."""
    centred = (gains - weighted_mean(gains, trust, 1)) * trust
    gram, count = centred @ centred.mT, gains.shape[1]
    found: list[Tensor] = []
    for change in cosine_basis(_RANK + 1, count + 1, gains)[1:, :count, None]:
        for _ in range(6):
            change = gram @ change + 1e-4 * change
            for earlier in found:
                change = change - earlier * (earlier * change).mean(1, keepdim=True)
            change = change * (change.square().mean(1, keepdim=True) + 1e-12).rsqrt()
        found.append(change)
    return torch.cat(found, 2)


def _credibility(ratios: Ratios, gains: Tensor, error: Tensor) -> Tensor:
    """From 0 to 1 for each cell: whether the fit explains most of the samples that depart near it.

    On a plain road a large car is as smooth as light, but it fits only by chance.
    """
    change, error = gains * ratios.levels, error * ratios.levels
    departs = _departs(change)
    explained = departs * _within(error, (_NOISE**2 + (0.15 * change).square()).sqrt())
    count = explained.sum(1)
    # Each cell has as much say as it has explained, so that a quiet one does not dilute the rest.
    fitted, departed = _around(
        torch.stack([count, departs.sum(1)], 1) * count[:, None], ratios.grid
    )
    share = fitted / (departed + _CHANCE * departed.sqrt() + 1e-3)
    return ((share - 0.35) / 0.15).clamp(0, 1) * _keeps_texture(
        ratios, explained * _departs(ratios.gains * ratios.levels)
    )


def _keeps_texture(ratios: Ratios, weight: Tensor) -> Tensor:
    """From 0 to 1 for each cell: whether the weighted samples share their detail with the plate.

    A thing that comes and stays is fitted as exactly as a lamp. Each cell has one vote, so that a
    lamp's strong edges do not drown the faint texture between them.
    """
    plate = ratios.levels.log().unflatten(2, ratios.grid)
    frames = plate + ratios.gains.clamp(min=-0.9).log1p().unflatten(2, ratios.grid)
    plate, frames = ((x - blur(x)).flatten(2) for x in (plate, frames))
    agreement = 2 * plate * frames / (plate * plate + frames * frames + 0.002**2)
    agreed, count = _around(
        torch.stack([(agreement * weight).sum(1), weight.sum(1)], 1), ratios.grid
    )
    return ((agreed / (count + 0.1) - 0.08) / 0.1).clamp(0, 1)


def _around(sums: Tensor, grid: tuple[int, int]) -> tuple[Tensor, ...]:
    """Each of ``(B, N, cells)`` as its mean over about 15 cells across, ``(B, 1, cells)``."""
    return blur(blur(blur(sums.unflatten(2, grid)), 2), 4).flatten(2).split(1, 1)
