"""Bringing a scene down to the resolution at which the tensor ring model iterates."""

import math
from typing import NamedTuple

from torch import Tensor

from ..clip import Clip
from ..functional.cur import sample_exactly
from ..functional.filters import mean_pool, repeat_up
from ..plate import Plate, sample_count
from ..scene import Scene
from .contrast import Backdrop
from .dwellers import find_dwellers, paint_out
from .iteration import RING_POOL, RingProblem
from .noise import first_variance, limit_to_surroundings

_WORKING_PIXELS = 50_000
_EDGE = 0.15  # a step of this share of the scene's range halves the cost of an outline along it


class Reduced(NamedTuple):
    """Frames at the working resolution."""

    residual: Tensor  # less the plate; RGB is luma and chroma
    weight: Tensor
    luma: Tensor


def working_factor(size: tuple[int, int]) -> int:
    """By how much to pool frames of this size."""
    return (
        1 if min(size) < 100 else max(2, math.ceil(math.sqrt(size[0] * size[1] / _WORKING_PIXELS)))
    )


def reduce_frames(clip: Clip, small: Plate) -> Reduced:
    """Pool a clip, and take from it the plate, pooled likewise."""
    values, weight = (mean_pool(x, working_factor(clip.size)) for x in clip.read())
    values = values / weight.clamp(min=1e-3)
    weight = weight.sign() * small.sees()
    return Reduced(clip.to_opponent((values - small.render()) * weight), weight, clip.luma(values))


def pose_problem(scene: Scene, small: Plate, frames: Reduced) -> tuple[RingProblem, Tensor | None]:
    """The problem, and what to add to the plate where an object has got into it."""
    clip, factor, (residual, weight, luma) = scene.clip, working_factor(scene.clip.size), frames
    empty = clip.to_opponent(small.view(small.images))
    samples = sample_exactly(clip.length, sample_count(clip), residual.device)
    restless = first_variance(residual[:, :, samples], weight[:, :, samples])
    variance, repair = limit_to_surroundings(restless, 1.43), None
    if scene.noise is not None:
        variance = variance.lerp(scene.noise.square(), scene.noise.sign() / 2)
    else:
        # With nothing remembered, only the pixels around can say what lies behind a slow object.
        plate = scene.plate.view(scene.plate.images, slice(0, 1))
        holes = find_dwellers(restless[:, :1] if clip.rgb else restless.mean(1, keepdim=True))
        repair = paint_out(
            clip, plate, repeat_up(holes, factor, plate) * ~scene.moving.view_as(clip.scale)
        )
        pooled = clip.to_opponent(mean_pool(repair, factor))
        residual, empty = residual.addcmul(pooled, weight, value=-1), empty + pooled

    down, across = (_EDGE**2 / luma.diff(dim=dim).square().add_(_EDGE**2) for dim in (-2, -1))
    coarse = mean_pool(residual, RING_POOL)
    return RingProblem(
        residual, coarse, weight, Backdrop.of(empty, clip.rgb), (down, across), variance, samples
    ), repair
