"""Compiling a solver piece by piece.

Its loops over blocks of frames then stay in Python, so that each block stays in the cache, and
``align="auto"`` stays free to ask about the camera.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import wraps
from typing import Any

import torch
from torch import Tensor

_SHAPES = 64  # for each piece; torch would stop compiling at 8, which two videos can reach
_INDUCTOR_OPTIONS: dict[str, Any] = {
    "cpp.enable_tiling_heuristics": False,  # they leave pooling unvectorised, at a third the speed
}


class Compiler:
    """Arguments for ``torch.compile``, and the pieces that have been compiled with them."""

    def __init__(self, mode: str | None = None, backend: Any = "inductor", **others: Any) -> None:
        # Symbolic sizes would make these long stencil graphs far slower to compile.
        self.arguments = {"mode": mode, "backend": backend, "dynamic": False} | others
        if backend == "inductor" and mode is None:
            self.arguments["options"] = _INDUCTOR_OPTIONS | (others.get("options") or {})
        self.pieces: dict[Callable[..., Any], Callable[..., Any]] = {}

    def compile[**Arguments, Value](
        self, function: Callable[Arguments, Value]
    ) -> Callable[Arguments, Value]:
        if function not in self.pieces:
            self.pieces[function] = torch.compile(function, **self.arguments)
        return self.pieces[function]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"pieces": {}}


_current: ContextVar[Compiler | None] = ContextVar("compiler", default=None)


def fusing(compiler: Compiler | None) -> AbstractContextManager[None]:
    """Within this block, :func:`fused` functions are compiled, unless there is no compiler."""
    return nullcontext() if torch.compiler.is_compiling() else _using(compiler)


@contextmanager
def _using(compiler: Compiler | None) -> Iterator[None]:
    config: Any = torch.compiler.config
    token = _current.set(compiler)
    try:
        with nullcontext() if compiler is None else config.patch(recompile_limit=_SHAPES):
            yield
    finally:
        _current.reset(token)


def fused[**Arguments, Value](function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Mark a function as a piece that ``solver.compile()`` compiles."""

    @wraps(function)
    def dispatch(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        if torch.compiler.is_compiling() or (compiler := _current.get()) is None:
            return function(*args, **kwargs)
        return compiler.compile(function)(*args, **kwargs)

    return dispatch


def stored(x: Tensor) -> Tensor:
    """Have the compiler work ``x`` out once, where it would do so anew inside each loop."""
    if not generating_cpu_code(x) or x.requires_grad:
        return x
    x = x.contiguous()
    return x.as_strided(x.shape, x.stride())


def generating_cpu_code(x: Tensor) -> bool:
    return x.is_cpu and torch.compiler.is_compiling() and not torch.compiler.is_exporting()
