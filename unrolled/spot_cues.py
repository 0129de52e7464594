"""What the prox is shown of small targets, on cells of 2x2 pixels."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..background.noise import noise_floor
from ..blocks import blocks, concatenate
from ..functional.filters import blur, gradient_energy, max_pool, mean_pool, smooth_up
from ..fusing import fused
from ..motion import affine
from ..motion.warp import read_nearest, sampling_grid, warp
from .cues import assemble, neighbours, squash
from .tiles import TILE, Tiles, tile_max
from .trails import GROUP, KINDS, Trails, grouped, shake

SPOT_CUES = 14 + 2 * KINDS

_LEAST_NOISE = 1e-4  # of the scene's range
_GLARING = 10.0  # times the calm noise
_LOUDEST = 4.0  # one bright flash must not pass for a trail
_WHITE = 1.0, 0.67, 0.51  # white noise's moments in `prewhiten`
_SHARP = 0.55  # the share of a usual spot's detail that its sharper part keeps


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
    trails: Tensor  # the brightest and the darkest of each kind, from the shortest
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
        bright, dark = (present.add(self.trails[:, k::2].mean(1, True), alpha=2) for k in (0, 1))
        faint = tile_max(torch.maximum(bright, dark.neg_()), TILE // 2)
        # A target that lingers raises the unrest around it, which would hide it from the above.
        glaring = (tile_max((self.detail / self.noise).abs_(), TILE // 2) - _GLARING).relu()
        # Clutter leaves trails too, so there the classic score counts for more.
        return (faint + glaring).addcmul(tile_max(score, TILE), 0.5 + self.clutter())

    def on(self, tiles: Tiles) -> SpotCues:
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
    def of(
        cls,
        detail: Tensor,
        places: Tensor | None,
        moving: Tensor,
        trace: Callable[[Tensor], Trails],
    ) -> SpotContext:
        """From the :func:`spot_detail` of each frame's residual, and a moving camera's places."""
        size = blur(detail.abs().mean(2, keepdim=True)) * 1.25 + _LEAST_NOISE
        steady = (detail / blur(blur(size), 2)).clamp(-_LOUDEST, _LOUDEST)
        # The background's own noise is the same in every frame, and would add up as a target does.
        steady, shifts = steady - steady.mean(2, keepdim=True), None
        if places is not None:
            shifts = shake(places) / 2
            runs = (
                _shifted(steady[:, :, b], -shifts[:, b]) for b in blocks(shifts.shape[1], steady, 4)
            )
            steady = concatenate(runs, shifts.shape[1])
            steady = steady - steady.mean(2, keepdim=True)  # so would what stands in the scene
        calm = noise_floor(size)
        return cls(detail, calm, size / calm, moving, trace(steady), shifts)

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


def prewhiten(detail: Tensor) -> Tensor:
    """The filter for a spot that suits each place's clutter, scaled so that sums have unit noise.

    Cloud changes slowly, so it adds up over frames as a target does, but it is broader. The detail
    ``a`` and its sharper part ``b`` are mixed by ``Σ⁻¹s``, where ``Σ`` is their covariance in sums
    of frames, and ``s`` their answer to a spot.
    """
    sharp = detail - blur(detail)
    a, b = grouped(detail, 2 * GROUP), grouped(sharp, 2 * GROUP)
    moments = torch.cat([(x * y).sum(2, True) for x, y in ((a, a), (a, b), (b, b))], 1)
    moments = smooth_up(blur(blur(mean_pool(moments, 4)), 2), 4, detail).split(1, 1)
    # Taking off the mean cost one sum. White noise's stands in for it, which steadies a short clip.
    count = max(1, detail.shape[2] / (2 * GROUP))
    aa, ab, bb = ((x + white) / count for x, white in zip(moments, _WHITE, strict=True))
    u, v = (bb - _SHARP * ab).relu(), (_SHARP * aa - ab).relu()
    unit = (u * u * aa + 2 * u * v * ab + v * v * bb + 1e-9).rsqrt()
    return (detail * (u * unit)).addcmul(sharp, v * unit)


def _shifted(images: Tensor, shifts: Tensor) -> Tensor:
    return warp(images, affine.translation(shifts), (images.shape[-2], images.shape[-1]))
