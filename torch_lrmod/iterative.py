"""What every module with a loop can do."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Self

import torch
from torch import Tensor, nn

from .loop import Loop
from .values import check_count


class Iterative(nn.Module):
    loop: Loop

    @contextmanager
    def cut_to(self, stages: int) -> Iterator[None]:
        """Within this block, run only the first stages."""
        before = self.loop.iterations
        if check_count("stages", stages) > before:
            raise ValueError(f"stages: expected at most {before}, got {stages}")
        self.loop.iterations = stages
        try:
            yield
        finally:
            self.loop.iterations = before

    def on(self, device: torch.device) -> Self:
        """This solver, or a copy of its few fixed numbers on the input's device."""
        first = next(self.parameters(), None)
        if first is None or first.device == device:
            return self
        if any(value.requires_grad for value in self.parameters()):
            raise ValueError(f"input: it is on {device}; move a solver that learns there too")
        return copy.deepcopy(self).to(device)


def full_precision(x: Tensor) -> AbstractContextManager[Any]:
    """Autocast would round faint targets away. This guard must not span a ``yield``."""
    return nullcontext() if x.is_meta else torch.autocast(x.device.type, enabled=False)
