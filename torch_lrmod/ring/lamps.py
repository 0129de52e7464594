"""Where the ring starts: the changes among the samples that are plainly light.

Masks cannot say where to fit light, since a lamp that is switched on starts out as an object. Two
things tell it from objects instead: it keeps a patch's texture and colour, and a few patterns
explain all of it. Where those are in doubt, the change is left to count as an object.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..functional.filters import blur, dilate
from ..functional.linalg import cosine_basis
from ..functional.robust import remedian, weighted_mean, within
from ..functional.subspace import weighted_project
from .working import Working

# Levels are shares of the scene's range.
_RANK = 3  # a shadow that sweeps across needs more than 2, and 4 starts to take in objects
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


class Lamps(NamedTuple):
    gains: Tensor  # (B, 1, K, H, W)
    changes: Tensor  # (B, K, n): their patterns in time


def find_lamps(samples: Working, held: Tensor) -> Lamps:
    """By alternating weighted least squares, with a cutoff that falls.

    Where a thing is ``held``, the samples show the light on that, and not on the background.
    """
    residual, weight, _, background = samples
    cells = samples.gains(residual)
    misfit = residual.addcmul(blur(cells), background.lit, value=-1).square().sum(1, keepdim=True)
    flat = cells, samples.level(background.lit), weight.expand_as(cells), blur(misfit), held
    gains, levels, present, misfit, held = (x[:, 0].flatten(2) for x in flat)
    ratios = Ratios(gains, levels, present, (cells.shape[-2], cells.shape[-1]))

    gains = ratios.gains - held * remedian(ratios.gains, ratios.present, 1)[0]
    weight = trust = ratios.present / (1 + misfit / _RESHAPED**2).square()
    changes = F.pad(_strongest_changes(gains, trust), (1, 0), value=1)
    for cutoff in _CUTOFFS:
        # The first pattern is constant: a median of frames in different lights is in none of them.
        patterns = weighted_project(changes, gains.mT, weight.mT, _RIDGE)
        varying, ridge = gains - patterns[:, None, :, 0], 1e-3 + 1e-5 * gains.shape[2]
        changes = F.pad(
            weighted_project(patterns[..., 1:], varying, weight, ridge), (1, 0), value=1
        )
        field = changes @ patterns.mT
        weight = trust * within(gains - field, cutoff)
    return Lamps((field * _credibility(ratios, gains, gains - field)).view_as(cells), changes)


def _departs(change: Tensor) -> Tensor:
    return 1 - within(change, _DEPARTURE)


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
    explained = departs * within(error, (_NOISE**2 + (0.15 * change).square()).sqrt())
    count = explained.sum(1)
    # Each cell has as much say as it has explained, so that a quiet one does not dilute the rest.
    fitted, departed = _around(
        torch.stack([count, departs.sum(1)], 1) * count[:, None], ratios.grid
    )
    share = fitted / (departed + _CHANCE * (departed + 1e-12).sqrt() + 1e-3)
    # Traffic lowers that share, so a lane may go by the ground beside it.
    fits = dilate(((share - 0.35) / 0.15).clamp(0, 1).unflatten(2, ratios.grid), 3).flatten(2)
    return fits * _keeps_texture(ratios, explained * _departs(ratios.gains * ratios.levels))


def _keeps_texture(ratios: Ratios, weight: Tensor) -> Tensor:
    """From 0 to 1 for each cell: whether the weighted samples keep the background's detail.

    A thing that comes and stays is fitted as exactly as a lamp. Each cell has one vote, so that a
    lamp's strong edges do not drown the faint texture between them.
    """
    background = ratios.levels.log().unflatten(2, ratios.grid)
    frames = background + ratios.gains.clamp(min=-0.9).log1p().unflatten(2, ratios.grid)
    background, frames = ((x - blur(x)).flatten(2) for x in (background, frames))
    agreement = 2 * background * frames / (background * background + frames * frames + 0.002**2)
    agreed, count = _around(
        torch.stack([(agreement * weight).sum(1), weight.sum(1)], 1), ratios.grid
    )
    keeps = ((agreed / (count + 0.1) - 0.08) / 0.1).clamp(0, 1)
    # Ground that is blank, or burnt out, goes by the textured ground next to it.
    beside = dilate((keeps * (count > 0.3)).unflatten(2, ratios.grid), 2).flatten(2)
    return torch.maximum(keeps, beside)


def _around(sums: Tensor, grid: tuple[int, int]) -> tuple[Tensor, ...]:
    """Each of ``(B, N, cells)`` as its mean over about 15 cells across, ``(B, 1, cells)``."""
    return blur(blur(blur(sums.unflatten(2, grid)), 2), 4).flatten(2).split(1, 1)
