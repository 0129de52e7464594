"""Telling a thing that has stopped from the place that one has left."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ..functional.filters import blur, dilate, gradient_energy, max_pool, mean_pool, repeat_up
from ..motion.mosaic import View
from .exposure import Exposure
from .outlines import outline_excess, region_totals

_STRONG_SHARE = 0.12  # of a stopped object's area
_GRACE = 50  # frames for which a newcomer may be only partly in the median


class Remembered(NamedTuple):
    """The background of the last fit, as its keyframe saw it."""

    images: Tensor  # (B, C, 1, H, W)
    known: Tensor
    covered: Tensor  # for how many frames something has stood on each pixel
    span: int  # how many frames its samples stood for


class Stopped(NamedTuple):
    """How to recognise a thing that has stopped. Levels are shares of the scene's range."""

    faint: float  # the least difference between two backgrounds that counts as a change
    strong: float  # the difference that a good part of the thing reaches
    own_share: float  # how much of the step across its outline must be in the new background
    drift: float  # a change that a shift of so many pixels could explain is none
    retextured: float  # the least share of its texture that is new: light keeps the old
    pixels: float = math.inf  # about how many of a frame's to judge


OBJECTS = Stopped(
    faint=0.035, strong=0.25, own_share=0.35, drift=0.5, retextured=0.25, pixels=80_000
)
TARGETS = Stopped(faint=0.02, strong=0.03, own_share=0.8, drift=2.0, retextured=0.0)


def hold_stopped(
    fresh: View, remembered: Remembered, stopped: Stopped, hold: int, rgb: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Compare the samples' median with the remembered background, both normalised.

    Each region where they differ is judged as a whole. A thing that has stopped there stands out
    strongly, and brings its own outline and texture. One that has left took its outline away, and
    light keeps the texture: in both cases the old background is dropped.

    Returns:
        The remembered background at the median's exposure; 1 where the two agree; and 1 where it
        is to be held under a thing.
    """
    known = remembered.known.expand_as(fresh.images[:, :1])
    exposure = Exposure.fit(fresh.images, remembered.images, known * fresh.known, rgb)
    images = fresh.images.lerp(exposure.apply(remembered.images), known)

    # Lengths here are in pixels, so every frame is judged at about one size.
    pool = max(1, round(math.sqrt(math.prod(images.shape[-2:]) / stopped.pixels)))
    new, old = (blur(mean_pool(x.detach(), pool)) for x in (fresh.images, images))
    covered = max_pool(remembered.covered, pool)
    drift = stopped.drift**2 * blur(torch.minimum(gradient_energy(new), gradient_energy(old)))
    change = ((new - old).square() - drift).amax(1, keepdim=True)
    faint, strong = ((change > level**2).to(new.dtype) for level in stopped[:2])
    faint = torch.maximum((blur(blur(faint), 2) > 0.6).to(new.dtype), strong)  # not speckle

    outline = outline_excess(new, old, strong, stopped.own_share)
    changed, cell = dilate(faint, 2), max(2, min(new.shape[-2:]) // 100)
    detail, before = (x - blur(x, 2) for x in (new, old))
    retextured = (detail - before).square() - stopped.retextured * (
        detail.square() + before.square()
    )
    signs = [outline, strong - _STRONG_SHARE * faint, retextured.sum(1, keepdim=True) * faint]
    verdicts = region_totals(mean_pool(torch.cat(signs, 1), cell), max_pool(changed, cell))
    arrived, solid, new_texture = (repeat_up(verdicts, cell, changed) > 0).split(1, 1)

    held = changed * (arrived & new_texture & (solid | (covered < _GRACE)) & (covered < hold))
    same_scene = faint.mean((-2, -1), keepdim=True) < 0.6
    agrees, held = (repeat_up(x * same_scene, pool, images) * known for x in (1 - changed, held))
    return images, agrees, held
