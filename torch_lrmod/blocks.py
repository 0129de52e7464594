"""Working on a few frames at a time, so that a CPU finds each temporary in its cache."""

import math
from collections.abc import Callable, Iterable
from itertools import chain, pairwise
from typing import Any

import torch
from torch import Tensor

from .pages import allocate, recycle_temporaries
from .trees import leaves, map_tensors

_CPU_PIXELS = 1_400_000
_GPU_PIXELS = 1 << 25


def blocks(total: int, video: Tensor, weight: int = 1) -> list[slice]:
    """Even runs of ``total`` frames like a video's, shorter by ``weight`` for heavier work."""
    if torch.compiler.is_compiling() or total == 1:
        return [slice(0, total)]
    recycle_temporaries()
    budget = (_CPU_PIXELS if video.is_cpu else _GPU_PIXELS) // weight
    area = math.prod(video.shape[-2:]) * (len(video) if video.ndim > 3 else 1)
    count = max(1, round(total / max(1, budget // area)))
    # Runs of one length are compiled only once, and an even length suits two threads.
    even = (n for n in range(2 * count // 3 + 1, 3 * count // 2 + 1) if total % n == 0)
    count = min(even, key=lambda n: (total // n % 2, abs(n - count)), default=count)
    edges = [total * index // count for index in range(count + 1)]
    return [slice(*pair) for pair in pairwise(edges)]


def overlap(run: slice, frames: slice, reach: int = 0) -> bool:
    """Whether a run has a frame within ``reach`` of these."""
    return run.stop + reach > frames.start and run.start - reach < frames.stop


def framewise[Value](function: Callable[..., Value], video: Tensor, *others: Any) -> Value:
    """Call, block by block, a function that treats each frame of ``(..., T, H, W)`` on its own.

    Tensors among the ``others`` are cut with the video if they have its length.
    """
    length = video.shape[-3]
    runs = blocks(length, video, weight=4)
    if len(runs) == 1:
        return function(video, *others)
    return concatenate((function(*crop((video, *others), run, length)) for run in runs), length)


def crop[Value](tree: Value, frames: slice, length: int) -> Value:
    """Some frames of each ``(..., T, H, W)`` tensor of this length. Others serve for all frames."""
    if frames.indices(length) == (0, length, 1):
        return tree
    return map_tensors(lambda x: x[..., frames, :, :] if x.shape[-3:-2] == (length,) else x, tree)


def concatenate[Value](runs: Iterable[Value], length: int) -> Value:
    """Results ``(..., K, H, W)`` for consecutive runs of frames, ``length`` in all, as one.

    Each is copied while it is in the cache and then let go, unless a graph must keep it anyway.
    """
    runs = iter(runs)
    first = next(runs)
    if length == 1 or (tensors := leaves(first))[0].shape[-3] == length:
        return first
    if torch.compiler.is_compiling() or any(x.requires_grad for x in tensors):
        return map_tensors(lambda *x: torch.cat(x, -3), first, *runs)
    whole = map_tensors(lambda x: allocate(x, (*x.shape[:-3], length, *x.shape[-2:])), first)
    start = 0
    for run in chain([first], runs):
        for target, part in zip(leaves(whole), leaves(run), strict=True):
            target.narrow(-3, start, part.shape[-3]).copy_(part)
        start += part.shape[-3]
    return whole
