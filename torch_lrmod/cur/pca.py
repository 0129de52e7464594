"""Robust PCA of any matrix."""

import torch
from torch import Tensor

from ..decomposer import Around, Decomposer, Solved, Tolerance
from ..functional.cur import sample_scattered
from ..functional.subspace import scaled_gradient_step
from ..outliers import SIGNIFICANT, Fit, Observed, RobustIteration, patterns_left
from ..steps import Factors, ProjectionUpdate, ReweightedShrink
from ..trees import map_tensors
from ..values import check_count

_LIKELY_RANK = 10  # for which to sample, while the rank is unknown
_RIVAL = 0.6  # a pattern below this share of the strongest may be an echo of that, so it waits


class RobustPCA(Decomposer):
    """Split matrices ``(..., m, n)`` into a low-rank part and sparse outliers of any size.

    :class:`RobustIteration` minimises ``½‖Y − UV − S‖² + λ·Σ log(|S| + ε)`` while λ falls. A spare
    component would fit outliers, so the rank grows only by what stands out of the residual. A large
    matrix is solved as CUR does: where a few rows and columns cross, then along those, and only
    then as a whole, which on exact data takes one iteration.

    Args:
        rank: the most that it may grow to. By default, half of the shorter side.
        iterations: the most at each rank.
        tolerance: it stops at this relative change, or at the noise. ``"auto"`` is as near as
            rounding allows. ``None`` runs just ``iterations``, at the full ``rank`` throughout.
        cutoff: λ, in units of the residual's level.
        step: μ.
        decay: the fastest that the level falls, from one iteration to the next.

    >>> matrix = torch.arange(1.0, 21).outer(torch.arange(1.0, 31))
    >>> matrix[3, 4] += 500
    >>> RobustPCA()(matrix).sparse.nonzero()
    tensor([[3, 4]])
    """

    def __init__(
        self,
        rank: int | None = None,
        *,
        iterations: int = 300,
        tolerance: Tolerance = "auto",
        cutoff: float = 1.5,
        step: float = 1.25,
        decay: float = 0.5,
    ) -> None:
        if rank is None and tolerance is None:
            raise ValueError("rank: without a tolerance it is not searched for, so give one")
        steps = ReweightedShrink(cutoff), ProjectionUpdate()
        iteration = RobustIteration(*steps, _product, step, decay)
        super().__init__(iteration, iterations, tolerance)
        self.rank = None if rank is None else check_count("rank", rank)

    def order(self, shape: torch.Size) -> int:
        if len(shape) < 2:
            raise ValueError(f"arrays: expected matrices (..., m, n), got {tuple(shape)}")
        if self.rank is not None and self.rank > min(shape[-2:]) > 0:
            sides = tuple(shape[-2:])
            raise ValueError(f"rank: expected at most {min(sides)} for {sides}, got {self.rank}")
        return 2

    def factors(self, model: Factors, scale: Tensor) -> tuple[Tensor, ...]:
        return Factors(model.basis * scale, model.coefficients)

    def start(self, observed: Observed) -> Fit:
        assert self.rank is not None
        fit = _empty(observed)
        return _widened(fit, patterns_left(fit, observed, self.rank)[0])

    def search(self, observed: Observed, around: Around | None) -> Solved:
        sizes, count = observed.values.shape[1:], 20 + 12 * (self.rank or _LIKELY_RANK)
        if around is not None or max(sizes) < 3 * count:
            return self._grow(_empty(observed), observed, around)
        rows, columns = (sample_scattered(n, count, observed.values.device) for n in sizes)
        tall, wide = observed.select(2, columns), observed.select(1, rows)
        crossing = tall.select(1, rows)
        small = self._grow(_empty(crossing), crossing, None)
        basis, coefficients = small.fit.model
        if not basis.shape[2]:
            return self._grow(_empty(observed), observed, None)
        of_rows = self._extend(coefficients, tall)
        of_columns = self._extend(basis.mT, map_tensors(lambda x: x.mT, wide))
        model = Factors(of_rows.model.basis, of_columns.model.basis.mT)
        levels = of_rows.levels[0], of_columns.levels[0].mT
        whole = Fit(model, _product(model), levels, levels[0])
        whole, iterations, converged = self._grow(whole, observed, None)
        return Solved(whole, iterations + small.iterations, converged)

    def _extend(self, coefficients: Tensor, strip: Observed) -> Fit:
        """Each row's robust regression on coefficients that stay as they are."""

        def regress(iteration: RobustIteration, fit: Fit, strip: Observed) -> Fit:
            cleaned, (level, _) = iteration.clean(fit, strip)
            basis = scaled_gradient_step(coefficients.mT, fit.model.basis.mT, cleaned.mT, 1).mT
            model = Factors(basis, coefficients)
            return Fit(
                model, _product(model), (level, level.median(1, keepdim=True).values), fit.levels[0]
            )

        return self.settle(_widened(_empty(strip), coefficients), strip, regress).fit

    def _grow(self, fit: Fit, observed: Observed, around: Around | None) -> Solved:
        """Settle, add the patterns that are left, and so on until there are none."""
        most = min(self.rank or max(1, min(fit.low_rank.shape[1:]) // 2), *fit.low_rank.shape[1:])
        total = torch.zeros_like(fit.noise, dtype=torch.long)
        settled = total == 0
        while True:
            if fit.model.basis.shape[2]:
                fit, iterations, settled = self.settle(fit, observed, around)
                total = total + iterations
            if (exact := self.is_exact(fit)).all():
                return Solved(fit, total, settled)
            patterns, strengths = patterns_left(fit, observed, min(most, 12))
            stands_out = (strengths > SIGNIFICANT) & ~exact[:, None]
            room = most - fit.model.coefficients.any(2).sum(1, keepdim=True)
            wanted = stands_out & (strengths > _RIVAL * strengths[:, :1])
            wanted = wanted & (wanted.cumsum(1) <= room)
            if not wanted.any():
                return Solved(fit, total, settled & ~stands_out[:, 0])
            fit = _widened(fit, (patterns * wanted[..., None])[:, wanted.any(0)])


def _product(factors: Factors) -> Tensor:
    return factors.basis @ factors.coefficients


def _empty(observed: Observed) -> Fit:
    values = observed.values
    return Fit.start(Factors(values[:, :, :0], values[:, :0]), torch.zeros_like(values))


def _widened(fit: Fit, patterns: Tensor) -> Fit:
    """With these further rows of coefficients, whose basis starts at zero."""
    basis, coefficients = fit.model
    basis = torch.nn.functional.pad(basis, (0, patterns.shape[1]))
    return fit._replace(model=Factors(basis, torch.cat([coefficients, patterns], 1)))
