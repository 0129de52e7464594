"""Bringing a scene down to the resolution at which the tensor ring model iterates."""

import torch
from torch import Tensor

from ..functional.cur import sample_exactly
from ..functional.filters import blur, dilate, erode, fill_holes, mean_pool, repeat_up, smooth_up
from ..plate import sample_count
from ..scene import Scene
from .contrast import K, first_variance, limit_to_surroundings
from .iteration import RING_POOL, RingProblem


def working_factor(size: tuple[int, int]) -> int:
    """By how much to pool frames of this size."""
    return 1 if min(size) < 100 else max(2, min(size) // 200)


def pose_problem(scene: Scene, factor: int) -> tuple[RingProblem, Tensor | None]:
    """The problem, and what to add to the plate where an object has got into it."""
    clip, plate, runs = scene.clip, scene.plate.pooled(factor), []
    for frames in clip.blocks(slice(0, clip.length)):
        values, weight = (mean_pool(x, factor) for x in clip.read(frames))
        values, background = values / weight.clamp(min=1e-3), plate.render(frames)
        weight = weight.sign() * plate.sees(frames)
        runs.append((clip.to_opponent((values - background) * weight), weight, clip.luma(values)))
    residual, weight, luma = (torch.cat(run, 2) for run in zip(*runs, strict=True))
    empty = clip.to_opponent(plate.view(plate.images, slice(0, clip.length)))

    samples = sample_exactly(clip.length, sample_count(clip), residual.device)
    variance = first_variance(residual[:, :, samples], weight[:, :, samples])
    repair = None
    if scene.noise is None:
        middle = scene.plate.view(scene.plate.images, slice(clip.length // 2, clip.length // 2 + 1))
        restless = variance[:, :1] if clip.rgb else variance.mean(1, keepdim=True)
        hole = _dwellings(restless) * ~scene.moving.view_as(clip.scale)
        repair = _paint_out(clip, middle, repeat_up(hole, factor, middle))
        pooled = clip.to_opponent(mean_pool(repair, factor))
        residual, empty = residual - pooled * weight, empty + pooled
    variance = limit_to_surroundings(variance, K['nb'])
    if scene.noise is not None:
        variance = variance.lerp(scene.noise.square(), scene.noise.sign() * K.get('mem',.5))

    down, across = (1 / (1 + (luma.diff(dim=dim) / K.get('edge',.1)).square()) for dim in (-2, -1))
    coarse = mean_pool(residual, RING_POOL)
    return RingProblem(residual, coarse, weight, empty, (down, across), variance, samples, clip.rgb), repair


def _dwellings(variance: Tensor) -> Tensor:
    """1 where an object shifts about one spot for most of the window, and so is in the median.

    That shows as a patch far more restless than its surroundings.
    """
    variance = blur(variance.detach())
    around = smooth_up(blur(dilate(erode(mean_pool(variance, 4), 3))), 4, variance)
    restless = (variance > K.get('inp',3)**2 * (around + 0.04**2)).to(variance.dtype)
    return erode(dilate(restless, K.get('cl',2)+K.get('gr',2)), K.get('cl',2))


def _paint_out(clip, plate: Tensor, hole: Tensor) -> Tensor:
    """What to add to the plate to continue it through a hole, where that is a safe guess."""
    luma = clip.luma(plate)
    guess, level, square = fill_holes(torch.cat([plate, luma, luma.square()], 1), 1 - hole).split([plate.shape[1], 1, 1], 1)
    return (guess - plate) * ((level - luma).square() > K.get('safe',2)**2 * (square - level.square()))
