"""Sparing a CPU its page faults: on fresh small pages they cost several times the arithmetic."""

import math
import mmap
import sys
from contextlib import suppress
from functools import cache

import torch
from torch import Tensor

_HUGE_PAGE = 1 << 21
_LARGEST_RECYCLED = 31 << 20  # glibc learns from none above 32 MiB


def allocate(like: Tensor, shape: tuple[int, ...]) -> Tensor:
    """An empty tensor, on huge pages where Linux offers them."""
    size = math.prod(shape) * like.element_size()
    if (
        sys.platform != "linux"
        or not like.is_cpu
        or torch.compiler.is_compiling()
        or size < _LARGEST_RECYCLED
    ):
        return like.new_empty(shape)
    pages = mmap.mmap(-1, size + -size % _HUGE_PAGE, mmap.MAP_PRIVATE)
    with suppress(OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    return torch.frombuffer(pages, dtype=like.dtype, count=math.prod(shape)).view(shape).detach()


@cache
def recycle_temporaries() -> None:
    """glibc hands the pages of a large block back at once, until it has seen a larger one freed."""
    torch.empty(_LARGEST_RECYCLED, dtype=torch.uint8, device="cpu")
