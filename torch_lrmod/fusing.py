"""Compiling a solver piece by piece."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import torch
from torch import nn


class Piecewise(nn.Module):
    """A module that compiles its :func:`fused` methods, and not its whole call.

    That leaves the loops over blocks of frames in Python, so that each block stays in the cache,
    and leaves ``align="auto"`` free to ask about the camera.
    """

    compiler: tuple[str | None, Any] | None = None

    def compile(self, *, mode: str | None = None, backend: Any = "inductor") -> None:
        """Take the fastest path from now on. Each piece compiles on its first call at a shape."""
        for module in self.modules():
            if isinstance(module, Piecewise):
                module.compiler = mode, backend


Owner = TypeVar("Owner", bound=Piecewise)
Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def fused(
    method: Callable[Concatenate[Owner, Arguments], Value],
) -> Callable[Concatenate[Owner, Arguments], Value]:
    """Mark a method as one that :meth:`Piecewise.compile` compiles."""

    @cache
    def compiled(mode: str | None, backend: Any) -> Callable[..., Value]:
        # Symbolic sizes would make these long stencil graphs far slower to compile.
        return torch.compile(method, dynamic=False, mode=mode, backend=backend)

    @wraps(method)
    def dispatch(self: Owner, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        if self.compiler is None or torch.compiler.is_compiling():
            return method(self, *args, **kwargs)
        return compiled(*self.compiler)(self, *args, **kwargs)

    return dispatch
