"""What the prox is shown of small targets, on cells of 2x2 pixels."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...background.noise import noise_floor
from ...blocks import blocks, concatenate
from ...functional.filters import blur, gradient_energy, max_pool, mean_pool, smooth_up
from ...fusing import fused
from ...motion import affine
from ...motion.warp import read_nearest, sampling_grid, warp
from .cues import assemble, neighbours, squash
from .tiles import TILE, Tiles, tile_max
from .trails import GROUP, Trails, grouped, shake

SPOT_CUES = 18
SPAN = 40  # frames: the longest trail

_LEAST_NOISE = 1e-4  # of the scene's range
_GLARING = 10.0  # times the calm noise
_LOUDEST = 4.0  # one bright flash must not pass for a trail


def spot_detail(image: Tensor) -> Tensor:
    """Each cell's lead over its surround: about the matched filter for a spot of a few pixels."""
    cells = mean_pool(blur(image), 2)
    return cells - blur(blur(cells), 2)


class SpotCues(NamedTuple):
    """For a run of frames. The images are normalised luma, and the rest is on cells."""

    residual: Tensor
    background: Tensor
    detail: Tensor  # of the residual
    nearby: Tensor  # that one frame before, one after, and two or three away
    trails: Tensor  # the brightest and the darkest over a short span, then over a long one
    noise: Tensor
    unrest: Tensor  # how far the noise here exceeds the calmest nearby
    moving: Tensor  # 1 if the camera moves

    def channels(self, score: Tensor) -> Tensor:
        unit, (height, width) = 1 / self.noise, self.residual.shape[-2:]
        surround = blur(blur(mean_pool(self.residual, 2)), 2)
        even = F.pad(self.residual, (0, width % 2, 0, height % 2))
        pixels = torch.cat([even[..., y::2, x::2] for y in (0, 1) for x in (0, 1)], 1) - surround
        scene, grain = mean_pool(self.background, 2), mean_pool(pixels[:, :1].abs(), 4)
        return assemble(
            [
                squash(pixels * (unit / 3)),
                squash(self.nearby * unit),
                squash(self.trails),
                squash(max_pool(score, 2).clamp(min=-16) / 2 + 1),
                squash((scene - blur(scene)) * (unit / 3)),
                (gradient_energy(scene) * unit.square()).log1p() / 4,
                (self.noise / 0.003).log() / 2,
                self.unrest.log(),
                (smooth_up(blur(grain), 4, unit) * unit + 0.1).log() / 2,
                self.moving.expand_as(unit),
            ]
        )

    @fused
    def promise(self, score: Tensor) -> Tensor:
        """How likely a target is in each tile: by the classic score, the trails and the frame."""
        before, after, around = self.nearby.split(1, 1)
        present = (before + after).add_(around, alpha=2).add_(self.detail, alpha=2)
        present = present.mul_(0.15 / (self.noise * self.unrest))
        bright, dark = (self.trails[:, k::2].sum(1, True).add_(present) for k in (0, 1))
        faint = tile_max(torch.maximum(bright, dark.neg_()), TILE // 2)
        # A target that lingers raises the unrest around it, which would hide it from the above.
        glaring = (tile_max((self.detail / self.noise).abs_(), TILE // 2) - _GLARING).relu()
        # Clutter leaves trails too, so there the classic score counts for more.
        return (faint + glaring).addcmul(tile_max(score, TILE), 0.5 + self.clutter())

    def on(self, tiles: Tiles) -> "SpotCues":
        """The cues of these tiles' patches, each as a frame."""
        images = (tiles.cut(x, 1) for x in self[:2])
        return SpotCues._make([*images, *(tiles.cut(x, 2) for x in self[2:-1]), self.moving])

    def clutter(self) -> Tensor:
        """0 for a clip whose residual is even noise, up to 1 where some places are restless."""
        return ((self.unrest.log().mean((-2, -1), keepdim=True) - 0.06) / 0.05).clamp(0, 1)

    def lean(self) -> Tensor:
        """Positive where a spot would be a bright one, and negative where a dark one."""
        own = self.detail / self.noise
        return blur(own + self.trails.sum(1, keepdim=True))


class SpotContext(NamedTuple):
    """A run of frames, from which to take cues."""

    detail: Tensor
    noise: Tensor  # (B, 1, 1, H, W)
    unrest: Tensor
    moving: Tensor
    trails: Trails
    shifts: Tensor | None  # (B, T, 2): what takes a moving camera's shake out, in cells

    @classmethod
    def of(cls, detail: Tensor, places: Tensor | None, moving: Tensor) -> "SpotContext":
        """From the :func:`spot_detail` of each frame's residual, and a moving camera's places."""
        length, shifts = detail.shape[2], None
        count = -(-length // GROUP)
        runs = [
            slice(GROUP * run.start, GROUP * run.stop) for run in blocks(count, detail, 2 * GROUP)
        ]

        def mean(of: Callable[[Tensor], Tensor]) -> Tensor:
            return reduce(torch.add, (of(detail[:, :, run]).sum(2, True) for run in runs)) / length

        def whitened(x: Tensor) -> Tensor:
            return (x * unit).clamp(-_LOUDEST, _LOUDEST)

        size = blur(mean(torch.abs)) * 1.25 + _LEAST_NOISE
        calm = noise_floor(size)
        unit = 1 / blur(blur(size), 2)
        # The background's own noise is the same in every frame, and would add up as a target does.
        fixed = mean(whitened)
        steady = (whitened(detail[:, :, run]) - fixed for run in runs)
        if places is not None:
            shifts = shake(places) / 2
            steady = (_shifted(x, -shifts[:, run]) for x, run in zip(steady, runs, strict=True))
        groups = concatenate(map(grouped, steady), count)
        # So would what stands still in the scene, once the shake is out.
        shares = grouped(detail.new_ones(1, 1, length, 1, 1))
        groups = groups - shares * (groups.sum(2, True) / shares.sum())
        return cls(detail, calm, size / calm, moving, Trails.of(groups), shifts)

    def cues(self, frames: slice, residual: Tensor, background: Tensor) -> SpotCues:
        nearby = [neighbours(self.detail, frames, *lags) for lags in ((-1,), (1,), (-3, -2, 2, 3))]
        trails = self.trails.at(frames)
        if self.shifts is not None:
            # A trail is smeared over its group's frames, so the nearest cell is near enough.
            size = trails.shape[-2:]
            trails = read_nearest(
                trails,
                sampling_grid(affine.translation(self.shifts[:, frames]), size, size).clamp_(-1, 1),
            )
        lasting = self.noise, self.unrest, self.moving
        return SpotCues(
            residual, background, self.detail[:, :, frames], torch.cat(nearby, 1), trails, *lasting
        )


def _shifted(images: Tensor, shifts: Tensor) -> Tensor:
    return warp(images, affine.translation(shifts), (images.shape[-2], images.shape[-1]))
