"""Muon (Jordan et al., 2024) for convolutions. PyTorch's own takes only matrices."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_QUINTIC = 3.4445, -4.775, 2.0315  # of Newton and Schulz's iteration, as the authors tuned it


class Muon(torch.optim.AdamW):
    """AdamW, except in groups with ``orthogonal=True``, whose steps are orthogonalised momentum.

    Those are scaled to the size of AdamW's, so that one learning rate serves both.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss, groups = None if closure is None else closure(), self.param_groups
        for group in groups:
            for kernel in group["params"] if group.get("orthogonal") else ():
                self._descend(kernel, group["lr"], group["weight_decay"])
        self.param_groups = [group for group in groups if not group.get("orthogonal")]
        try:
            super().step()
        finally:
            self.param_groups = groups
        return loss

    @torch.no_grad()
    def _descend(self, kernel: Tensor, rate: float, decay: float) -> None:
        if kernel.grad is None:
            return
        state = self.state[kernel]
        if not state:  # AdamW expects a count in every state that it loads
            state |= {"step": torch.tensor(0.0), "momentum": torch.zeros_like(kernel)}
        momentum = state["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM)
        step = orthogonalise(kernel.grad.lerp(momentum, _MOMENTUM).flatten(1))
        size = 0.2 * max(step.shape) ** 0.5
        kernel.mul_(1 - rate * decay).sub_(step.reshape_as(kernel), alpha=rate * size)


def orthogonalise(matrix: Tensor) -> Tensor:
    """The same singular vectors, with the singular values brought near 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.mT).mT
    x, (a, b, c) = matrix / (matrix.norm() + 1e-12), _QUINTIC
    for _ in range(5):
        gram = x @ x.mT
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
