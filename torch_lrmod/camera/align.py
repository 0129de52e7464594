"""Following the camera through a clip."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..blocks import concatenate
from ..clip import Clip, take
from ..functional.filters import mean_pool
from ..fusing import fused
from . import affine
from .links import as_images, landmarks_of, link_neighbours, plainly_still, relink
from .register import Landmarks, coarse_texture, equalise, phase_correlate, texture
from .track import Track

_SMALLEST_SIDE = 24  # below this, a frame has too few pixels to register


class Align(nn.Module):
    """Estimate pan, jitter, roll and zoom, and find cuts.

    Phase correlation and Gauss-Newton steps link each frame to the one before, at a coarse scale.
    At twice that resolution each is refined on a key frame, and then on the clip's middle frame if
    it overlaps that, so errors add up only while the camera travels. Last, regions of the image
    vote: unless far more of them follow the estimate than stay put, what moves is cloud, water or
    an object, and the camera is still. No gradient flows through the estimate.

    Args:
        key_spacings: frames between key frames, in each round of refinement. The first is short, so
            that what slow objects add to the rough chain is still small enough to be undone.
        large_objects: keep those from outvoting a faint scene. Against an empty sky that would
            raise the sensor's fixed pattern instead. Large frames are also registered at a
            smaller size.
    """

    def __init__(self, key_spacings: tuple[int, ...] = (2, 8), large_objects: bool = False) -> None:
        super().__init__()
        self.key_spacings, self.large_objects = key_spacings, large_objects

    @torch.no_grad()
    def forward(self, clip: Clip, before: Tensor | None = None, *, ask: bool = False) -> Track:
        """Track a clip.

        Args:
            before: a normalised image, tracked as an extra first frame.
            ask: wait for a quick test, and return early if it finds the camera still. The result
                is the same.
        """
        length, side = clip.length + (before is not None), min(clip.size)
        if side < _SMALLEST_SIDE:
            return Track.still(clip.scale, length)
        # Outlines need less precision than points, and the vote below is surer at a small size.
        factor = 1 if side < 128 else max(2, side // (120 if self.large_objects else 256))
        runs = (self.reduce(clip.crop(run), factor) for run in clip.blocks())
        luma, weight = concatenate(runs, clip.length)
        if before is not None:
            luma = torch.cat([mean_pool(clip.luma(before)[:, 0], factor), luma], 1)
            weight = F.pad(weight, (0, 0, 0, 0, 1, 0), value=1)
        hub = slice(length // 2, length // 2 + 1)
        coarse, on_hub, still = self.glance(luma, weight, hub)
        if ask and still.all():
            return Track.still(clip.scale, length)

        fine = texture(luma, weight)
        to_fine = affine.unpool(fine.shape[2:], 2, fine)
        patterns = equalise(coarse) if self.large_objects else coarse
        poses, shots = link_neighbours(coarse, patterns, luma)
        poses = affine.conjugate(poses, to_fine)
        for spacing in self.key_spacings:
            poses, near = self.refine_on_keys(fine, poses, shots, spacing)
        # Slow objects drag a chain of neighbours along. A direct guess is immune to that.
        shifts = affine.translation(phase_correlate(patterns, patterns[:, hub])).flatten(0, 1)
        direct = affine.conjugate(on_hub.refine(as_images(coarse), shifts, 4, zoom=0.1), to_fine)
        poses, far = self.refine_on_hub(fine, poses, shots, hub, direct)

        follow, stay = torch.cat([near, far], 2)
        moving = ~still & (follow.amax(1) > 0.2) & (follow.sum(1) > 10 * stay.sum(1))
        poses = affine.conjugate(poses, affine.unpool(clip.size, factor, poses))
        return Track(affine.or_identity(moving[:, None], poses), shots * ~still[:, None], moving)

    @fused
    def reduce(self, clip: Clip, factor: int) -> tuple[Tensor, Tensor]:
        """Pooled luma and its weight, ``(B, T, H, W)``."""
        luma, weight = clip.pooled(factor, luma=True)
        return luma[:, 0], weight[:, 0]

    def glance(self, luma: Tensor, weight: Tensor, hub: slice) -> tuple[Tensor, Landmarks, Tensor]:
        """Coarse textures, the middle one's landmarks, and whether the camera is plainly still."""
        coarse = coarse_texture(luma, weight)
        on_hub = landmarks_of(coarse, hub, luma.new_zeros(luma.shape[1], dtype=torch.long), 256)
        return coarse, on_hub, plainly_still(coarse, on_hub)

    def refine_on_keys(
        self, images: Tensor, poses: Tensor, shots: Tensor, spacing: int
    ) -> tuple[Tensor, Tensor]:
        time = torch.arange(images.shape[1], device=images.device)
        keys = slice(None, None, spacing)
        key = (time - 1).clamp(min=0) // spacing  # a key frame's key is the one before it
        links = relink(images, poses, shots, keys, key)
        key_poses = affine.accumulate(links.maps[:, keys])
        return affine.compose(key_poses[:, key], links.maps), links.votes

    def refine_on_hub(
        self, images: Tensor, poses: Tensor, shots: Tensor, hub: slice, direct: Tensor
    ) -> tuple[Tensor, Tensor]:
        time = torch.arange(images.shape[1], device=images.device)
        links = relink(images, poses, shots, hub, time * 0, direct)
        # A frame that does not match the hub takes the correction of the nearest one that does.
        nearest = ((time - time[:, None]).abs() + len(time) * ~links.sound[:, None]).argmin(2)
        poses = affine.compose(
            take(affine.compose(links.maps, affine.invert(poses)), nearest), poses
        )
        return affine.compose(affine.invert(poses[:, :1]), poses), links.votes
