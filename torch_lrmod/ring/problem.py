"""Bringing a scene down to the resolution at which the tensor ring model iterates."""

import math
from typing import NamedTuple

from torch import Tensor

from ..blocks import concatenate, framewise
from ..clip import ALL, Clip, select
from ..functional.cur import sample_exactly
from ..functional.filters import mean_pool, repeat_up
from ..fusing import fused
from ..painting import sample_count
from ..plate import View
from ..scene import Scene
from .contrast import Backdrop
from .dwellers import find_dwellers, paint_out
from .iteration import RING_POOL, RingProblem
from .noise import first_variance, limit_to_surroundings

_WORKING_PIXELS = 50_000
_EDGE = 0.15  # a step of this share of the scene's range halves the cost of an outline along it


class _Reduced(NamedTuple):
    """Frames at the working resolution."""

    residual: Tensor  # less the plate; RGB is luma and chroma
    weight: Tensor
    guide: tuple[Tensor, Tensor]


def working_factor(size: tuple[int, int]) -> int:
    """By how much to pool frames of this size."""
    return (
        1 if min(size) < 100 else max(2, math.ceil(math.sqrt(size[0] * size[1] / _WORKING_PIXELS)))
    )


def pose_problem(scene: Scene) -> tuple[RingProblem, Tensor | None]:
    """The problem, and what to add to the plate where an object has got into it."""
    clip, factor = scene.clip, working_factor(scene.clip.size)
    views = scene.plate.pooled(factor).facing(ALL)
    runs = (_reduce(clip.crop(run), views.crop(run)) for run in clip.blocks())
    residual, weight, guide = concatenate(runs, clip.length)
    samples = sample_exactly(clip.length, sample_count(clip), residual.device)
    restless = first_variance(select(residual, samples), select(weight, samples))
    variance, repair, pooled = limit_to_surroundings(restless, 1.43), None, None
    if scene.noise is not None:
        variance = variance.lerp(scene.noise.square(), scene.noise.sign() / 2)
    else:
        # With nothing remembered, only the pixels around can say what lies behind a slow object.
        plate = scene.plate.facing(slice(0, 1)).images
        holes = find_dwellers(restless[:, :1] if clip.rgb else restless.mean(1, keepdim=True))
        repair = paint_out(
            clip, plate, repeat_up(holes, factor, plate) * ~scene.moving.view_as(clip.scale)
        )
        pooled = mean_pool(repair, factor)
        residual = residual.addcmul_(clip.to_opponent(pooled), weight, value=-1)

    def backdrop_of(images: Tensor) -> Backdrop:
        images = images if pooled is None else images + pooled
        return Backdrop.of(clip.to_opponent(images), clip.rgb)

    coarse = framewise(mean_pool, residual, RING_POOL)
    backdrop = framewise(backdrop_of, views.images)
    return RingProblem(residual, coarse, weight, backdrop, guide, variance, samples), repair


@fused
def _reduce(clip: Clip, small: View) -> _Reduced:
    """Pool a clip, and take from it the plate, pooled likewise."""
    values, weight = clip.pooled(working_factor(clip.size))
    values = values if clip.whole else values / weight.clamp(min=1e-3)
    weight, luma = weight.sign() * small.known, clip.luma(values)
    down, across = (_EDGE**2 / luma.diff(dim=dim).square().add_(_EDGE**2) for dim in (-2, -1))
    residual = clip.to_opponent((values - small.render()).mul_(weight))
    return _Reduced(residual, weight, (down, across))
