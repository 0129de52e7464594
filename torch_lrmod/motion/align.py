"""Following the camera through a clip."""

import torch
from torch import Tensor, nn

from ..functional.indexing import take
from . import affine
from .follow import Keyframe
from .links import as_images, carried, landmarks_of, link_neighbours, plainly_still, relink
from .register import coarse_texture, equalise, phase_correlate, texture
from .trajectory import Trajectory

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

    def pooling(self, size: tuple[int, int]) -> int:
        """By how much to pool frames of this size, before they are registered."""
        # Outlines need less precision than points, and the vote is surer at a small size.
        return 1 if min(size) < 128 else max(2, min(size) // (120 if self.large_objects else 256))

    @torch.no_grad()
    def forward(
        self, luma: Tensor, weight: Tensor, size: tuple[int, int], *, ask: bool = False
    ) -> Trajectory:
        """The poses of frames against the first. A still camera's are exactly the identity.

        Args:
            luma, weight: ``(B, T, H, W)``, normalised and pooled, and 0 where missing.
            size: of the frames before :meth:`pooling`.
            ask: wait for a quick test, and return early if it finds the camera still. The result
                is the same.
        """
        length = luma.shape[1]
        if min(size) < _SMALLEST_SIDE or length == 1:
            return Trajectory.still(luma, length)
        hub, coarse = slice(length // 2, length // 2 + 1), coarse_texture(luma, weight)
        on_hub = landmarks_of(coarse, hub, luma.new_zeros(length, dtype=torch.long), 256)
        still = plainly_still(coarse, on_hub)
        if ask and still.all():
            return Trajectory.still(luma, length)

        fine = texture(luma, weight)
        to_fine = affine.unpool(fine.shape[2:], 2, fine)
        patterns = self.patterns(coarse)
        poses, shots = link_neighbours(coarse, patterns, luma)
        poses = affine.conjugate(poses, to_fine)
        for spacing in self.key_spacings:
            poses, near = self.refine_on_keys(fine, poses, shots, spacing)
        # Slow objects drag a chain of neighbours along. A direct guess is immune to that.
        shifts = affine.translation(phase_correlate(patterns, patterns[:, hub])).flatten(0, 1)
        direct = affine.conjugate(on_hub.refine(as_images(coarse), shifts, 4, zoom=0.1), to_fine)
        poses, far = self.refine_on_hub(fine, poses, shots, hub, direct)

        votes, steps = torch.cat([near, far], 2), poses[..., 2].diff(dim=1)
        # Cloud and water drift, and only a camera shakes. So it takes fewer votes to show that.
        shakes = steps.diff(dim=1).abs().sum((1, 2)) > steps.abs().sum((1, 2)) / 2 + 0.2 * length
        moving = ~still & (carried(votes) | (shakes & carried(votes, 0.5, 1.5)))
        poses = affine.conjugate(poses, affine.unpool(size, self.pooling(size), poses))
        return Trajectory(affine.or_identity(moving[:, None], poses), shots * ~still[:, None])

    @torch.no_grad()
    def keyframe(self, luma: Tensor, weight: Tensor, size: tuple[int, int]) -> Keyframe | None:
        """One image of the background, made ready for :meth:`follow`."""
        if min(size) < _SMALLEST_SIDE:
            return None
        image = texture(luma, weight)
        return Keyframe.of(image, self.patterns(image))

    @torch.no_grad()
    def follow(
        self,
        luma: Tensor,
        weight: Tensor,
        size: tuple[int, int],
        keyframe: Keyframe,
        moving: Tensor,
        doubtful: Tensor,
        ask: bool,
    ) -> Trajectory:
        """Register each frame on a keyframe alone.

        Unless a clip is known to be ``moving``, only a ``doubtful`` frame can move, by a vote.
        """
        images = texture(luma, weight)
        maps, moved = keyframe.register(images, self.patterns(images)), moving[:, None]
        if not (ask and moving.all()):
            moved = moved | (doubtful & keyframe.confirms(images, maps))
        maps = affine.invert(maps).unflatten(0, images.shape[:2])
        maps = affine.conjugate(maps, affine.unpool(size, self.pooling(size), maps))
        return Trajectory.still(maps, maps.shape[1])._replace(poses=affine.or_identity(moved, maps))

    def patterns(self, textures: Tensor) -> Tensor:
        return equalise(textures) if self.large_objects else textures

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
