"""Element-wise proximal operators of the sparsity penalties."""

import math

import torch
from torch import Tensor

from ..fusing import stored
from .extremes import confine


def soft_shrink(x: Tensor, threshold: Tensor | float) -> Tensor:
    """Minimise ``½(y − x)² + threshold·|y|`` for each element.

    >>> soft_shrink(torch.tensor([-3.0, 0.5, 2.0]), 1.0)
    tensor([-2.,  0.,  1.])
    """
    return x - confine(x, -threshold, threshold)


def reweighted_shrink(x: Tensor, cutoff: Tensor | float, epsilon: float = 1e-3) -> Tensor:
    """Soft-shrink at ``λ²/(|x| + ελ)``: one step of reweighted l1.

    Elements below the cut-off λ vanish, and large ones pass with almost no bias.

    >>> reweighted_shrink(torch.tensor([0.5, 2.0, 100.0]), 1.0).round(decimals=2)
    tensor([ 0.0000,  1.5000, 99.9900])
    """
    return soft_shrink(x, cutoff**2 / (x.abs() + epsilon * cutoff))


def half_shrink(x: Tensor, weight: Tensor | float, gate_width: float = 0.0) -> Tensor:
    """Minimise ``(y − x)² + weight·|y|^½`` for each element.

    The minimiser jumps from 0 at ``|x| = (∛54/4)·weight^⅔``. A positive ``gate_width``, as a share
    of that threshold, smooths the jump, so that ``weight`` gets a gradient from it.

    >>> half_shrink(torch.tensor([0.9, 1.0, -5.0]), 1.0).round(decimals=2)
    tensor([ 0.0000,  0.7000, -4.8900])
    """
    jump = 54 ** (1 / 3) / 4 * weight ** (2 / 3)
    ratio = x.abs() / (stored(jump) if isinstance(jump, Tensor) else jump)
    # Clamped, so that the branch that is gated away has a finite gradient too.
    inverse_root = ratio.clamp(min=1).rsqrt()
    angle = torch.acos(inverse_root**3 / math.sqrt(2))
    kept = x * (2 / 3) * (1 + torch.cos((2 / 3) * (math.pi - angle)))
    return kept * gate(ratio - 1, gate_width)


def gate(x: Tensor, width: float) -> Tensor:
    """1 where ``x > 0`` and 0 elsewhere; a sigmoid when ``width`` is positive."""
    return torch.sigmoid(x / width) if width > 0 else x.detach().sign().relu_()
