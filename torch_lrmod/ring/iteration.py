"""The iteration of the default tensor ring model, in which noise has a place."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from ..background.noise import clear_variance, first_variance
from ..background.scene import Estimate
from ..functional.extremes import larger, smaller
from ..functional.filters import blur, dilate, max_pool
from ..functional.indexing import every
from ..functional.ring import ring_contract
from ..functional.shrink import gate
from ..fusing import fused
from ..steps import Ring
from ..values import Positive
from .contrast import Contrast
from .lamps import Lamps, find_lamps
from .light import CELL, remove_light, start_ring
from .lingering import inpaint_lingering
from .working import Working, working_factor


class RingState(NamedTuple):
    """The model, and what it makes of the samples."""

    mean: Tensor  # (B, C, 1, H, W): what the mean image adds to the median that it started from
    ring: Ring
    gains: Tensor  # (B, 1, K, H, W): the ring, contracted
    variance: Tensor
    residual: Tensor  # what the background leaves
    contrast: Tensor
    objects: Tensor  # W: positive on objects

    @property
    def estimate(self) -> Tensor:
        return self.objects


class RingProblem(NamedTuple):
    samples: Working  # on the cells
    held: Tensor  # 1 where a thing has stopped or lingers, so that no sample shows the background
    variance: Tensor  # the noise, as far as it shows before any object is known
    mean: Tensor  # where the mean image starts, as in RingState

    @classmethod
    def of(cls, samples: Working, estimate: Estimate, first: bool) -> tuple[Self, Lamps]:
        """With it comes the light from which the ring starts."""
        covered = estimate.scene.remembered.covered
        held = every(max_pool(covered, working_factor(estimate.frames.clip.size)), CELL).sign()
        lamps, mean = find_lamps(samples, held), torch.zeros_like(samples.residual[:, :, :1])
        residual, _ = remove_light(samples.residual, lamps.gains, samples)
        if first:  # with nothing remembered, only its surroundings tell what lies behind a thing
            mean = inpaint_lingering(residual, samples) * (1 - estimate.frames.moving)
            lingering = mean.detach().abs().amax(1, keepdim=True).sign()
            lamps = lamps._replace(gains=lamps.gains * (1 - dilate(lingering, 2)))
            held = torch.maximum(held, lingering)
        variance = first_variance(residual, samples.weight, held)
        return cls(samples, held, variance, mean), lamps


class RingIteration(nn.Module):
    """Refit the background and its noise away from the objects, then find the objects anew.

    With ``Z`` the samples, the background ``L = (1 + G)·M``, and ``m`` the contrast of ``Z − L``::

        S = half_shrink(m), as a share of Z − L, away from the objects
        G = the ring after one sweep towards (Z − S)/M − 1, held still under the objects
        M = the mean of what that leaves of Z − S, likewise
        W = tv_prox(min(m/threshold − 1, cap))

    TV acts on the bounded magnitude: on the signed residual it would leave holes wherever an
    object passes through the background's level.

    Args:
        update: as :class:`TRCoreUpdate`.
        sparse: as :class:`HalfShrink`.
        smooth: as :class:`TTVShrink`.
        threshold: the contrast at which a pixel alone favours neither object nor background.
        gate_width: 0 gives hard decisions. To learn through them, smooth them with about 0.1.
    """

    def __init__(
        self,
        update: nn.Module,
        sparse: nn.Module,
        smooth: nn.Module,
        threshold: float,
        gate_width: float = 0.0,
    ) -> None:
        super().__init__()
        self.update = update
        self.sparse = sparse
        self.smooth = smooth
        self.contrast = Contrast()
        self.threshold = Positive(threshold, "threshold")
        self.cap = Positive(1.5)
        self.gate_width = gate_width

    def start(self, problem: RingProblem, lamps: Lamps, ranks: Sequence[int]) -> RingState:
        """The median as background, under whatever is plainly light. The rest is objects."""
        samples, _, variance, mean = problem
        centred = samples.residual.addcmul(mean, samples.weight, value=-1)
        residual, _ = remove_light(centred, lamps.gains, samples)
        contrast, evidence = self.judge(residual, variance, samples)
        ring = start_ring(*lamps, ranks)
        return RingState(mean, ring, lamps.gains, variance, residual, contrast, blur(evidence))

    def forward(self, state: RingState, problem: RingProblem) -> RingState:
        samples, weight = problem.samples, problem.samples.weight
        clear = 1 - dilate(larger(gate(state.objects, self.gate_width), 1 - weight))
        clear = clear * (1 - problem.held)
        trust = clear * (1 - self.dynamic_share(state.contrast))

        centred = samples.residual.addcmul(state.mean, weight, value=-1)
        ring = self.update(state.ring, state.gains.lerp(samples.gains(centred), trust))
        gains = ring_contract(ring.cores)
        residual, _ = remove_light(centred, gains, samples)
        shift = blur((residual * trust).sum(2, True)) / (blur(trust.sum(2, True)) + 1)
        residual = residual.addcmul(shift, weight, value=-1)

        variance = clear_variance(residual, clear, problem.variance)
        contrast, evidence = self.judge(residual, variance, samples)
        # Samples are not neighbours in time, so each is smoothed as a clip of its own.
        evidence, *guide = (x.transpose(1, 2) for x in (evidence, *samples.guide))
        objects = self.smooth(evidence, None, guide=tuple(guide))[0].transpose(1, 2)
        return RingState(state.mean + shift, ring, gains, variance, residual, contrast, objects)

    @fused
    def judge(self, residual: Tensor, variance: Tensor, frames: Working) -> tuple[Tensor, Tensor]:
        """The contrast, and the evidence: from −1 for background to the cap; 0 where missing."""
        contrast = self.contrast(residual, variance, frames.background)
        return contrast, smaller((contrast / self.threshold()).sub_(1), self.cap()) * frames.weight

    @fused
    def dynamic_share(self, contrast: Tensor) -> Tensor:
        """How much of a residual of this contrast is sparse, from 0 to 1."""
        return self.sparse(contrast) / contrast
