"""Registering each frame of a clip on another. Images are textures, ``(B, T, H, W)``."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..functional.filters import mean_pool, running_max
from ..functional.indexing import take
from . import affine
from .register import Landmarks, phase_correlate

_MATCH = 0.3  # the mismatch below which a region counts as registered


class Links(NamedTuple):
    """Frames registered on key frames."""

    maps: Tensor  # (B, T, 2, 3): from each frame to its key
    sound: Tensor  # (B, T): if false, too little matched, and the map is the earlier estimate
    votes: Tensor  # (2, B, T): the share of the frame that follows the map, and that stays put


def plainly_still(images: Tensor, on_hub: Landmarks) -> Tensor:
    """Whether every frame matches the middle one where it lies, to a small fraction of a pixel."""
    rest = affine.identity(images, len(on_hub.points))
    matched = (on_hub.mismatch(as_images(images), rest, 2) < _MATCH).float().mean((1, 2))
    corners = affine.corners(images.shape[-2:], images) / 2
    drift = affine.apply(on_hub.refine(as_images(images), rest, 1), corners) - corners
    return ((matched > 0.2) & (drift.abs().amax((1, 2)) < 0.1)).view(images.shape[:2]).all(1)


def link_neighbours(images: Tensor, patterns: Tensor, luma: Tensor) -> tuple[Tensor, Tensor]:
    """Rough poses and the shots, from textures, their form to correlate, and their luma."""
    time = torch.arange(images.shape[1], device=images.device)
    # A missing or blank frame is stepped over, or it would break the chain.
    usable = images.abs().mean((2, 3)) > 0.02
    previous = F.pad(running_max(time * usable, 1)[:, :-1], (1, 0))
    landmarks = Landmarks.find(as_images(take(images, previous)), 256)
    maps = affine.translation(phase_correlate(patterns, take(patterns, previous))).flatten(0, 1)
    maps = landmarks.refine(as_images(images), maps, 3)
    match = (1 - landmarks.mismatch(as_images(images), maps, 2)).relu().mean((1, 2)).view_as(usable)

    linked = usable & take(usable, previous) & (time > 0)
    padded = F.pad(match * linked, (1, 1))
    usual = torch.maximum(padded[:, :-2], padded[:, 2:])
    # Noise after a repeated frame matches badly too, but it leaves the picture as it was.
    luma = mean_pool(luma, 8)
    differs = (luma - take(luma, previous)).abs().mean((2, 3)) > 0.05
    cuts = linked & differs & (usual > 0.5) & (match < 0.45 * usual)
    steps = affine.invert(maps).unflatten(0, usable.shape)
    return affine.accumulate(
        affine.or_identity(linked & ~cuts & (match > 0.35), steps)
    ), cuts.cumsum(1)


def relink(
    images: Tensor,
    poses: Tensor,
    shots: Tensor,
    keys: slice,
    key: Tensor,
    rival: Tensor | None = None,
) -> Links:
    """Register frame ``t`` on ``images[:, keys][:, key[t]]``, from the poses or a ``rival``."""
    landmarks, flat = landmarks_of(images, keys, key, 1024), as_images(images)
    maps = rough = affine.compose(affine.invert(poses), poses[:, keys][:, key]).flatten(0, 1)
    if rival is not None:
        own, theirs = (
            landmarks.mismatch(flat, m, 4).clamp(max=0.5).mean((1, 2)) for m in (rough, rival)
        )
        maps = torch.where((theirs < own + 0.01)[:, None, None], rival, rough)
    maps = landmarks.refine(flat, maps, 4)

    mismatch, votes = votes_for(landmarks, flat, maps)
    same_shot = (shots == shots[:, keys][:, key]).flatten()
    # A part that matches well, or, in heavy noise, a larger part that matches fairly.
    well, fairly = ((mismatch < level).float().mean((1, 2)) for level in (_MATCH, 0.55))
    sound = same_shot & ((well > 0.2) | (fairly > 0.35))
    maps = affine.invert(torch.where(sound[:, None, None], maps, rough))
    # Waves move as one for a few frames, so only frames further from their key have a vote.
    lag = torch.arange(shots.shape[1], device=key.device)
    lag = (lag - lag[keys][key]).abs()
    votes = votes * same_shot * (lag >= min(4, shots.shape[1] // 2)).repeat(len(shots))
    return Links(
        maps.unflatten(0, shots.shape), sound.view_as(shots), votes.unflatten(1, shots.shape)
    )


def votes_for(landmarks: Landmarks, images: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
    """The mismatch under the maps, and ``(2, N)``: the shares that follow them and that stay."""
    fits = torch.stack(
        [landmarks.mismatch(images, m, 4) for m in (maps, affine.identity(maps, len(maps)))]
    )
    follow, stay = ((fits < _MATCH) & (fits.flip(0) > 1.5 * fits + 0.02)).float()
    # A camera moves things from one side of the frame to the other, if only a horizon.
    shown = mean_pool(landmarks.slopes.abs().amax(1).unflatten(1, landmarks.grid), 4).amax(1).sign()
    span = follow.amax(1).sum(1) / shown.sum(1).clamp(min=0.5 * shown.shape[1])  # between any bars
    return fits[0], torch.stack([follow.mean((1, 2)) * (span > 0.7), stay.mean((1, 2))])


def carried(votes: Tensor, share: float = 0.2, margin: float = 10) -> Tensor:
    """Whether votes ``(2, B, N)`` show a moving camera: a ``share`` of some frame follows it,
    and by a ``margin`` more follow than stay put.
    """
    follow, stay = votes
    return (follow.amax(1) > share) & (follow.sum(1) > margin * stay.sum(1))


def landmarks_of(images: Tensor, keys: slice, key: Tensor, count: int) -> Landmarks:
    """For each frame ``t``, the landmarks of ``images[:, keys][:, key[t]]``."""
    references = images[:, keys]
    index = key + references.shape[1] * torch.arange(len(images), device=images.device)[:, None]
    return Landmarks.find(as_images(references), count).take(index.flatten())


def as_images(images: Tensor) -> Tensor:
    return images.flatten(0, 1)[:, None]
