"""The proximal operator of anisotropic total variation over time, height and width."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..blocks import framewise
from ..fusing import fused
from .extremes import confine, learning

Dual = tuple[Tensor, ...]
Pair = tuple[Tensor, Tensor]

_AXES = _TIME, _HEIGHT, _WIDTH = -3, -2, -1
_STEP = 0.45  # one axis's differences have norm² below 4, so any step below 2/4 converges


def tv_dual(x: Tensor) -> Dual:
    """A cold start for :func:`tv_prox`: one zero for each difference along each axis."""
    return tuple(torch.zeros_like(x.narrow(axis, 1, x.shape[axis] - 1)) for axis in _AXES)


def tv_prox(
    x: Tensor,
    weights: Sequence[Tensor | float],
    steps: int,
    dual: Dual | None = None,
    *,
    sweeps: int = 1,
    guide: tuple[Tensor | float, Tensor | float] = (1.0, 1.0),
) -> tuple[Tensor, Dual]:
    """Minimise ``½‖y − x‖² + Σ_d weights[d]·‖∇_d y‖₁`` by projected ascent on the dual.

    Each step visits the axes in turn, which allows three times the step size of a joint update.

    Args:
        x: ``(..., T, H, W)``.
        weights: for time, height and width. A tensor may give each difference its own weight.
        steps: how many times to visit time.
        dual: that of an earlier call on a similar ``x``, as a warm start.
        sweeps: how many times to visit height and width in each step. Those visits need no other
            frame, so they run in the cache and cost far less.
        guide: a factor on the weight of each difference along height, and along width.

    Returns:
        The minimiser, and the dual.

    >>> y, _ = tv_prox(torch.tensor([[[0.0, 0.0, 1.0, 1.0]]]), (0.2, 0.2, 0.2), steps=50)
    >>> y
    tensor([[[0.1000, 0.1000, 0.9000, 0.9000]]])
    """
    bounds = tuple(w if isinstance(w, Tensor) else x.new_full((), w) for w in weights)
    dual = tv_dual(x) if dual is None else dual
    for step in range(steps):
        x, over_time = _visit_time(x, dual, bounds[0], resume=step == 0)
        x, within = framewise(_sweep_frames, x, dual[1:], bounds[1:], guide, sweeps)
        dual = over_time, *within
    return x, dual


@fused
def _visit_time(x: Tensor, dual: Dual, bound: Tensor, resume: bool) -> tuple[Tensor, Tensor]:
    if resume:
        x = x.clone()
        for axis in _AXES:
            x = _pour(x, _pairs(x, axis), dual[axis], axis)
    if x.shape[_TIME] == 1:
        return x, dual[_TIME]
    return _visit(x, _pairs(x, _TIME), dual[_TIME], (-bound, bound), _TIME)


@fused
def _sweep_frames(
    x: Tensor, flows: Dual, bounds: Dual, guide: tuple[Tensor | float, ...], sweeps: int
) -> tuple[Tensor, Dual]:
    highs = (bound * factor for bound, factor in zip(bounds, guide, strict=True))
    limits, latest = [(-high, high) for high in highs], list(flows)
    pairs, viewed = [], None
    for _ in range(sweeps):
        for index, axis in enumerate((_HEIGHT, _WIDTH)):
            if x is not viewed:  # while it changes in place, its views last
                pairs, viewed = [_pairs(x, _HEIGHT), _pairs(x, _WIDTH)], x
            x, latest[index] = _visit(x, pairs[index], latest[index], limits[index], axis)
    return x, tuple(latest)


def _pairs(x: Tensor, axis: int) -> Pair:
    """The earlier and the later of each two neighbours."""
    return x.narrow(axis, 0, x.shape[axis] - 1), x.narrow(axis, 1, x.shape[axis] - 1)


def _visit(x: Tensor, pairs: Pair, flow: Tensor, limits: Pair, axis: int) -> Pair:
    raised = flow.add(pairs[1], alpha=_STEP).sub_(pairs[0], alpha=_STEP)
    raised = confine(raised, *limits, reuse=True)
    return _pour(x, pairs, raised - flow, axis), raised


def _pour(x: Tensor, pairs: Pair, flow: Tensor, axis: int) -> Tensor:
    """Add a flow's divergence: in place, which halves the work, unless a graph is being built."""
    if torch.compiler.is_compiling() or learning(x, flow):
        shut = torch.zeros_like(x.narrow(axis, 0, 1))
        before, after = _pairs(torch.cat([shut, flow, shut], axis), axis)
        return x + after - before
    pairs[0].add_(flow)
    pairs[1].sub_(flow)
    return x
