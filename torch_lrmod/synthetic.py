"""Plain scenes whose every part is known, for examples, tests and benchmarks.

The varied scenes that networks learn from are in :mod:`torch_lrmod.training.simulator`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .functional.ring import ring_contract
from .motion import affine
from .motion.warp import warp


class Labelled(NamedTuple):
    video: Tensor  # (1, C, T, H, W), about [0, 1]
    background: Tensor  # likewise, without noise
    mask: Tensor  # (1, 1, T, H, W)
    centres: Tensor  # (T, things, 2): x, y


def landscape(size: tuple[int, int], channels: int = 1, seed: int = 0) -> Tensor:
    """A ``(1, C, 1, H, W)`` image with detail at every scale, in [0.15, 0.85]."""
    generator = torch.Generator().manual_seed(seed)
    image = torch.zeros(1, channels, *size)
    for cell in (3, 6, 12, 24, 48, 96):
        shape = size[0] // cell + 2, size[1] // cell + 2
        octave = torch.randn(1, 1, *shape, generator=generator)
        octave = octave + 0.3 * torch.randn(1, channels, *shape, generator=generator)
        image += cell**0.8 * F.interpolate(octave, size, mode="bicubic")
    return (0.15 + 0.7 * (image - image.min()) / (image.max() - image.min()))[:, :, None]


def small_targets(
    length: int = 100,
    size: tuple[int, int] = (256, 256),
    *,
    widths: Sequence[float] = (0.8, 1.5, 2.5),
    snr: float = 12.0,
    speed: float = 1.5,
    pan: tuple[float, float] = (0.0, 0.0),
    noise: float = 0.01,
    seed: int = 0,
) -> Labelled:
    """Gaussian spots, bright and dark by turns, crossing a grey landscape.

    Args:
        widths: each spot's standard deviation. Its mask is the pixels above half its peak.
        snr: a spot's peak over the noise.
        speed, pan: of the spots in the frame, and of the camera, in pixels per frame.
    """
    background = _background(length, size, 1, pan, seed)
    centres = _paths(length, size, len(widths), speed)
    video, mask = background.clone(), torch.zeros_like(background, dtype=torch.bool)
    for index, width in enumerate(widths):
        dx, dy = _offsets(centres[:, index], size)
        spot = torch.exp(-(dx / width).square() / 2) * torch.exp(-(dy / width).square() / 2)
        video += (-1) ** index * snr * noise * spot
        mask |= spot > 0.5
    return Labelled(_noisy(video, noise, seed), background, mask, centres)


def moving_objects(
    length: int = 100,
    size: tuple[int, int] = (240, 320),
    *,
    channels: int = 3,
    speed: float = 3.0,
    pan: tuple[float, float] = (0.0, 0.0),
    noise: float = 0.01,
    seed: int = 0,
) -> Labelled:
    """A light and a dark striped ellipse crossing a landscape under drifting light."""
    light = 1 + 0.05 * torch.sin(torch.arange(length) / 15)[:, None, None]
    background = _background(length, size, channels, pan, seed) * light
    centres = _paths(length, size, 2, speed)
    video, mask = background, torch.zeros_like(background[:, :1], dtype=torch.bool)
    for index, colour in enumerate(((1.0, 0.9, 0.3), (0.0, 0.05, 0.3))):
        dx, dy = _offsets(centres[:, index], size)
        inside = (dx / 1.3).square() + dy.square() < (min(size) / 9) ** 2
        paint = torch.tensor(colour[:channels]).view(-1, 1, 1, 1) + 0.05 * torch.sin(dx + dy)
        video, mask = torch.where(inside, paint, video), mask | inside
    return Labelled(_noisy(video, noise, seed), background, mask, centres)


def _background(
    length: int, size: tuple[int, int], channels: int, pan: tuple[float, float], seed: int
) -> Tensor:
    shifts = (torch.arange(length) - length // 2)[:, None] * torch.tensor(pan, dtype=torch.float32)
    across, down = (2 * shifts.abs().amax(0).ceil().long() + 4).tolist()
    scene = landscape((size[0] + down, size[1] + across), channels, seed)
    return warp(scene, affine.translation(shifts)[None], size)


def _paths(length: int, size: tuple[int, int], count: int, speed: float) -> Tensor:
    """Each thing keeps to a lane of its own, and turns back near the frame's sides."""
    time, lane = torch.arange(length)[:, None], torch.arange(count)
    span = 0.8 * size[1]
    x = 0.1 * size[1] + ((speed * time + 0.77 * span * lane) % (2 * span) - span).abs()
    y = size[0] * (lane + 0.5 + 0.1 * torch.sin(time / 10 + lane)) / count
    return torch.stack([x, y], -1)


def _offsets(centres: Tensor, size: tuple[int, int]) -> tuple[Tensor, Tensor]:
    x, y = centres[:, :, None, None].unbind(1)
    return torch.arange(size[1]) - x, torch.arange(size[0])[:, None] - y


def _noisy(video: Tensor, noise: float, seed: int) -> Tensor:
    return video + noise * torch.randn(
        video.shape, generator=torch.Generator().manual_seed(seed + 1)
    )


class Planted(NamedTuple):
    observed: Tensor  # NaN where missing
    low_rank: Tensor


def planted_matrix(
    shape: tuple[int, ...],
    rank: int,
    outliers: float = 0.1,
    *,
    condition: float = 1.0,
    missing: float = 0.0,
    noise: float = 0.0,
    seed: int = 0,
) -> Planted:
    """Matrices ``(..., m, n)`` of this rank and of unit size, in float64, with a share of outliers.

    Args:
        condition: about the ratio of the greatest singular value to the least.
        missing: the share of NaN.
        noise: the standard deviation of dense noise.
    """
    draw = torch.Generator().manual_seed(seed)
    left, right = (torch.randn(*shape[:-2], n, rank, generator=draw).double() for n in shape[-2:])
    values = condition ** -torch.linspace(0, 1, rank).double()
    return _corrupt((left * values / values.norm()) @ right.mT, outliers, missing, noise, draw)


def planted_ring(
    shape: tuple[int, ...],
    ranks: int | tuple[int, ...],
    outliers: float = 0.1,
    *,
    missing: float = 0.0,
    noise: float = 0.0,
    seed: int = 0,
) -> Planted:
    """Tensor rings ``(B, n1, ..., nd)`` of Gaussian cores, otherwise as :func:`planted_matrix`."""
    draw, (batch, *sizes) = torch.Generator().manual_seed(seed), shape
    edges = (ranks,) * len(sizes) if isinstance(ranks, int) else ranks
    shapes = zip(edges, sizes, (*edges[1:], edges[0]), strict=True)
    cores = [torch.randn(batch, *own, generator=draw).double() / own[0] ** 0.5 for own in shapes]
    return _corrupt(ring_contract(cores), outliers, missing, noise, draw)


def _corrupt(
    low_rank: Tensor, outliers: float, missing: float, noise: float, draw: torch.Generator
) -> Planted:
    """Outliers are uniform between −10 and 10."""
    hit, size, lost = torch.rand(3, *low_rank.shape, generator=draw)
    observed = low_rank + (hit < outliers) * (20 * size - 10)
    if noise:
        observed += noise * torch.randn(low_rank.shape, generator=draw)
    return Planted(observed.masked_fill(lost < missing, torch.nan), low_rank)
