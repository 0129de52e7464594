"""What a solver returns."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from torch import Tensor

from .blocks import concatenate, crop
from .schedule import Progress

_MISSING_SCORE = -20.0


class State(NamedTuple):
    """What a solver knows after a clip's last frame. Pass it on; its fields may change."""

    signature: tuple[Any, ...]  # of the solver and the video that it is for
    progress: Progress
    memory: Any  # the solver's own: its samples, its fit, and the last frames' evidence


class Parts(NamedTuple):
    """A run of frames, split: the first fields of a :class:`Result`."""

    background: Tensor
    foreground: Tensor
    dynamic: Tensor | None
    score: Tensor

    @classmethod
    def bare(cls, score: Tensor) -> Parts:
        """With a background and a foreground that have no channels."""
        return cls(score[:, :0], score[:, :0], None, score)

    def within(self, frames: slice, reported: slice) -> Parts:
        """Those of these ``frames`` that are ``reported``."""
        wanted = slice(max(0, reported.start - frames.start), reported.stop - frames.start)
        return crop(self, wanted, frames.stop - frames.start)


def conceal(score: Tensor, weight: Tensor) -> Tensor:
    """A score that finds nothing where ``weight`` is 0."""
    return (score * weight).add_(weight - 1, alpha=-_MISSING_SCORE)


def evidence(score: Tensor) -> Tensor:
    """A score squeezed into (−1, 1), far more slowly than by a sigmoid."""
    return score / (4 + score.abs())


class Result(NamedTuple):
    """A video, split. Where it took several fits, the fields from ``factors`` on are the last's.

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
        state: to pass along with the frames that follow.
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


def select_frames(result: Result, frames: slice) -> Result:
    """The result for some of its frames."""
    kept = crop(result[:_PER_FRAME], frames, result.score.shape[2])
    return Result._make(kept + result[_PER_FRAME:])


def unbatch(result: Result) -> Result:
    """The result for a video that was given as ``(T, H, W)``."""
    return result._replace(
        background=result.background[0].squeeze(0),
        foreground=result.foreground[0].squeeze(0),
        dynamic=None if result.dynamic is None else result.dynamic[0, 0],
    )
