"""The proximal operator of anisotropic total variation over time, height and width."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..blocks import framewise
from ..fusing import fused
from .extremes import confine, learning

Dual = tuple[Tensor, ...]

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
            x = _pour(x, dual[axis], axis)
    return _visit(x, dual[_TIME], (-bound, bound), _TIME)


@fused
def _sweep_frames(
    x: Tensor, flows: Dual, bounds: Dual, guide: tuple[Tensor | float, ...], sweeps: int
) -> tuple[Tensor, Dual]:
    highs = (bound * factor for bound, factor in zip(bounds, guide, strict=True))
    (down, across), limits = flows, [(-high, high) for high in highs]
    for _ in range(sweeps):
        x, down = _visit(x, down, limits[0], _HEIGHT)
        x, across = _visit(x, across, limits[1], _WIDTH)
    return x, (down, across)


def _visit(
    x: Tensor, flow: Tensor, limits: tuple[Tensor, Tensor], axis: int
) -> tuple[Tensor, Tensor]:
    earlier, later = (x.narrow(axis, k, flow.shape[axis]) for k in (0, 1))
    raised = flow.add(later, alpha=_STEP).sub_(earlier, alpha=_STEP)
    raised = confine(raised, *limits, reuse=True)
    return _pour(x, raised - flow, axis), raised


def _pour(x: Tensor, flow: Tensor, axis: int) -> Tensor:
    """Add a flow's divergence: in place, which halves the work, unless a graph is being built."""
    if torch.compiler.is_compiling() or learning(x, flow):
        shut = torch.zeros_like(x.narrow(axis, 0, 1))
        flow, size = torch.cat([shut, flow, shut], axis), x.shape[axis]
        return x + flow.narrow(axis, 1, size) - flow.narrow(axis, 0, size)
    x.narrow(axis, 0, flow.shape[axis]).add_(flow)
    x.narrow(axis, 1, flow.shape[axis]).sub_(flow)
    return x
