"""What the prox is shown of moving objects.

A fit's samples are a small, fast video, so they give the same cues as the frames do.
"""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..functional.filters import blur
from ..ring.iteration import RingProblem, RingState
from .cues import as_colour, assemble, either_side, squash

OBJECT_CUES = 21
REACH = 6  # frames each way

_GAIN = 8.0  # brings a typical object's departure from the background to about 1
_LEAST_NOISE = 0.004  # of the scene's range


class Motion(NamedTuple):
    """What neighbouring frames tell of a frame. Each is ``(B, 1, T, H, W)``."""

    residual: Tensor  # its luma
    luma: Tensor  # of the frame: it stands still on what a camera follows
    objects: Tensor  # the classic evidence


def habits(state: RingState, problem: RingProblem, taken: Tensor, moving: Tensor) -> Tensor:
    """``(B, 5, 1, H, W)``: how each cell behaves over the samples.

    The noise is measured away from the objects, and would hide a mistaken mask. So the step from
    one sample to the next is measured with them. ``taken`` is their share of the samples: where
    that is high, the background is likely to be wrong, unless it is held under a thing.
    """
    level = problem.samples.level
    noise = (level(state.variance) + _LEAST_NOISE**2).sqrt()
    step = blur(level(state.residual).diff(dim=2).abs().mean(2, keepdim=True)) + _LEAST_NOISE
    flags = (x.expand_as(noise) for x in (2 * taken * (1 - problem.held), problem.held, moving))
    return torch.cat([(noise / 0.02).log() / 2, (step / 0.02).log() / 2, *flags], 1)


def object_cues(
    residual: Tensor,
    background: Tensor,
    gains: Tensor,
    contrast: Tensor,
    habits: Tensor,
    motion: Motion,
    frames: slice,
) -> Tensor:
    """``(B, OBJECT_CUES, K, H, W)`` for those ``frames`` of ``motion`` that the others are of.

    The residual and the background have luma and chroma, or luma alone.
    """
    luma, frame = residual[:, :1], background + residual
    before, after = either_side(motion.residual, frames, 1)
    stir = _total((x - frame[:, :1]).abs() for x in either_side(motion.luma, frames, 1))
    # Over nearby frames waves cancel, and objects do not.
    steady = _total(x for lag in (2, 4) for x in either_side(motion.residual, frames, lag))
    lasting = _total(x for lag in (3, REACH) for x in either_side(motion.objects, frames, lag))
    departures = _with_chroma(residual), luma - before, luma - after, steady / 4, stir, gains / 2
    return assemble(
        [
            squash(_GAIN * torch.cat(departures, 1)),
            squash(luma * (-2 * habits[:, :1]).exp() * 15),
            squash(3 * (frame[:, :1] - 0.5)),
            squash(6 * _with_chroma(frame)[:, 1:]),
            squash(3 * (background[:, :1] - 0.5)),
            contrast.log1p() - 1,
            motion.objects[:, :, frames],
            lasting / 4,
            habits,
        ]
    )


def sample_cues(
    state: RingState, problem: RingProblem, background: Tensor, habits: Tensor, rgb: bool
) -> Tensor:
    """The cues of a fit's samples, on its cells. ``background`` is their median."""
    residual, background = (as_colour(x, rgb) for x in (state.residual, background + state.mean))
    motion = Motion(residual[:, :1], background[:, :1] + residual[:, :1], state.objects)
    frames = slice(0, residual.shape[2])
    return object_cues(residual, background, state.gains, state.contrast, habits, motion, frames)


def _total(images: Iterable[Tensor]) -> Tensor:
    return reduce(torch.add, images)


def _with_chroma(x: Tensor) -> Tensor:
    return x if x.shape[1] == 3 else F.pad(x, (0, 0, 0, 0, 0, 0, 0, 2))
