"""Changes of light and of the air, which move nothing. Videos are ``(C, T, H, W)``."""

import math

import torch
from torch import Tensor

from ...functional.filters import blur
from .camera import look
from .draws import chance, log_uniform, pick, texture, uniform, wander, whole
from .textures import Size, colour, region


def lamps(video: Tensor, rays: Tensor, world: Size) -> Tensor:
    """A few, each over a part of the scene, that swell, drift, flash or are switched."""
    gain = torch.full_like(video[:1], uniform(0.7, 1))
    for _ in range(whole(1, 3)):
        light = look(_pool_of_light(world)[None], rays) * _schedule(len(rays))[:, None, None]
        tint = colour(len(video), 0.5)[..., None] * 2 if chance(0.3) else 1
        gain = gain * (light * tint * log_uniform(0.1, 0.7)).exp()
    return video * gain


def _pool_of_light(world: Size) -> Tensor:
    """``(H, W)`` in [0, 1]: a glow, a patch with an edge, stripes, or dapples."""
    y, x = (torch.arange(n) / max(world) - uniform(0, n / max(world)) for n in world)
    y, angle = y[:, None], uniform(0, math.pi)
    along = x * math.cos(angle) + y * math.sin(angle)
    sharpness = log_uniform(0.5, 10)
    patch = ((texture(world, 150, 2.8) - uniform(0, 1)) * 3 * sharpness).sigmoid()
    stripes = ((along * log_uniform(20, 120)).sin() * 3 * sharpness + uniform(-2, 2)).sigmoid()
    side = ((y * math.cos(angle) - x * math.sin(angle)) * 40 * sharpness).sigmoid()
    dapples = (texture(world, log_uniform(10, 50), 2.2) * sharpness).sigmoid()
    glow = (-(x * x + y * y) / log_uniform(0.005, 0.3)).exp()
    return pick((glow, glow, patch, side, stripes * pick((patch, side)), dapples * patch))


def _schedule(length: int) -> Tensor:
    """``(T,)``, within about ±1."""
    time = torch.arange(length) + uniform(0, 100)
    wave = (time / log_uniform(0.7, 12)).sin()
    switched = (torch.arange(length) > whole(0, length)).float()
    drift = wander(length, log_uniform(3, 30)).tanh()
    return pick((wave, (wave > uniform(-0.5, 0.7)).float(), switched, drift)) * pick((-1, 1))


def fog(video: Tensor, rays: Tensor, world: Size) -> Tensor:
    """It thickens towards the horizon, and takes the detail with it."""
    depth = 0.5 + 0.5 * blur(blur(region(world, below=uniform(0.1, 0.8)), 4), 8)
    thickness = 1 - look(depth[None], rays[:1]) * log_uniform(0.15, 0.8)
    return blur(video).lerp(colour(len(video), uniform(0.4, 0.9))[..., None], thickness)


def dusk(video: Tensor) -> Tensor:
    """Deep shade, and highlights that burn out; or the lights are switched off, or on."""
    if chance(0.5):
        dark = (torch.arange(video.shape[1]) > whole(0, video.shape[1])) == chance(0.6)
        return video * torch.where(dark, log_uniform(0.12, 0.6), 1)[:, None, None]
    return (video.clamp(min=0) ** uniform(1.2, 2.2) * uniform(0.7, 2)).clamp_(max=1)
