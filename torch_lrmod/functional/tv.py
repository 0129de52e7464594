"""The proximal operator of anisotropic total variation over time, height and width."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .shrink import clip

Dual = tuple[Tensor, ...]

_AXES = (-3, -2, -1)
_STEP = 0.45  # one axis's differences have norm² below 4, so any step below 2/4 converges


def tv_dual(x: Tensor) -> Dual:
    """A cold start for :func:`tv_prox`: one zero for each difference along each axis."""
    return tuple(torch.zeros_like(x.narrow(axis, 1, x.shape[axis] - 1)) for axis in _AXES)


def tv_prox(
    x: Tensor, weights: Sequence[Tensor | float], steps: int, dual: Dual | None = None
) -> tuple[Tensor, Dual]:
    """Minimise ``½‖y − x‖² + Σ_d weights[d]·‖∇_d y‖₁`` by projected ascent on the dual.

    Each step visits the axes in turn, which allows three times the step size of a joint update.

    Args:
        x: ``(..., T, H, W)``.
        weights: for time, height and width. A tensor may give each difference its own weight.
        steps: how many times to visit each axis.
        dual: that of an earlier call on a similar ``x``, as a warm start.

    Returns:
        The minimiser, and the dual.

    >>> y, _ = tv_prox(torch.tensor([[[0.0, 0.0, 1.0, 1.0]]]), (0.2, 0.2, 0.2), steps=50)
    >>> y
    tensor([[[0.1000, 0.1000, 0.9000, 0.9000]]])
    """
    flows = list(tv_dual(x) if dual is None else dual)
    if dual is not None:
        for axis in _AXES:
            x = x + _divergence(flows[axis], axis)
    for _ in range(steps):
        for axis in _AXES:
            flow = clip(flows[axis].add(x.diff(dim=axis), alpha=_STEP), weights[axis])
            x = x + _divergence(flow - flows[axis], axis)
            flows[axis] = flow
    return x, tuple(flows)


def _divergence(flow: Tensor, axis: int) -> Tensor:
    return F.pad(flow, (0, 0) * (-axis - 1) + (1, 1)).diff(dim=axis)
