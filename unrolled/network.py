"""What makes a solver a network."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from torch import Tensor

from ..iterative import Iterative
from ..values import Positive
from .prox import Prox
from .stages import Stages

if TYPE_CHECKING:  # it is mixed into a solver, and uses that
    _Mixin = Iterative
else:
    _Mixin = object


class Call(NamedTuple):
    """What a prox was given, and what it made of that."""

    prox: Prox
    frames: Tensor  # (B, C, K, H, W): of the video, as they came
    cues: Tensor
    score: Tensor
    revised: Tensor
    final: bool  # if false, the frames are a stage's samples


class Network(_Mixin):
    """Makes a solver's iterations stages, and has its values learn. Untrained, it is that solver.

    Attributes:
        config: the arguments that it was built with.
        trained_on: the names of the videos that it has learned from.
    """

    loop: Stages
    prox: Prox | None
    config: dict[str, Any]
    trained_on: tuple[str, ...] = ()
    calls: list[Call] | None = None

    def unroll(self, tied: bool, **config: Any) -> None:
        """Turn the solver's loop into stages, and free its values."""
        gate_width = config.get("gate_width", 0.0)
        if not 0 <= gate_width < math.inf:
            raise ValueError(f"gate_width: expected 0 or a positive number, got {gate_width}")
        if not math.isfinite(config.get("caution", 0)):
            raise ValueError(f"caution: expected a finite number, got {config['caution']}")
        self.config = {"stages": self.loop.iterations, "tied": tied, **config}
        self.loop = Stages(self.loop, tied)
        for module in self.modules():
            if hasattr(module, "gate_width"):
                vars(module)["gate_width"] = gate_width
        self.requires_grad_()

    @property
    def teaching_prox(self) -> bool:
        """Whether there is a prox that is free to learn, in training mode."""
        values = () if self.prox is None else self.prox.parameters()
        return self.training and any(value.requires_grad for value in values)

    def consult(
        self, prox: Prox | None, frames: Tensor, cues: Tensor, score: Tensor, final: bool = True
    ) -> Tensor:
        """A prox's score for these frames."""
        assert prox is not None
        revised = prox(cues, score)
        if self.calls is not None:
            self.calls.append(Call(prox, frames, cues, score, revised, final))
        return revised

    @contextmanager
    def watch(self) -> Iterator[list[Call]]:
        """Gather every use of a prox within this block, for a loss on each."""
        self.calls = []
        try:
            yield self.calls
        finally:
            del self.calls

    def values(self) -> dict[str, float]:
        """Each λ, step size and penalty, by name. Untied stages are numbered from 0."""
        modules = self.named_modules()
        return {name: x().item() for name, x in modules if isinstance(x, Positive)}

    def freeze(self, *patterns: str) -> Self:
        """Stop the values or modules of these names from learning. ``*`` stands for any text."""
        modules = dict(self.named_modules())
        for pattern in patterns:
            matches = [module for name, module in modules.items() if fnmatch(name, pattern)]
            if not matches:
                raise ValueError(f"freeze: nothing is named {pattern!r}; see values()")
            for module in matches:
                module.requires_grad_(False)
        return self
