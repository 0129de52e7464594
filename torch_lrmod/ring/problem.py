"""Bringing a scene down to the resolution at which the tensor ring model iterates."""

import math
from typing import NamedTuple

from torch import Tensor

from ..blocks import concatenate, crop, framewise
from ..clip import ALL, Clip, select
from ..functional.cur import sample_exactly
from ..functional.filters import max_pool, mean_pool, repeat_up
from ..fusing import fused
from ..painting import sample_count
from ..plate import View
from ..scene import Scene
from .contrast import Backdrop
from .dwellers import find_dwellers, paint_out
from .iteration import RING_POOL, RingProblem
from .light import above_dark, fit_light, remove_light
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


class Corrections(NamedTuple):
    """What the plate needs to become the background, beside the ring."""

    repair: Tensor | None  # to add where an object has got into it, at the full resolution
    gains: Tensor  # (B, 1, T, H, W): of the light, at the working resolution
    exposure: Tensor  # (B, 1, T, 1, 1): by which each frame's residual was divided


def pose_problem(scene: Scene) -> tuple[RingProblem, Corrections]:
    clip, factor = scene.clip, working_factor(scene.clip.size)
    views = scene.plate.pooled(factor).facing(ALL)
    exposure = views.exposure()
    runs = (
        _reduce(clip.crop(run), *crop((views, exposure), run, clip.length)) for run in clip.blocks()
    )
    residual, weight, guide = concatenate(runs, clip.length)
    samples = sample_exactly(clip.length, sample_count(clip), residual.device)

    lit = above_dark(clip.to_opponent(views.images), clip.rgb)
    held = max_pool(scene.covered, factor).sign()
    some_lit = lit if lit.shape[2] == 1 else select(lit, samples)
    light = fit_light(select(residual, samples), some_lit, select(weight, samples), held, clip.rgb)
    residual, gains = framewise(remove_light, residual, lit, weight, light, clip.rgb)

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
    problem = RingProblem(residual, coarse, weight, backdrop, guide, variance, samples)
    return problem, Corrections(repair, gains, exposure)


@fused
def _reduce(clip: Clip, small: View, exposure: Tensor) -> _Reduced:
    """Pool a clip, and take from it the plate, pooled likewise."""
    values, weight = clip.pooled(working_factor(clip.size))
    values = values if clip.whole else values / weight.clamp(min=1e-3)
    weight, luma = weight.sign() * small.known, clip.luma(values)
    down, across = (_EDGE**2 / luma.diff(dim=dim).square().add_(_EDGE**2) for dim in (-2, -1))
    residual = clip.to_opponent((values - small.render()).mul_(weight / exposure))
    return _Reduced(residual, weight, (down, across))
