"""What both decompositions of plain arrays do the same way: inputs, stopping and results."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .inputs import as_tensor, as_valid, broadcasts
from .iterative import Iterative, full_precision
from .loop import Loop
from .outliers import Fit, Observed, RobustIteration, usual_size
from .trees import map_tensors

Tolerance = float | Literal["auto"] | None
Around = Callable[[RobustIteration, Fit, Observed], Fit]

_STALL = 0.01  # a step of this share of the noise changes nothing that the data can tell
_OUTLIER = 5.0  # times the level


class Decomposition[Array: (Tensor, np.ndarray)](NamedTuple):
    """Arrays, split. The last three fields have one value for each array of the batch.

    Attributes:
        low_rank: shaped like the input, with missing entries filled in. A row, column or slice of
            which nothing is known is 0.
        sparse: the residual where that is far above the noise, and 0 elsewhere and where missing.
        factors: whose product is ``low_rank``: a basis and coefficients, or the ring's cores.
        noise: about the standard deviation of what is neither. On exact data that is rounding.
        iterations: how many were run.
        converged: it stopped at the tolerance, or at noise in which no pattern is left. If not,
            the rank is too low, the outliers are too many, or the iterations ran out.
    """

    low_rank: Array
    sparse: Array
    factors: tuple[Array, ...]
    noise: Array
    iterations: Array
    converged: Array


class Solved(NamedTuple):
    fit: Fit
    iterations: Tensor
    converged: Tensor


class Decomposer(Iterative):
    """Split arrays into a low-rank and a sparse part. Subclasses provide the model."""

    def __init__(self, iteration: RobustIteration, iterations: int, tolerance: Tolerance) -> None:
        super().__init__()
        self.loop = Loop(iteration, iterations, 1e-12 if tolerance == "auto" else tolerance)

    def forward[Array: (Tensor, np.ndarray)](
        self, arrays: Array, *, valid: Array | None = None
    ) -> Decomposition[Array]:
        """``valid`` is false where entries are missing, as those that are not finite always are."""
        return self._split(arrays, valid, None)[-1]

    if TYPE_CHECKING:
        __call__ = forward

    def stages[Array: (Tensor, np.ndarray)](
        self, arrays: Array, *, valid: Array | None = None
    ) -> list[Decomposition[Array]]:
        """Each iteration's result, in order. All of them then run on the whole arrays."""
        return self._split(arrays, valid, [])

    def order(self, shape: torch.Size) -> int:
        """How many of an input's last axes make one array. This refuses a shape that is wrong."""
        raise NotImplementedError

    def start(self, observed: Observed) -> Fit:
        """Where a fixed number of iterations starts."""
        raise NotImplementedError

    def search(self, observed: Observed, around: Around | None) -> Solved:
        """Reach the tolerance or the noise, by as many calls of :meth:`settle` as it takes."""
        raise NotImplementedError

    def factors(self, model: Any, scale: Tensor) -> tuple[Tensor, ...]:
        raise NotImplementedError

    def settle(
        self, fit: Fit, observed: Observed, around: Around | None, stall: float = _STALL
    ) -> Solved:
        def negligible(fit: Fit) -> Tensor:
            size = fit.low_rank.flatten(1).norm(dim=1) / math.sqrt(fit.low_rank[0].numel())
            noise, eps = fit.noise / (size + 1e-30), torch.finfo(size.dtype).eps
            # Rounding is drawn anew at each step, so there the steps never get below the noise.
            least = torch.where(noise < 8 * eps, 16 * eps, stall * noise)
            return (least * fit.steady).clamp(min=4 * eps).detach()

        fit, (iterations, converged, _) = self.loop(fit, observed, around, negligible)
        return Solved(fit, iterations, converged)

    def is_exact(self, fit: Fit) -> Tensor:
        """Whether the noise is within reach of the tolerance, or of rounding."""
        least = max(self.loop.tolerance or 0, torch.finfo(fit.noise.dtype).eps)
        return fit.noise < 100 * least * usual_size(fit.low_rank).flatten().clamp(min=1)

    def _split(self, arrays: Any, valid: Any, fits: list[Fit] | None) -> list[Decomposition[Any]]:
        given = as_tensor("arrays", arrays)
        order = self.order(given.shape)
        observed, scale = _observe(given, valid, order)

        def record(iteration: RobustIteration, fit: Fit, observed: Observed) -> Fit:
            assert fits is not None
            fits.append(iteration(fit, observed))
            return fits[-1]

        solver, around = self.on(given.device), None if fits is None else record
        with full_precision(given):
            if self.loop.tolerance is None:
                last = solver.settle(solver.start(observed), observed, around)
            else:
                last = solver.search(observed, around)
            counts = last.iterations.clamp
            earlier = enumerate((fits or [])[:-1], 1)
            solved = [Solved(fit, counts(max=k), last.converged & False) for k, fit in earlier]
            results = [self._result(x, observed, scale) for x in (*solved, last)]

        def restore(x: Tensor) -> Any:
            x = x.reshape((*given.shape[:-order], *x.shape[1:]))
            return x.detach().numpy() if isinstance(arrays, np.ndarray) else x

        return map_tensors(restore, results)

    def _result(self, solved: Solved, observed: Observed, scale: Tensor) -> Decomposition[Tensor]:
        fit, iterations, converged = solved
        residual = observed.residual(fit.low_rank)
        least = 100 * max(self.loop.tolerance or 0, torch.finfo(scale.dtype).eps)
        cutoff = (_OUTLIER * fit.level).clamp(min=least)
        sparse = residual * (residual.abs() > cutoff) * scale
        factors, noise = self.factors(fit.model, scale), fit.noise * scale.flatten()
        return Decomposition(fit.low_rank * scale, sparse, factors, noise, iterations, converged)


def _observe(arrays: Tensor, valid: Any, order: int) -> tuple[Observed, Tensor]:
    """As one batch, normalised, with the scale of each."""
    if 0 in arrays.shape:
        raise ValueError(f"arrays: expected no empty dimension, got {tuple(arrays.shape)}")
    values = arrays if arrays.dtype == torch.float64 else arrays.float()
    weight = None
    if valid is not None or not values.is_cpu or not values.sum().isfinite():
        known = values.isfinite()
        if valid is not None:
            if not broadcasts(valid := as_valid(valid), arrays):
                raise ValueError(f"valid: expected {tuple(arrays.shape)}, got {tuple(valid.shape)}")
            known = known & valid.to(arrays.device)
        values, weight = torch.where(known, values, 0), known.to(values.dtype)
        weight = weight.reshape(-1, *arrays.shape[-order:])
    values = values.reshape(-1, *arrays.shape[-order:])
    scale = usual_size(values)
    return Observed(values / scale, weight), scale
