"""``torch.maximum`` and ``torch.minimum`` of finite tensors, with a quicker backward pass.

On a CPU torch's own takes over half of a training step, in boolean masks. The values and the
gradients here are the same.
"""

from collections.abc import Callable

import torch
from torch import Tensor


def larger(a: Tensor, b: Tensor) -> Tensor:
    return _blend(b, a, a, b) if _learning_on_cpu(a, b) else torch.maximum(a, b)


def smaller(a: Tensor, b: Tensor) -> Tensor:
    return _blend(a, b, a, b) if _learning_on_cpu(a, b) else torch.minimum(a, b)


def confine(x: Tensor, low: Tensor | float, high: Tensor | float, *, reuse: bool = False) -> Tensor:
    """``x.clamp(low, high)``. With ``reuse`` it may overwrite ``x``."""
    if isinstance(low, Tensor) and isinstance(high, Tensor) and learning(x, high):
        return smaller(larger(x, low), high)
    clamp: Callable[..., Tensor] = x.clamp_ if reuse else x.clamp
    return clamp(low, high)


def learning(*tensors: Tensor) -> bool:
    """Whether a gradient is being recorded for any of these."""
    return torch.is_grad_enabled() and any(x.requires_grad for x in tensors)


def _learning_on_cpu(a: Tensor, b: Tensor) -> bool:
    return learning(a, b) and a.is_cpu and not torch.compiler.is_compiling()


def _blend(otherwise: Tensor, if_above: Tensor, a: Tensor, b: Tensor) -> Tensor:
    above = (a.detach() - b.detach()).sign_().add_(1).mul_(0.5)
    return torch.lerp(otherwise.to(above.dtype), if_above.to(above.dtype), above)
