"""Bringing a scene down to the resolution at which the tensor ring model iterates."""

import torch
from torch import Tensor

from ..functional.cur import sample_exactly
from ..functional.filters import blur, dilate, erode, fill_holes, gradient_energy, mean_pool, smooth_up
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
        middle = empty[:, :, empty.shape[2] // 2, None]
        restless = variance[:, :1] if clip.rgb else variance.mean(1, keepdim=True)
        repair = (fill_holes(middle, 1 - _dwellings(restless)) - middle) * ~scene.moving.view_as(clip.scale)
        residual, empty = residual - repair * weight, empty + repair
    variance = limit_to_surroundings(variance, K['nb'])
    if scene.noise is not None:
        variance = variance.lerp(scene.noise.square(), scene.noise.sign() * K.get('mem',.5))

    down, across = (1 / (1 + (luma.diff(dim=dim) / K.get('edge',.1)).square()) for dim in (-2, -1))
    coarse, edges = mean_pool(residual, RING_POOL), gradient_energy(empty)
    return RingProblem(residual, coarse, weight, edges, (down, across), variance, samples, clip.rgb), repair


def _dwellings(variance: Tensor) -> Tensor:
    """1 where an object shifts about one spot for most of the window, and so is in the median.

    That shows as a patch far more restless than its surroundings.
    """
    variance = blur(variance.detach())
    around = smooth_up(blur(dilate(erode(mean_pool(variance, 4), 3))), 4, variance)
    restless = (variance > K.get('inp',3)**2 * (around + 0.04**2)).to(variance.dtype)
    return erode(dilate(restless, 4), 2)
