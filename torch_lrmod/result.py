"""What a solver returns."""

from collections.abc import Sequence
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
        foreground: what stands out from the background, likewise; 0 elsewhere.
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


def join(results: Sequence[Result]) -> Result:
    """The results of consecutive runs of frames, as one."""
    last = results[-1]
    if len(results) == 1:
        return last
    dynamic = [result.dynamic for result in results if result.dynamic is not None]
    return last._replace(
        background=torch.cat([result.background for result in results], -3),
        foreground=torch.cat([result.foreground for result in results], -3),
        dynamic=torch.cat(dynamic, -3) if dynamic else None,
        score=torch.cat([result.score for result in results], -3),
        mask=torch.cat([result.mask for result in results], -3),
        motion=torch.cat([result.motion for result in results], 1),
    )
