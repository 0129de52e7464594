"""Sparing a CPU its page faults: on fresh small pages they cost several times the arithmetic."""

import math
import mmap
import sys
from contextlib import suppress
from functools import cache

import torch
from torch import Tensor

_HUGE_PAGE = 1 << 21
_LARGEST_REUSED = 31 << 20  # just under the most that glibc will serve from its heap


def allocate(like: Tensor, shape: tuple[int, ...]) -> Tensor:
    """An empty tensor, on huge pages where Linux offers them."""
    size = math.prod(shape) * like.element_size()
    if (
        sys.platform != "linux"
        or not like.is_cpu
        or torch.compiler.is_compiling()
        or size < 2 * _HUGE_PAGE
    ):
        return like.new_empty(shape)
    pages = mmap.mmap(-1, size + -size % _HUGE_PAGE, mmap.MAP_PRIVATE)
    with suppress(OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    return torch.frombuffer(pages, dtype=like.dtype, count=math.prod(shape)).view(shape).detach()


@cache
def reuse_temporaries() -> None:
    """glibc hands freed memory back to the system until it has seen one large block freed."""
    torch.empty(_LARGEST_REUSED, dtype=torch.uint8, device="cpu")
