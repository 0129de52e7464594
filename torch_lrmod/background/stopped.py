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
_JUDGED_PIXELS = 80_000  # lengths here are in pixels, so objects are judged at about one size
_LARGEST_TARGET = 400  # pixels. What is larger is the scene's own change
_GRACE = 50  # frames for which a newcomer may be only partly in the median


class Remembered(NamedTuple):
    """The background of the last fit, as its keyframe saw it."""

    images: Tensor  # (B, C, 1, H, W)
    known: Tensor
    covered: Tensor  # for how many frames something has stood on each pixel


class Stopped(NamedTuple):
    """How to recognise a thing that has stopped. Levels are shares of the scene's range."""

    faint: float  # the least difference between two backgrounds that counts as a change
    strong: float  # the difference that a good part of the thing reaches
    own_share: float  # how much of the step across its outline must be in the new background
    drift: float  # a change that a shift of so many pixels could explain is none
    small: bool  # it is all outline, so its detail as a whole stands for that


OBJECTS = Stopped(faint=0.035, strong=0.25, own_share=0.35, drift=0.5, small=False)
TARGETS = Stopped(faint=0.02, strong=0.03, own_share=0.75, drift=2.0, small=True)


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

    pool = 1 if stopped.small else max(1, round(math.sqrt(known[0].numel() / _JUDGED_PIXELS)))
    new, old = (blur(mean_pool(x.detach(), pool)) for x in (fresh.images, images))
    covered = max_pool(remembered.covered, pool)
    drift = stopped.drift**2 * blur(torch.minimum(gradient_energy(new), gradient_energy(old)))
    change = ((new - old).square() - drift).amax(1, keepdim=True)
    faint, strong = ((change > level**2).to(new.dtype) for level in stopped[:2])
    faint = torch.maximum((blur(blur(faint), 2) > 0.6).to(new.dtype), strong)  # not speckle

    changed, cell = dilate(faint, 2), max(2, min(new.shape[-2:]) // 100)
    signs = strong - _STRONG_SHARE * faint, *_signs(new, old, faint, strong, stopped)
    totals = region_totals(mean_pool(torch.cat(signs, 1), cell), max_pool(changed, cell))
    solid, arrived, other = repeat_up(totals, cell, changed).split(1, 1)
    is_thing = other * cell**2 < _LARGEST_TARGET if stopped.small else other > 0
    lasts = ((solid > 0) | (covered < _GRACE)) & (covered < hold)
    held = changed * ((arrived > 0) & is_thing & lasts)
    same_scene = faint.mean((-2, -1), keepdim=True) < 0.6
    agrees, held = (repeat_up(x * same_scene, pool, images) * known for x in (1 - changed, held))
    return images, agrees, held


def _signs(
    new: Tensor, old: Tensor, faint: Tensor, strong: Tensor, stopped: Stopped
) -> tuple[Tensor, Tensor]:
    """To sum over a region: that a thing has come; then its area if small, or its new texture."""
    detail, before = (x - blur(x, 2) for x in (new, old))
    own, both = detail.square(), detail.square() + before.square()
    if stopped.small:
        return (own - stopped.own_share * both).sum(1, keepdim=True) * faint, strong
    retextured = ((detail - before).square() - both / 4).sum(1, keepdim=True) * faint
    return outline_excess(new, old, strong, stopped.own_share), retextured
