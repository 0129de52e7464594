"""Carrying the plate from one window to the next."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .clip import Clip, lattice
from .functional.filters import (
    blur,
    dilate,
    gradient_energy,
    max_pool,
    mean_pool,
    repeat_up,
)
from .functional.robust import fit_exposure
from .outlines import outline_excess, region_totals
from .values import check_count

_STRONG_SHARE = 0.12  # of a stopped object's area


class Stopped(NamedTuple):
    """How to recognise an object that has stopped. Levels are shares of the scene's range."""

    faint: float  # the least difference between two plates that counts as a change
    strong: float  # the difference that a good part of an object reaches
    own_share: float  # how much of the step across its outline must be in the new plate
    drift: float  # a change that a shift of so many pixels could explain is none
    despite_motion: bool  # false if a moving camera's plates differ by specks that look the same
    pixels: float = math.inf  # about how many of a frame's to judge


class Memory(nn.Module):
    """Decide, for each pixel, how far to trust the remembered plate over a window's own median.

    Where the two agree they are averaged. Each region where they differ is judged as a whole. An
    object that has stopped there stands out strongly and brings its outline with it, so the old
    plate is held under it. One that has left took its outline away, and light creeps by faint
    steps: in both cases the old plate is dropped.

    Args:
        hold: for how many frames a stopped object stays in the foreground.
        stopped: what such an object looks like.
    """

    def __init__(self, hold: int, stopped: Stopped) -> None:
        super().__init__()
        self.hold = check_count("hold", hold, least=0)
        self.stopped = stopped

    def expire(self, covered: Tensor, moving: Tensor) -> Tensor:
        """Use up the holding time of the clips whose moving camera rules holding out."""
        return (
            covered
            if self.stopped.despite_motion
            else covered + self.hold * moving.view(-1, 1, 1, 1, 1)
        )

    def forward(
        self, clip: Clip, fresh: Tensor, remembered: Tensor, covered: Tensor, own_share: float = 0
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Compare two normalised plates ``(B, C, 1, H, W)``. ``own_share`` can ask for more proof.

        Returns:
            The remembered plate at the fresh one's exposure, the weight to give it, and 1 where
            it is held under an object.
        """
        gain, offset = exposure_between(clip, fresh, remembered)
        remembered = offset.addcmul(gain, remembered)

        # Lengths here are in pixels, so every frame is judged at about one size.
        pool = max(1, round(math.sqrt(math.prod(clip.size) / self.stopped.pixels)))
        new, old = (blur(mean_pool(x.detach(), pool)) for x in (fresh, remembered))
        covered = max_pool(covered, pool)
        drift = self.stopped.drift**2 * blur(
            torch.minimum(gradient_energy(new), gradient_energy(old))
        )
        change = ((new - old).square() - drift).amax(1, keepdim=True)
        faint, strong = ((change > level**2).to(new.dtype) for level in self.stopped[:2])
        faint = torch.maximum((blur(blur(faint), 2) > 0.6).to(new.dtype), strong)  # not speckle

        outline = outline_excess(new, old, strong, max(own_share, self.stopped.own_share))
        changed, cell = dilate(faint, 2), max(2, min(new.shape[-2:]) // 100)
        signs = mean_pool(torch.cat([outline, strong - _STRONG_SHARE * faint], 1), cell)
        verdicts = region_totals(signs, max_pool(changed, cell))
        arrived, solid = (repeat_up(verdicts, cell, changed) > 0).split(1, 1)

        # A newcomer may be only partly in the median yet, so it has one window's grace.
        held = changed * (arrived & (solid | (covered == 0)) & (covered < self.hold))
        same_scene = faint.mean((-2, -1), keepdim=True) < 0.6
        trust, held = (
            repeat_up(x * same_scene, pool, fresh) for x in (held + (1 - changed) / 2, held)
        )
        return remembered, trust, held


def exposure_between(clip: Clip, image: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
    """The gain and offset that take one plate ``(B, C, 1, H, W)`` to another."""
    new, old = (lattice(x, clip.stride_for(1024)).flatten(3) for x in (image, reference))
    gain, offset = fit_exposure(new, old, torch.ones_like(new[:, :1]), clip.rgb)
    return gain[..., None], offset[..., None]
