"""A solver's loop, unrolled."""

import copy
from collections.abc import Callable
from typing import Any

from torch import nn
from torch.utils.checkpoint import checkpoint

from ..fusing import fusing
from ..loop import Loop


class Untied(nn.ModuleList):
    """An iteration for each stage. Setting one of their steps here sets a copy of it in each."""

    def __setattr__(self, name: str, value: Any) -> None:
        stages = list(self) if "_modules" in vars(self) else []
        if stages and not hasattr(self, name) and hasattr(stages[0], name):
            for index, stage in enumerate(stages):
                setattr(stage, name, copy.deepcopy(value) if index else value)
        else:
            super().__setattr__(name, value)


class Stages(Loop):
    """A loop whose iterations each have their own values or, if ``tied``, share one set.

    Attributes:
        checkpointing: keep only each stage's state for the backward pass, and recompute the rest.
    """

    def __init__(self, loop: Loop, tied: bool) -> None:
        copies = (copy.deepcopy(loop.iteration) for _ in range(loop.iterations))
        iteration = loop.iteration if tied else Untied(copies)
        super().__init__(iteration, loop.iterations, loop.tolerance)
        self.checkpointing = False

    def stage(self, index: int) -> nn.Module:
        stages = self.iteration
        return stages[index] if isinstance(stages, nn.ModuleList) else stages

    def call[Value](self, step: Callable[..., Value], *args: Any, **kwargs: Any) -> Value:
        if not self.checkpointing:
            return step(*args, **kwargs)
        with fusing(None):  # as it will be when the backward pass repeats the step
            return checkpoint(step, *args, use_reentrant=False, **kwargs)
