"""Light as a tensor ring of gains: its spatial cores are fitted, and each frame adds a time slice.

A frame is ``(1 + g)·(background + dark) − dark``. The ring's modes are channel, time, height and
width, and its one channel serves for all.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from ..functional.extremes import confine
from ..functional.filters import dilate, repeat_up
from ..functional.indexing import every
from ..functional.ring import ring_contract, ring_start
from ..functional.robust import within
from ..functional.subspace import weighted_project
from ..fusing import fused
from ..steps import Ring
from .working import Working

CELL = 2  # a fit, and so the field, takes every second working pixel each way

_CUTOFFS = 0.2, 0.08  # on the error of a gain, from one round to the next


@fused
def remove_light(residual: Tensor, field: Tensor, frames: Working) -> tuple[Tensor, Tensor]:
    """The residual that a field of gains leaves, and each pixel's gain.

    A pixel may take any gain of the cells around it, since a lamp's edge is sharper than they are.
    """
    highest = dilate(torch.stack([field, -field]))
    if field.shape[-2:] != residual.shape[-2:]:
        highest = repeat_up(highest, CELL, residual)
    gains = confine(frames.gains(residual), -highest[1], highest[0])
    return residual.addcmul(gains * frames.weight, frames.background.lit, value=-1), gains


def start_ring(gains: Tensor, changes: Tensor, ranks: Sequence[int]) -> Ring:
    """A ring of zeros whose time core starts with these changes ``(B, K, n)``."""
    channel, time, height, width = ring_start(gains, ranks)
    slices = time.transpose(1, 2).flatten(2)
    slices = torch.cat([changes, slices[..., changes.shape[2] :]], 2)[..., : slices.shape[2]]
    time = slices.unflatten(2, (time.shape[1], -1)).transpose(1, 2)
    channel = channel + torch.eye(ranks[0], ranks[1], device=gains.device)[:, None]
    return Ring((channel, time, 0 * height, width))


class Light(NamedTuple):
    """The fields that a ring can make with any time slice."""

    basis: Tensor  # (B, rank, cells), each scaled to its usual size among the samples
    limit: Tensor  # (B, 1, 1, H, W): a faint pattern must not be blown up to fit an object

    @classmethod
    def of(cls, ring: Ring, gains: Tensor) -> Self:
        channel, time, *spatial = ring.cores
        sizes = (time.square().mean(2, keepdim=True) + 1e-12).sqrt()
        units = torch.eye(time.shape[1] * time.shape[3], dtype=time.dtype, device=time.device)
        units = units.unflatten(1, (time.shape[1], -1)).transpose(0, 1) * sizes
        basis = ring_contract([channel, units, *spatial])[:, 0].flatten(2)
        return cls(basis, 1.5 * gains.abs().amax(2, keepdim=True))

    @fused
    def fit(self, gains: Tensor, weight: Tensor) -> Tensor:
        """Each frame's field on the cells, from a robust fit to the gains in a third of them."""
        few = (every(x.expand_as(gains), CELL).flatten(3)[:, 0, :, ::3] for x in (gains, weight))
        (some, present), basis = few, self.basis[..., ::3].contiguous().mT
        ridge = 1e-3 + 1e-5 * some.shape[2]  # under it, a pattern with little support dies out
        coefficients = weighted_project(basis, some, present, ridge)
        for cutoff in _CUTOFFS:
            trust = present * within(some - coefficients @ basis.mT, cutoff)
            coefficients = weighted_project(basis, some, trust, ridge)
        field = (coefficients @ self.basis).unflatten(2, self.limit.shape[-2:])[:, None]
        return confine(field, -self.limit, self.limit)
