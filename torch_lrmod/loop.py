"""The loop that every solver runs."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from .trees import map_tensors
from .values import check_count


class Iterate(Protocol):
    """What an iteration maps to the next: a named tuple of tensors whose first axis is the clip."""

    @property
    def estimate(self) -> Tensor:
        """The tensor whose change measures convergence."""


class Convergence(NamedTuple):
    """How the loop ended, for each clip."""

    iterations: Tensor  # (B,)
    converged: Tensor  # (B,)
    history: Tensor  # (B, the most iterations allowed): relative change; 0 once a clip has stopped


class Loop(nn.Module):
    """Repeat an iteration a fixed number of times, or until each clip settles.

    Args:
        iteration: a module called as ``iteration(current, problem)``, which returns the next state.
        iterations: how many to run; with a tolerance, the most.
        tolerance: a clip stops, and has converged, once its estimate changes by less than this
            share of its norm. That reads a flag from the device on each iteration. Without one,
            ``converged`` says whether the last change was below 1%.
    """

    def __init__(self, iteration: nn.Module, iterations: int, tolerance: float | None) -> None:
        super().__init__()
        if tolerance is not None and not tolerance > 0:
            raise ValueError(f"tolerance: expected a positive number or None, got {tolerance}")
        self.iteration = iteration
        self.iterations = check_count("iterations", iterations)
        self.tolerance = tolerance

    def stage(self, index: int) -> nn.Module:
        """The module that runs as this iteration."""
        return self.iteration

    def call[Value](self, step: Callable[..., Value], *args: Any, **kwargs: Any) -> Value:
        """Run a stage, or a step of one. A network may keep less of it for the backward pass."""
        return step(*args, **kwargs)

    def forward[Current: Iterate](
        self,
        current: Current,
        problem: object,
        around: Callable[..., Current] | None = None,
        negligible: Callable[[Current], Tensor] | None = None,
    ) -> tuple[Current, Convergence]:
        """Iterate from ``current``.

        Args:
            around: each iteration is then ``around(stage, current, problem)``.
            negligible: gives each clip a change that stops it too, as the tolerance does.
        """
        history = current.estimate.new_zeros(len(current.estimate), self.iterations)
        running = torch.ones_like(history[:, 0], dtype=torch.bool)
        count = torch.zeros_like(running, dtype=torch.long)
        alone = len(running) == 1 and not torch.compiler.is_compiling()  # it ends when it stops
        for index in range(self.iterations):
            stage = self.stage(index) if around is None else partial(around, self.stage(index))
            proposed = self.call(stage, current, problem)
            history[:, index] = _change(current.estimate, proposed.estimate) * running
            count = count + running
            if self.tolerance is None:
                current = proposed
                continue
            current = choose(running, proposed, current) if index and not alone else proposed
            running = history[:, index] >= self.tolerance
            if negligible is not None:
                running = running & (history[:, index] >= negligible(current))
            if not torch.compiler.is_compiling() and not running.any():
                break
        converged = history[:, -1] < 0.01 if self.tolerance is None else ~running
        return current, Convergence(count, converged, history)


def _change(old: Tensor, new: Tensor) -> Tensor:
    old, new = old.detach().flatten(1), new.detach().flatten(1)
    return (new - old).norm(dim=1) / new.norm(dim=1).clamp(min=1e-6)


def choose[Value](running: Tensor, new: Value, old: Value) -> Value:
    """For each clip, its part of the new state if it is ``running``, and otherwise of the old."""

    def pick(a: Tensor, b: Tensor) -> Tensor:
        return torch.where(running.view(-1, *[1] * (a.ndim - 1)), a, b)

    return map_tensors(pick, new, old)
