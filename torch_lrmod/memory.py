"""Carrying the plate from one window to the next."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .clip import Clip, lattice
from .functional.filters import (
    blur,
    dilate,
    gradient_energy,
    gradients,
    max_pool,
    mean_pool,
    repeat_up,
)
from .functional.robust import fit_gain
from .values import check_count

_STRONG_SHARE = 0.12  # of a stopped object's area


class Stopped(NamedTuple):
    """How to recognise an object that has stopped. Levels are shares of the scene's range."""

    faint: float  # the least difference between two plates that counts as a change
    strong: float  # the difference that a good part of an object reaches
    # How much of the step across its outline is in the new plate. That is about 0.1 for a ghost,
    # 0.5 for a misaligned edge, 0.7 for a person and 1 for a spot in the sky.
    own_share: float
    drift: float  # a change that a shift of so many pixels could explain is none
    despite_motion: bool  # false if a moving camera's plates differ by specks that look the same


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
        self, clip: Clip, fresh: Tensor, remembered: Tensor, covered: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Compare two normalised plates ``(B, C, 1, H, W)``.

        Returns:
            The remembered plate at the fresh one's exposure, the weight to give it, and 1 where
            it is held under an object.
        """
        new, old = (lattice(x, clip.stride_for(1024)).flatten(3) for x in (fresh, remembered))
        gain, offset = fit_gain(new, old, torch.ones_like(new))
        remembered = offset[..., None].addcmul(gain[..., None], remembered)

        new, old = blur(fresh.detach()), blur(remembered.detach())
        drift = self.stopped.drift**2 * blur(
            torch.minimum(gradient_energy(new), gradient_energy(old))
        )
        change = ((new - old).square() - drift).amax(1, keepdim=True)
        faint, strong = ((change > level**2).to(new.dtype) for level in self.stopped[:2])
        faint = torch.maximum((blur(blur(faint), 2) > 0.6).to(new.dtype), strong)  # not speckle

        # The step across the outline of the strong change, and the part of it that is new's own.
        across, down = gradients(blur(strong))
        own, step = (dx * across + dy * down for dx, dy in (gradients(new), gradients(new - old)))
        outline = ((own - self.stopped.own_share * step) * step).sum(1, keepdim=True)
        changed, cell = dilate(faint, 2), max(2, min(clip.size) // 100)
        signs = mean_pool(torch.cat([outline, strong - _STRONG_SHARE * faint], 1), cell)
        verdicts = _region_totals(signs, max_pool(changed, cell))
        arrived, solid = (repeat_up(verdicts, cell, changed) > 0).split(1, 1)

        # A newcomer may be only partly in the median yet, so it has one window's grace.
        held = changed * (arrived & (solid | (covered == 0)) & (covered < self.hold))
        same_scene = faint.mean((-2, -1), keepdim=True) < 0.6
        return remembered, (held + (1 - changed) / 2) * same_scene, held * same_scene


def _region_totals(values: Tensor, regions: Tensor) -> Tensor:
    """Each pixel of a 0-or-1 image gets the sum of ``values`` over its connected region.

    This stays on the device, with fixed shapes, which no library's labelling does. Each round takes
    the neighbours' highest label, then that pixel's own label, so the reach doubles.
    """
    inside = regions[:, 0]
    labels = (
        torch.arange(1, inside[0].numel() + 1, device=inside.device).view(inside.shape[1:]) * inside
    )
    for _ in range(16):
        flat = F.pad((F.max_pool2d(labels, 3, 1, 1) * inside).flatten(1), (1, 0))
        labels = flat.gather(1, flat[:, 1:].long()).view_as(inside)
    index = labels.flatten(1).long()[:, None].expand(-1, values.shape[1], -1)
    totals = F.pad(torch.zeros_like(values.flatten(2)), (1, 0)).scatter_add(
        2, index, values.flatten(2)
    )
    return totals.gather(2, index).view_as(values)
