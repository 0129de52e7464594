"""What an object looks like: a walker, a vehicle, an odd or a plain shape, or a real cut-out.

Each is drawn at places ``x`` and ``y``, ``(T, S, S)``, in units of its radius.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .camera import look
from .draws import chance, log_uniform, pick, texture, to_and_fro, uniform, whole
from .textures import colour, recolour


class Figure(NamedTuple):
    paint: Tensor  # (C, T, S, S)
    cover: Tensor  # (T, S, S), from 0 to 1


class _Part(NamedTuple):
    """A rounded bar, hanging from a pivot."""

    pivot: tuple[float, float]
    half_width: float
    half_height: float
    paint: int
    angle: Tensor | float = 0.0
    hang: float = 0.0  # how far below the pivot its middle is
    rounding: float = 1.0


def _walker(clock: Tensor) -> Iterator[_Part]:
    stride = torch.sin(clock * uniform(0.1, 0.5) + uniform(0, 6)) * uniform(0.1, 0.5)
    stride, build = stride[:, None, None], uniform(0.8, 1.5)
    for side in (-1, 1):
        yield _Part((0.06 * side, 0.05), 0.085 * build, 0.47, 0, side * stride, 0.45)
    yield _Part((0, -0.28), 0.2 * build, 0.42, 1, rounding=0.6)
    for side in (-1, 1):
        arm = -side * stride + side * log_uniform(0.02, 1.2)
        yield _Part((0.17 * side, -0.6), 0.06 * build, 0.36, pick((1, 1, 2)), arm, 0.33)
    yield _Part((0, -0.82), 0.12, 0.15, 2)


def _vehicle(clock: Tensor) -> Iterator[_Part]:
    width, height = uniform(0.55, 0.9), log_uniform(0.1, 0.45)
    for side in (-1, 1) * chance(0.7):
        yield _Part((0.65 * side * width, height), 0.14, 0.14, 3)
    yield _Part((0, 0), width, height, 0, rounding=uniform(0.2, 0.8))
    middle, cabin = uniform(-0.2, 0.2), width * uniform(0.3, 0.8)
    yield _Part((middle, -height), cabin, min(0.24, 1.2 * height), pick((0, 0, 1)), rounding=0.5)
    yield _Part((middle, -height), cabin * 0.85, uniform(0.06, 0.16), 3, rounding=0.3)
    for _ in range(whole(0, 3)):
        place = width * uniform(-0.6, 0.6), height * uniform(-0.6, 0.6)
        yield _Part(place, log_uniform(0.05, 0.35), log_uniform(0.02, 0.1), whole(1, 3))


def _shape(clock: Tensor) -> Iterator[_Part]:
    yield _Part((0, 0), uniform(0.25, 0.7), uniform(0.25, 0.7), 0, rounding=uniform(0.3, 1))
    for _ in range(whole(1, 5)):
        swing = (clock / uniform(2, 10) + uniform(0, 6)).sin()[:, None, None] * uniform(0, 0.6)
        swing = swing + uniform(0, 6)
        pivot, reach = (uniform(-0.25, 0.25), uniform(-0.25, 0.25)), uniform(0.15, 0.35)
        yield _Part(pivot, log_uniform(0.04, 0.3), reach, whole(0, 2), swing, reach)


def jointed(
    x: Tensor, y: Tensor, scale: Tensor, clock: Tensor, ground: Tensor, walks: bool
) -> Figure:
    """Of a few parts, which swing as the ``clock`` runs. ``scale`` is the radius in pixels."""
    paints = [colour(len(ground), level)[..., None] for level in _levels(ground.mean().item())]
    cover, paint = torch.zeros_like(x), paints[0].expand(-1, *x.shape)
    for part in (_walker if walks else pick((_walker, _vehicle, _vehicle, _shape)))(clock):
        inside = (0.5 - _distance(part, x, y) * scale).clamp_(0, 1)
        cover, paint = torch.maximum(cover, inside), paint.lerp(paints[part.paint], inside)
    folds = texture((48, 48), log_uniform(4, 40), uniform(1.2, 2.5))[None]
    shading = look(folds, torch.stack([x, y], -1) * 20) * log_uniform(0.04, 0.35)
    return Figure(paint * (1 + shading), cover)


def plain(x: Tensor, y: Tensor, scale: Tensor, ground: Tensor) -> Figure:
    """A disc or a box of one colour, with an edge of any softness."""
    part = _Part((0, 0), uniform(0.35, 0.65), uniform(0.35, 0.65), 0, rounding=pick((0, 1, 1)))
    edge = pick((0.25 / scale, 0.25 / scale + uniform(0, 0.12)))
    contrast = log_uniform(0.08, 0.7) * pick((-1, 1))
    paint = (ground + contrast).clamp(0, 1) if chance(0.6) else colour(len(ground))[..., None]
    return Figure(paint.expand(-1, *x.shape), (-_distance(part, x, y) / edge).sigmoid())


def cut_out(x: Tensor, y: Tensor, frames: Tensor, clock: Tensor, ground: Tensor) -> Figure:
    """From :attr:`Material.objects`, played back and forth, and in other colours."""
    period = max(1, 2 * frames.shape[1] - 2)
    time = (clock * log_uniform(0.2, 1.5) + uniform(0, period)).long()
    layers = frames[:, to_and_fro(time, frames.shape[1] - 1)].transpose(0, 1)
    layers = F.interpolate(layers, x.shape[-1], mode="bilinear", antialias=True) / 255
    grid = torch.stack([x * pick((-1, 1)) * uniform(1, 1.3), y * uniform(1, 1.15)], -1) / 1.1
    paint, cover = F.grid_sample(layers, grid, align_corners=False).transpose(0, 1).split(3)
    paint = recolour(paint, len(ground))
    if chance(0.45):
        mean = (paint * cover).sum((1, 2, 3), True) / (cover.sum() + 1e-6)
        level = colour(len(ground), _levels(ground.mean().item())[0])[..., None]
        camouflage = ground + uniform(-0.1, 0.1)
        paint = pick((level, level, camouflage)) + (paint - mean) * log_uniform(0.25, 1.1)
    return Figure(paint.clamp(0, 1), cover[0])


def _levels(ground: float) -> list[float]:
    """Four greys: a silhouette's, a warm body's, a camouflaged object's, or any."""
    silhouette, hidden = (0.0, 0.5 * ground), (max(0.02, ground - 0.2), ground + 0.2)
    warm = min(ground + 0.1, 0.9), 1.0
    span = pick((silhouette, silhouette, warm, hidden, (0.02, 1.0), (0.02, 1.0)))
    return [*(uniform(*span) for _ in range(3)), uniform(0, pick((0.25, 0.6)))]


def turned(x: Tensor, y: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    return x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()


def _distance(part: _Part, x: Tensor, y: Tensor) -> Tensor:
    """From the part's outline: negative inside."""
    x, y = turned(x - part.pivot[0], y - part.pivot[1], torch.as_tensor(part.angle))
    corner = part.rounding * min(part.half_width, part.half_height)
    x, y = (
        x.abs_() - (part.half_width - corner),
        (y - part.hang).abs_() - (part.half_height - corner),
    )
    return torch.hypot(x.relu(), y.relu()) + torch.maximum(x, y).clamp_(max=0) - corner
