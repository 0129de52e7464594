"""What a solver returns."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from torch import Tensor

from .blocks import concatenate, crop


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


_PER_FRAME = Result._fields.index("factors")  # in the fields before it, time is third from the end


def join(results: Iterable[Result], length: int) -> Result:
    """The results of consecutive runs of frames, ``length`` in all, as one."""
    last: Result

    def runs() -> Iterator[tuple[Any, ...]]:
        nonlocal last
        for last in results:
            yield last[:_PER_FRAME]

    return Result._make(concatenate(runs(), length) + last[_PER_FRAME:])


def select(result: Result, frames: slice) -> Result:
    """The result for some of its frames."""
    kept = crop(result[:_PER_FRAME], frames, result.score.shape[2])
    return Result._make(kept + result[_PER_FRAME:])
