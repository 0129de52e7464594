"""Robust CUR as published."""

import math
from collections.abc import Iterator
from functools import reduce

import torch
from torch import Tensor

from ..background.clip import Clip
from ..blocks import overlap
from ..frames import Frames
from ..functional.cur import sample_evenly, sample_scattered
from ..functional.indexing import select
from ..functional.robust import weighted_mean
from ..fusing import fused
from ..inputs import fit_rank
from ..loop import Convergence, Loop
from ..published import last_window, restore
from ..result import Parts
from ..schedule import Step
from ..solver import Solution, Solver
from ..steps import CURMerge, Factors, ProjectionUpdate, ReweightedShrink
from ..values import Positive, check_count
from .iteration import CURIteration, CURProblem, CURState, Strip

_BAND = 1 << 13  # pixels to hold in double precision at once
_DEVIATIONS, _FAINTEST = 6, 0.03  # the paper gives only ROC curves, and no threshold


class PaperRobustCUR(Solver):
    """Minimise ``½‖Y − UV − S‖² + λ‖S‖_{w,1}`` on ``4r·ln(HW)`` pixels and ``0.3r·ln(T)`` frames.

    This is the paper's Algorithm 1, with the repairs that ``docs/mathematics.md`` lists. It has no
    alignment, no model of the noise and no memory from one window to the next.

    Args:
        rank: r. The default is 10, or less on a short clip.
        cutoff: λ, for a clip scaled to [0, 1].
        projected: the paper's projection; if false, the factorised ablation.
        reweighted: the paper's reweighted l1; if false, the plain l1 ablation.
        step: μ.
        threshold: the mask is where the residual exceeds this. By default that is 6 times its root
            mean square in each frame, and at least 0.03. At λ it is where S ≠ 0.
        iterations, tolerance, window, features: as for :class:`RobustCUR`.
    """

    def __init__(
        self,
        rank: int | None = None,
        *,
        cutoff: float = 0.15,
        projected: bool = True,
        reweighted: bool = True,
        step: float = 0.5,
        threshold: float | None = None,
        iterations: int = 4,
        tolerance: float | None = None,
        window: int = 100,
        features: bool = False,
    ) -> None:
        super().__init__(window, features)
        self.rank = None if rank is None else check_count("rank", rank)
        self.shrink = ReweightedShrink(cutoff, reweighted=reweighted)
        update = ProjectionUpdate(step, projected=projected)
        iteration = CURIteration(ReweightedShrink(cutoff, reweighted=reweighted), update)
        self.loop = Loop(iteration, iterations, tolerance)
        self.merge = CURMerge()
        self.threshold = Positive(_FAINTEST if threshold is None else threshold, "threshold")
        self.adaptive = threshold is None

    def solve(self, frames: Frames, step: Step, memory: Frames | None) -> Iterator[Solution]:
        memory, reported = last_window(frames, step, memory, self.window)
        clip = Clip.unit_range(memory, self.is_rgb(frames.video))
        values, weight = clip.read()
        length, area = clip.length, math.prod(clip.size)
        fitting = max(1, min(10, length // 3))
        rank = fit_rank(
            "rank", self.rank, fitting, min(length, area), f"{length} frames of {clip.size}"
        )
        rank += 1  # the shift to [0, 1] added a constant
        columns = sample_evenly(
            length, max(rank, round(0.3 * rank * math.log(length))), values.device
        )
        pixels = sample_scattered(area, max(rank, round(4 * rank * math.log(area))), values.device)

        rank = min(rank, len(columns), len(pixels))
        filled = values
        if not clip.whole:
            filled = values.addcmul(1 - weight, weighted_mean(values, weight, 2))
        basis, coefficients = _truncated_svd(filled.flatten(3).mT, rank)
        rows = (x.flatten(3)[..., pixels] for x in (values, weight.expand_as(values[:, :1])))
        problem = CURProblem(
            Strip.of(select(values, columns), select(weight, columns)), Strip.of(*rows)
        )
        start = CURState(
            Factors(basis, coefficients[..., columns]), Factors(basis[:, :, pixels], coefficients)
        )
        factors, convergence = self.fit(start, problem, pixels)
        for run in clip.blocks():
            if overlap(run, reported):
                parts = self.finish(clip.pick(run), factors.crop(run)).within(run, reported)
                yield Solution(parts, None, factors, convergence, memory)

    @fused
    def fit(
        self, start: CURState, problem: CURProblem, pixels: Tensor
    ) -> tuple[Factors, Convergence]:
        fitted, convergence = self.loop(start, problem)
        return self.merge(fitted.frames, fitted.pixels, pixels), convergence

    @fused
    def finish(self, clip: Clip, factors: Factors) -> Parts:
        (values, weight), background = clip.read(), factors.images(clip.size)
        residual = values.sub_(background)
        size = clip.luma(residual).abs() if clip.rgb else residual.abs().amax(1, keepdim=True)
        threshold = self.threshold()
        if self.adaptive:
            power = weighted_mean(size.square(), weight.expand_as(size), (3, 4))
            threshold = torch.maximum(threshold, _DEVIATIONS * (power + 1e-12).sqrt())
        parts = background, self.shrink(residual), None, (size / threshold).sub_(1)
        return restore(clip, Parts(*parts), weight)


def _truncated_svd(matrix: Tensor, rank: int) -> Factors:
    """``L√Σ`` and ``√Σ·R``."""
    bands = (band.double() for band in matrix.split(_BAND, -2))
    gram = reduce(torch.add, (band.mT @ band for band in bands))
    values, vectors = torch.linalg.eigh(gram.detach())
    top, rest = vectors[..., -rank:], vectors[..., :-rank]
    if gram.requires_grad:
        # The backward pass of eigh is infinite on a still clip. Only the span of R matters to what
        # follows, so add a zero that has that span's derivative, damped where a gap closes.
        gaps = values[..., None, -rank:] - values[..., :-rank, None]
        damped = gaps / (gaps.square() + (1e-9 * values[..., -1:, None] + 1e-12).square())
        top = top + rest @ (damped * (rest.mT @ (gram - gram.detach()) @ top))
    values = values[..., -rank:].clamp(min=1e-8 * values[..., -1:] + 1e-12)
    root, top = (x.to(matrix.dtype) for x in (values[..., None] ** 0.25, top.mT))
    return Factors(((top / root) @ matrix.mT).mT, top * root)
