"""Compiling a solver piece by piece."""

from collections.abc import Callable
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import torch

if TYPE_CHECKING:
    from .solver import Solver

Owner = TypeVar("Owner", bound="Solver")
Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def fused(
    method: Callable[Concatenate[Owner, Arguments], Value],
) -> Callable[Concatenate[Owner, Arguments], Value]:
    """Mark a solver's method as one that :meth:`Solver.compile` turns into a single graph.

    Compiling pieces, and not the whole call, leaves the loops over blocks of frames in Python, so
    that each block stays in the cache, and leaves ``align="auto"`` free to ask about the camera.
    """

    @cache
    def compiled(mode: str | None, backend: Any) -> Callable[..., Value]:
        return torch.compile(method, fullgraph=True, mode=mode, backend=backend)

    @wraps(method)
    def dispatch(self: Owner, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        if self.compiler is None or torch.compiler.is_compiling():
            return method(self, *args, **kwargs)
        return compiled(*self.compiler)(self, *args, **kwargs)

    return dispatch
