"""What moves and is still background. Videos are ``(C, T, H, W)``."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...functional.filters import blur
from .camera import look
from .draws import chance, heading, log_uniform, pick, texture, uniform, wander, whole
from .textures import Size, colour, recolour, region

_TILE = (192, 256)  # of a moving pattern, which is mirrored beyond that


def sway(rays: Tensor, world: Size, reach: float) -> Tensor:
    """Rays, bent as by wind in foliage, by up to about ``reach`` pixels."""
    length, height, width, _ = rays.shape
    cell = log_uniform(5, 50)
    gusts = wander(length, log_uniform(1.5, 12), 2, int(height / cell) + 2, int(width / cell) + 2)
    gusts = F.interpolate(gusts, (height, width), mode="bilinear").movedim(1, -1)
    where = look(region(world)[None], rays[:1])[0, ..., None]
    return rays.addcmul(gusts, where, value=reach * log_uniform(0.15, 1))


def parallax(rays: Tensor, steady: Tensor, world: Size) -> Tensor:
    """Rays of a camera that travels, so that the near ground passes faster than the far."""
    ramp = torch.linspace(0, 1, world[0])[:, None].expand(world)
    near = pick((ramp, region(world, below=uniform(0.3, 0.8))))
    return rays + look(near[None], rays)[0, ..., None] * steady[:, None, None] * uniform(0.1, 0.8)


def branches(video: Tensor, rays: Tensor, world: Size) -> Tensor:
    """Leaves in front of the scene, which sway as a whole and flutter each."""
    leaves = texture(world, log_uniform(4, 25), uniform(1.3, 2.4))
    crown = (texture(world, 200, 2.6) - uniform(0, 1)).clamp(max=uniform(0, 0.5))
    cover = ((leaves * uniform(0.3, 1) + 2 * crown) * 5).sigmoid()
    shading = 1 + 0.3 * texture(world, log_uniform(3, 15), 1.6)
    paint = (colour(len(video), uniform(0.03, 0.6)) * shading).clamp(0, 1)
    swing = wander(len(rays), log_uniform(2, 15), 2) * log_uniform(0.3, 6) * torch.tensor([1, 0.4])
    layer = look(torch.cat([paint, cover[None]]), sway(rays, world, 3.0) + swing[:, None, None])
    return video.lerp(layer[:-1], layer[-1])


def filmed(video: Tensor, rays: Tensor, world: Size, clip: Tensor) -> Tensor:
    """Fill a part of the scene, or all, with a part of one of :attr:`Material.clips`."""
    length, total = len(rays), clip.shape[1]
    period = max(1, 2 * total - 2)
    time = (whole(0, period) + torch.arange(length) * pick((1, 1, 2, 3))) % period
    share = log_uniform(0.35, 1)
    height, width = (max(1, round(n * share * uniform(0.7, 1))) for n in clip.shape[2:])
    top, left = whole(0, clip.shape[2] - height), whole(0, clip.shape[3] - width)
    frames = clip[:, torch.minimum(time, period - time), top : top + height, left : left + width]
    small = [max(2, round(n * pick((1, 1, 0.5)))) for n in world]  # then it is mirrored
    frames = F.interpolate(frames.transpose(0, 1), small, mode="bilinear", antialias=True) / 255
    places = rays.flip(-1) if chance(0.15) else rays * torch.tensor([pick((-1, 1)), 1])
    grid = places * (2 / torch.tensor(small[::-1]))
    seen = F.grid_sample(frames, grid, "bilinear", "reflection", False).transpose(0, 1)
    seen = recolour(seen, len(video)) * uniform(0.6, 1.1) + uniform(0, 0.15)
    where = pick((torch.ones(world), region(world), region(world, below=uniform(0.2, 0.7))))
    return video.lerp(seen, look(where[None], rays))


def water(video: Tensor, rays: Tensor, world: Size) -> Tensor:
    """Flood a part of the scene, or all, with waves, and at times with swell, foam or glints."""
    grain, stretch, slope = log_uniform(4, 40), log_uniform(1.5, 6), uniform(1.3, 3)
    current, unrest = heading(log_uniform(0.1, 2)), log_uniform(0.15, 2)
    layers = (texture(_TILE, grain, slope, stretch) for _ in range(2))
    first, second = (_drifting(layer, rays, current + heading(unrest)) for layer in layers)
    waves = (first + second) / 1.4
    level = uniform(0.2, 0.75)
    mirrored = blur(blur(video.mean((1, 3), keepdim=True), 3), 6)
    surface = colour(len(video), level)[..., None].lerp(mirrored, uniform(0, 0.5))
    surface = surface + waves * log_uniform(0.01, 0.16)
    if chance(0.4):
        swell = texture(_TILE, log_uniform(40, 200), uniform(2, 3), log_uniform(3, 10))
        crests = _drifting(swell, rays, heading(log_uniform(0.2, 2))) - uniform(0.3, 1.5)
        surface = surface + crests.relu() * (1 + 0.3 * waves) * uniform(-0.15, 0.2)
    if chance(0.45):
        breakers = texture(_TILE, log_uniform(80, 400), uniform(1.8, 3), log_uniform(1, 5))
        breakers = _drifting(breakers, rays, heading(log_uniform(0.3, 4)))
        foam = (breakers + waves * uniform(0.1, 0.5) - uniform(0, 1.6)) * log_uniform(2, 10)
        surface = surface.lerp(uniform(level + 0.1, 1) + 0.03 * waves, foam.sigmoid())
    elif chance(0.6):
        sparkle = texture(_TILE, log_uniform(2, 6), 1.5, log_uniform(1, 3))
        glints = waves * uniform(0.3, 1) + _drifting(sparkle, rays, heading(uniform(0, 4)))
        sunlit = look(region(world)[None], rays[:1])
        surface = surface + (glints - uniform(1, 2.5)).relu() * sunlit * uniform(-0.1, 0.6)
    shore = region(world, below=uniform(0.1, 0.7))
    wet = pick((torch.ones(world), shore, shore, 1 - shore))
    return video.lerp(surface, look(wet[None], rays))


def clouds(video: Tensor, rays: Tensor, strength: float) -> Tensor:
    """Soft shapes that drift: cloud, smoke, or the shade that they cast."""
    shapes = texture(_TILE, log_uniform(50, 300), uniform(2, 3.2), log_uniform(1, 3))
    shapes = (shapes * log_uniform(0.3, 1.5) + uniform(-1, 1)).tanh()
    drift = _drifting(shapes, rays, heading(log_uniform(0.05, 2)))
    return video * (1 + drift * strength * log_uniform(0.1, 1))


def smoke(video: Tensor, rays: Tensor) -> Tensor:
    """A billow, thick enough to hide the scene, that swells or clears."""
    drift, length = heading(log_uniform(0.2, 2.5)), len(rays)
    folds = _drifting(texture(_TILE, log_uniform(15, 60), uniform(1.8, 2.6)), rays, 1.5 * drift)
    shape = _drifting(texture(_TILE, 400, 3), rays, drift) + folds * uniform(0.05, 0.3)
    growth = torch.linspace(-1, 1, length)[:, None, None] * uniform(-1.2, 1.2)
    cover = ((shape + growth - uniform(0, 1)) * log_uniform(3, 12)).sigmoid() * uniform(0.6, 1)
    return video.lerp(pick((uniform(0.6, 1), uniform(0.2, 1))) + folds * uniform(0.01, 0.06), cover)


def snow(video: Tensor) -> Tensor:
    """Flakes or drops, too fast to follow from frame to frame."""
    length, height, width = video.shape[1:]
    grain, streak = log_uniform(1, 3), log_uniform(1, 4)
    sparse = torch.rand(length, 1, int(height / grain / streak) + 2, int(width / grain) + 2)
    density = log_uniform(0.001, 0.03)
    flakes = F.interpolate((1 - sparse / density).relu(), (height, width), mode="bilinear")
    return video.lerp(video.new_tensor(uniform(0.7, 1)), flakes[:, 0] * uniform(0.4, 1))


def _drifting(pattern: Tensor, rays: Tensor, velocity: Tensor) -> Tensor:
    time = torch.arange(len(rays)).view(-1, 1, 1, 1)
    return look(pattern[None], rays - time * velocity)[0]
