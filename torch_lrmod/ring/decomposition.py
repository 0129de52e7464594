"""A robust tensor ring of any tensor."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..decomposer import Around, Decomposer, Solved, Tolerance
from ..functional.ring import ring_contract
from ..loop import choose
from ..outliers import SIGNIFICANT, Fit, Observed, RobustIteration, fixed_noise, patterns_left
from ..steps import ReweightedShrink, Ring, TRCoreUpdate
from ..values import check_count
from .ranks import check_ranks, fit_ranks

_STUCK = 0.05  # a start whose steps are below this share of its residual is given up


class RobustTensorRing(Decomposer):
    """Split tensors ``(B, n1, ..., nd)`` into a tensor ring and sparse outliers of any size.

    :class:`RobustIteration` sweeps over the cores by least squares while its cutoff falls. That can
    settle on a wrong ring, which leaves a pattern in the residual. It then starts from other cores,
    and keeps the best.

    Args:
        ranks: of the edge that leads into each mode, or one for all.
        starts: the most that are tried.
        iterations: the most from each start.
        tolerance, cutoff, step, decay: as for :class:`RobustPCA`.

    >>> from torch_lrmod.synthetic import planted_ring
    >>> observed, low_rank = planted_ring((1, 12, 14, 16), ranks=2)
    >>> torch.allclose(RobustTensorRing(2)(observed).low_rank, low_rank)
    True
    """

    def __init__(
        self,
        ranks: int | Sequence[int],
        *,
        starts: int = 8,
        iterations: int = 300,
        tolerance: Tolerance = "auto",
        cutoff: float = 1.5,
        step: float = 1.0,
        decay: float = 0.5,
    ) -> None:
        steps = ReweightedShrink(cutoff), TRCoreUpdate(0.001)
        super().__init__(RobustIteration(*steps, _contract, step, decay), iterations, tolerance)
        check_ranks(ranks, len(ranks) if isinstance(ranks, Sequence) else 1)
        self.ranks, self.starts = ranks, check_count("starts", starts)

    def order(self, shape: torch.Size) -> int:
        order = len(self.ranks) if isinstance(self.ranks, Sequence) else len(shape) - 1
        if order < 2 or len(shape) != order + 1:
            wanted = "at least 2" if order < 2 else order
            raise ValueError(
                f"arrays: expected a batch (B, n1, ..., nd) of {wanted} modes, got {tuple(shape)}; "
                "pass one tensor as tensor[None]"
            )
        return order

    def factors(self, model: Ring, scale: Tensor) -> tuple[Tensor, ...]:
        return model.cores[0] * scale.view(-1, 1, 1, 1), *model.cores[1:]

    def start(self, observed: Observed, seed: int = 0) -> Fit:
        batch, *sizes = (values := observed.values).shape
        wanted = check_ranks(self.ranks, len(sizes))
        assert wanted is not None
        ranks = fit_ranks(wanted, wanted, (1, *sizes), "these tensors")
        shapes = zip(ranks, sizes, (*ranks[1:], ranks[0]), strict=True)
        first, *others = (
            (fixed_noise(shape, values, 1000 * seed + k) / math.sqrt(shape[0])).expand(
                batch, *shape
            )
            for k, shape in enumerate(shapes)
        )
        return Fit.start(Ring((0 * first, *others)), torch.zeros_like(values))

    def search(self, observed: Observed, around: Around | None) -> Solved:
        best = self._attempt(observed, around, 0)
        for seed in range(1, self.starts):
            if best.converged.all():
                break
            other = self._attempt(observed, around, seed)
            better = ~best.converged & (other.converged | (other.fit.noise < best.fit.noise))
            total = best.iterations + other.iterations * ~best.converged
            best = choose(better, other, best)._replace(iterations=total)
        return best

    def _attempt(self, observed: Observed, around: Around | None, seed: int) -> Solved:
        fit, iterations, settled = self.settle(self.start(observed, seed), observed, around, _STUCK)
        if not (explained := self.is_exact(fit)).all():
            splits = range(1, fit.low_rank.ndim - 1)
            strengths = torch.cat([patterns_left(fit, observed, 1, k)[1] for k in splits], 1)
            explained = explained | (strengths.amax(1) < SIGNIFICANT)
        return Solved(fit, iterations, settled & explained)


def _contract(ring: Ring) -> Tensor:
    return ring_contract(ring.cores)
