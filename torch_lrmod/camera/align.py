"""Following the camera through a clip."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..clip import Clip, take
from ..functional.filters import blur, mean_pool
from . import affine
from .register import Landmarks, phase_correlate, texture

_SMALLEST_SIDE = 24  # below this, a frame has too few pixels to register
_MATCH = 0.3  # the mismatch below which a region counts as registered


class Track(NamedTuple):
    """Where the camera pointed."""

    poses: Tensor  # (B, T, 2, 3): from each frame to the first, both with centred pixels
    shots: Tensor  # (B, T): how many cuts came before each frame
    moving: Tensor  # (B,): if false, every pose is exactly the identity

    @classmethod
    def still(cls, like: Tensor, length: int) -> "Track":
        shots = like.new_zeros(len(like), length, dtype=torch.long)
        return cls(affine.identity(like, len(like), length), shots, shots[:, 0] > 0)

    def relative_to(self, frame: int) -> "Track":
        """The track with poses and shots counted from another frame."""
        poses = affine.compose(affine.invert(self.poses[:, frame, None]), self.poses)
        return Track(poses, self.shots - self.shots[:, frame, None], self.moving)


class Links(NamedTuple):
    """Frames registered on key frames."""

    maps: Tensor  # (B, T, 2, 3): from each frame to its key
    sound: Tensor  # (B, T): if false, too little matched, and the map is the earlier estimate
    votes: Tensor  # (2, B, T): the share of the frame that follows the map, and that stays put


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
    """

    def __init__(self, key_spacings: tuple[int, ...] = (2, 8)) -> None:
        super().__init__()
        self.key_spacings = key_spacings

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
        factor = 1 if side < 128 else max(2, side // 256)
        luma, weight = _reduce(clip, before, factor)
        coarse = texture(mean_pool(blur(luma), 2), mean_pool(weight, 2))
        hub = slice(length // 2, length // 2 + 1)
        on_hub = _landmarks(coarse, hub, torch.zeros_like(coarse[0, :, 0, 0]).long(), 256)
        still = _plainly_still(coarse, on_hub)
        if ask and still.all():
            return Track.still(clip.scale, length)

        fine = texture(luma, weight)
        to_fine = affine.unpool(fine.shape[2:], 2, fine)
        poses, shots = _link_neighbours(coarse)
        poses = affine.conjugate(poses, to_fine)
        for spacing in self.key_spacings:
            poses, near = self.refine_on_keys(fine, poses, shots, spacing)
        # Slow objects drag a chain of neighbours along. A direct guess is immune to that.
        shifts = affine.translation(phase_correlate(coarse, coarse[:, hub])).flatten(0, 1)
        direct = affine.conjugate(on_hub.refine(_flat(coarse), shifts, 4, zoom=0.1), to_fine)
        poses, far = self.refine_on_hub(fine, poses, shots, hub, direct)

        follow, stay = torch.cat([near, far], 2)
        moving = ~still & (follow.amax(1) > 0.2) & (follow.sum(1) > 10 * stay.sum(1))
        poses = affine.conjugate(poses, affine.unpool(clip.size, factor, poses))
        return Track(_or_identity(moving[:, None], poses), shots * ~still[:, None], moving)

    def refine_on_keys(
        self, images: Tensor, poses: Tensor, shots: Tensor, spacing: int
    ) -> tuple[Tensor, Tensor]:
        time = torch.arange(images.shape[1], device=images.device)
        keys = slice(None, None, spacing)
        key = (time - 1).clamp(min=0) // spacing  # a key frame's key is the one before it
        links = _relink(images, poses, shots, keys, key)
        return affine.compose(
            affine.accumulate(links.maps[:, keys])[:, key], links.maps
        ), links.votes

    def refine_on_hub(
        self, images: Tensor, poses: Tensor, shots: Tensor, hub: slice, direct: Tensor
    ) -> tuple[Tensor, Tensor]:
        time = torch.arange(images.shape[1], device=images.device)
        links = _relink(images, poses, shots, hub, time * 0, direct)
        # A frame that does not match the hub takes the correction of the nearest one that does.
        nearest = ((time - time[:, None]).abs() + len(time) * ~links.sound[:, None]).argmin(2)
        poses = affine.compose(
            take(affine.compose(links.maps, affine.invert(poses)), nearest), poses
        )
        return affine.compose(affine.invert(poses[:, :1]), poses), links.votes


def _reduce(clip: Clip, before: Tensor | None, factor: int) -> tuple[Tensor, Tensor]:
    """Pooled luma and its weight, ``(B, T, H, W)``."""
    parts = []
    if before is not None:
        luma = mean_pool(clip.luma(before), factor)
        parts.append((luma, torch.ones_like(luma)))
    for frames in clip.blocks(slice(0, clip.length)):
        values, weight = clip.read(frames)
        parts.append((mean_pool(clip.luma(values), factor), mean_pool(weight, factor)))
    luma, weight = (torch.cat(images, 2)[:, 0] for images in zip(*parts, strict=True))
    return luma, weight


def _plainly_still(images: Tensor, on_hub: Landmarks) -> Tensor:
    """Whether every frame matches the middle one where it lies, to a small fraction of a pixel."""
    rest = affine.identity(images, len(on_hub.points))
    matched = (on_hub.mismatch(_flat(images), rest, 2) < _MATCH).float().mean((1, 2))
    corners = affine.corners(images.shape[-2:], images) / 2
    drift = affine.apply(on_hub.refine(_flat(images), rest, 1), corners) - corners
    return ((matched > 0.2) & (drift.abs().amax((1, 2)) < 0.1)).view(images.shape[:2]).all(1)


def _link_neighbours(images: Tensor) -> tuple[Tensor, Tensor]:
    """Rough poses and the shots, from textures ``(B, T, H, W)``."""
    time = torch.arange(images.shape[1], device=images.device)
    # A missing or blank frame is stepped over, or it would break the chain.
    usable = images.abs().mean((2, 3)) > 0.02
    previous = F.pad((time * usable).cummax(1).values[:, :-1], (1, 0))
    references = take(images, previous)
    landmarks = Landmarks.find(_flat(references), 256)
    maps = affine.translation(phase_correlate(images, references)).flatten(0, 1)
    maps = landmarks.refine(_flat(images), maps, 3)
    match = (1 - landmarks.mismatch(_flat(images), maps, 2)).relu().mean((1, 2)).view_as(usable)

    linked = usable & take(usable, previous) & (time > 0)
    padded = F.pad(match * linked, (1, 1))
    usual = torch.maximum(padded[:, :-2], padded[:, 2:])
    cuts = linked & (usual > 0.5) & (match < 0.45 * usual)
    steps = affine.invert(maps).unflatten(0, usable.shape)
    return affine.accumulate(_or_identity(linked & ~cuts & (match > 0.35), steps)), cuts.cumsum(1)


def _relink(
    images: Tensor,
    poses: Tensor,
    shots: Tensor,
    keys: slice,
    key: Tensor,
    rival: Tensor | None = None,
) -> Links:
    """Register frame ``t`` on ``images[:, keys][:, key[t]]``, from the poses or a ``rival``."""
    landmarks, flat = _landmarks(images, keys, key, 1024), _flat(images)
    maps = rough = affine.compose(affine.invert(poses), poses[:, keys][:, key]).flatten(0, 1)
    if rival is not None:
        own, theirs = (
            landmarks.mismatch(flat, m, 4).clamp(max=0.5).mean((1, 2)) for m in (rough, rival)
        )
        maps = torch.where((theirs < own + 0.01)[:, None, None], rival, rough)
    maps = landmarks.refine(flat, maps, 4)

    fits = torch.stack(
        [landmarks.mismatch(flat, m, 4) for m in (maps, affine.identity(maps, len(maps)))]
    )
    same_shot = (shots == shots[:, keys][:, key]).flatten()
    # A part that matches well, or, in heavy noise, a larger part that matches fairly.
    well, fairly = ((fits[0] < level).float().mean((1, 2)) for level in (_MATCH, 0.55))
    sound = same_shot & ((well > 0.2) | (fairly > 0.35))
    maps = affine.invert(torch.where(sound[:, None, None], maps, rough))
    follow, stay = ((fits < _MATCH) & (fits.flip(0) > 1.5 * fits + 0.02)).float()
    # A camera moves things from one side of the frame to the other, if only a horizon.
    span = follow.amax(1).mean(1)
    votes = torch.stack([follow.mean((1, 2)) * (span > 0.7), stay.mean((1, 2))]) * same_shot
    # Waves move as one for a few frames, so only frames further from their key have a vote.
    lag = torch.arange(shots.shape[1], device=key.device)
    lag = (lag - lag[keys][key]).abs()
    votes = votes * (lag >= min(4, shots.shape[1] // 2)).repeat(len(shots))
    return Links(
        maps.unflatten(0, shots.shape), sound.view_as(shots), votes.unflatten(1, shots.shape)
    )


def _landmarks(images: Tensor, keys: slice, key: Tensor, count: int) -> Landmarks:
    references = images[:, keys]
    index = key + references.shape[1] * torch.arange(len(images), device=images.device)[:, None]
    return Landmarks.find(_flat(references), count).take(index.flatten())


def _flat(images: Tensor) -> Tensor:
    return images.flatten(0, 1)[:, None]


def _or_identity(keep: Tensor, maps: Tensor) -> Tensor:
    return torch.where(keep[..., None, None], maps, affine.identity(maps))
