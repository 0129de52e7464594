"""The numbers that a solver is tuned by."""

import math

import torch
from torch import Tensor, nn

from .fusing import stored


class Positive(nn.Module):
    """A positive number, fixed until ``requires_grad_()`` frees it. Call it for its value.

    It is stored as a logarithm, so no optimiser step can make it negative.
    """

    def __init__(self, value: float, name: str = "value") -> None:
        super().__init__()
        if not 0 < value < math.inf:
            raise ValueError(f"{name}: expected a positive number, got {value}")
        self.log = nn.Parameter(torch.tensor(math.log(value)), requires_grad=False)

    def forward(self) -> Tensor:
        return stored(self.log.exp())

    def extra_repr(self) -> str:
        return f"{self.log.detach().exp():.4g}"


def tether(module: nn.Module) -> Tensor | None:
    """A zero that depends on all of a module's values that are learning, if any are.

    DDP waits for a gradient of each, but grey video leaves the weight of colour unused, and a loss
    on one part of a result leaves others.
    """
    if not torch.is_grad_enabled():
        return None
    learning = [x.flatten()[0] for x in module.parameters() if x.requires_grad]
    return 0 * torch.stack(learning).sum() if learning else None


def check_count(name: str, value: int, least: int = 1) -> int:
    """Return ``value`` if it is a whole number of at least ``least``."""
    if not isinstance(value, int) or value < least:
        raise ValueError(f"{name}: expected a whole number of at least {least}, got {value!r}")
    return value
