"""The iteration of the default tensor ring model, in which noise has a place."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..blocks import framewise
from ..clip import select
from ..functional.extremes import larger, smaller
from ..functional.filters import blur, dilate, max_pool, mean_pool, min_pool, smooth_up
from ..functional.ring import ring_contract, ring_start
from ..functional.shrink import gate
from ..functional.tv import Dual, tv_dual
from ..fusing import fused
from ..steps import Ring
from ..values import Positive
from .contrast import Backdrop, Contrast
from .noise import clear_variance

RING_POOL = 4  # the plate holds the detail, so the ring works at this much lower a resolution


class RingProblem(NamedTuple):
    """A window at the working resolution. RGB is luma and chroma."""

    residual: Tensor  # (B, C, T, H, W): the frames less the plate
    coarse: Tensor  # the same at the ring's resolution
    weight: Tensor  # 0 where missing; it broadcasts to (B, 1, T, H, W)
    backdrop: Backdrop
    guide: tuple[Tensor, Tensor]  # near 0 across the frames' own edges, for TTVShrink
    variance: Tensor  # (B, C, 1, H, W): the noise known beforehand
    samples: Tensor  # the frames on which to measure it anew


class RingState(NamedTuple):
    ring: Ring
    changes: Tensor  # the ring, contracted: what the background adds to the plate
    variance: Tensor
    contrast: Tensor  # (B, 1, T, H, W)
    objects: Tensor  # W: positive on objects
    dual: Dual

    @property
    def estimate(self) -> Tensor:
        return self.objects


class RingIteration(nn.Module):
    """Refit the background and its noise away from the objects, then find the objects anew.

    With ``Z`` the frames less the plate, and ``m`` the contrast of ``Z − L``::

        S = half_shrink(m), as a share of Z − L, away from the objects
        L = the ring after one sweep towards Z − S, held still under the objects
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

    def start(self, problem: RingProblem, ranks: Sequence[int]) -> RingState:
        """The plate alone as background, and whatever departs from it as objects."""
        ring, changes = Ring(ring_start(problem.coarse, ranks)), torch.zeros_like(problem.coarse)
        contrast, evidence = self.judge(problem, None, problem.variance)
        objects = framewise(blur, evidence)
        return RingState(ring, changes, problem.variance, contrast, objects, tv_dual(objects))

    def forward(self, state: RingState, problem: RingProblem) -> RingState:
        taken = self.taken(max_pool(state.objects, RING_POOL), min_pool(problem.weight, RING_POOL))
        steady = 1 - self.dynamic_share(mean_pool(state.contrast, RING_POOL))
        ring = self.update(state.ring, state.changes.lerp(problem.coarse, (1 - taken) * steady))
        changes = ring_contract(ring.cores)

        whole = problem.residual, changes, state.objects, problem.weight
        sampled = (select(x, problem.samples) for x in whole)
        variance = self.measure_noise(problem.variance, *sampled)
        contrast, evidence = self.judge(problem, changes, variance)
        objects, dual = self.smooth(evidence, state.dual, guide=problem.guide)
        return RingState(ring, changes, variance, contrast, objects, dual)

    def taken(self, objects: Tensor, weight: Tensor) -> Tensor:
        """1 where the background is hidden or missing."""
        return larger(gate(objects, self.gate_width), 1 - weight)

    @fused
    def measure_noise(
        self, prior: Tensor, residual: Tensor, changes: Tensor, objects: Tensor, weight: Tensor
    ) -> Tensor:
        clear = 1 - dilate(self.taken(objects, weight), 2)
        return clear_variance(_less(residual, changes), clear, prior)

    def judge(
        self, problem: RingProblem, changes: Tensor | None, variance: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The contrast, and the evidence: from −1 for background to the cap; 0 where missing."""
        frames = problem.residual, changes, problem.weight, variance, problem.backdrop
        return framewise(self.judge_frames, *frames)

    @fused
    def judge_frames(
        self,
        residual: Tensor,
        changes: Tensor | None,
        weight: Tensor,
        variance: Tensor,
        backdrop: Backdrop,
    ) -> tuple[Tensor, Tensor]:
        contrast = self.contrast(_less(residual, changes), variance, backdrop)
        return contrast, smaller((contrast / self.threshold()).sub_(1), self.cap()) * weight

    @fused
    def dynamic_share(self, contrast: Tensor) -> Tensor:
        """How much of a residual of this contrast is sparse, from 0 to 1."""
        return self.sparse(contrast) / contrast


def _less(residual: Tensor, changes: Tensor | None) -> Tensor:
    return residual if changes is None else residual - smooth_up(changes, RING_POOL, residual)
