"""What a solver returns."""

import math
import mmap
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import torch
from torch import Tensor


class State(NamedTuple):
    """What a solver knows after a clip's last frame. Images are seen from that frame."""

    background: Tensor  # (B, C, 1, H, W), in the input's units
    covered: Tensor  # (B, 1, 1, H, W): for how many frames something has stood on each pixel
    noise: Tensor  # the solver's noise level, in the input's units
    scale: Tensor  # (B, 1, 1, 1, 1): the scene's range, in the input's units
    pose: Tensor  # (B, 2, 3): from that frame to the video's first, about their centres


class Result(NamedTuple):
    """A video, split. Where it took several windows, the fields from ``factors`` on are the last's.

    Attributes:
        background: shaped like the input, in its units. Missing pixels are filled in.
        foreground: what departs from the background, likewise. From :class:`RobustCUR` that is
            the whole residual, and from :class:`TensorRingTV` the part of it inside the mask.
        dynamic: the part of the background that moves, such as water, likewise. ``None`` from
            robust CUR, whose model has none.
        score: ``(B, 1, T, H, W)``, a logit.
        mask: ``score > 0``.
        motion: ``(B, T, 2, 3)``, the affine maps from each frame's ``(x, y, 1)`` to the first's.
        factors: robust CUR's basis and coefficients, or the ring's cores, in normalised units.
        iterations: ``(B,)``, how many were run.
        converged: ``(B,)``.
        history: ``(B, iterations)``, the estimate's relative change at each iteration.
        state: to pass along with the frames that follow. ``None`` from the papers' models.
    """

    background: Tensor
    foreground: Tensor
    dynamic: Tensor | None
    score: Tensor
    mask: Tensor
    motion: Tensor
    factors: tuple[Tensor, ...]
    iterations: Tensor
    converged: Tensor
    history: Tensor
    state: State | None


def join(results: Iterable[Result], length: int) -> Result:
    """The results of consecutive runs of frames, ``length`` in all, as one.

    Each is copied as it comes and then let go, which halves the memory of a concatenation.
    """
    whole: dict[str, Tensor] = {}
    start = 0
    for result in results:
        count = result.score.shape[2]
        if count == length:
            continue
        for name in ("background", "foreground", "dynamic", "score", "mask", "motion"):
            part = getattr(result, name)  # time is the third axis from the end in each
            if part is not None:
                if name not in whole:
                    whole[name] = _allocate(part, (*part.shape[:-3], length, *part.shape[-2:]))
                whole[name][..., start : start + count, :, :] = part
        start += count
    return result._replace(**whole)  # type: ignore[arg-type]


def _allocate(like: Tensor, shape: tuple[int, ...]) -> Tensor:
    """An empty tensor, on huge pages where Linux offers them.

    Faulting in an output's small pages takes several times as long as writing it.
    """
    size = math.prod(shape) * like.element_size()
    if (
        sys.platform != "linux"
        or not like.is_cpu
        or torch.compiler.is_compiling()
        or size < 1 << 22
    ):
        return like.new_empty(shape)
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with suppress(OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    return torch.frombuffer(pages, dtype=like.dtype).view(shape).detach()
