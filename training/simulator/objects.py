"""Objects with outlines: walkers, vehicles and odd shapes, with their shadows and wakes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ...functional.filters import blur
from ..labels import Label
from .camera import Camera, look
from .draws import chance, log_uniform, pick, texture, uniform, wander, whole
from .textures import colour
from .things import overlaps, stencil


class _Part(NamedTuple):
    """A rounded bar, in units of the object's radius, hanging from a pivot."""

    pivot: tuple[float, float]
    half_width: float
    half_height: float
    paint: int
    angle: Tensor | float = 0.0
    hang: float = 0.0  # how far below the pivot its middle is
    rounding: float = 1.0


def _walker(length: int) -> Iterator[_Part]:
    stride = torch.sin(torch.arange(length) * uniform(0.1, 0.5) + uniform(0, 6)) * uniform(0.1, 0.5)
    stride, build = stride[:, None, None], uniform(0.8, 1.5)
    for side in (-1, 1):
        yield _Part((0.06 * side, 0.05), 0.085 * build, 0.47, 0, side * stride, 0.45)
    yield _Part((0, -0.28), 0.2 * build, 0.42, 1, rounding=0.6)
    for side in (-1, 1):
        arm = -side * stride + side * log_uniform(0.02, 1.2)
        yield _Part((0.17 * side, -0.6), 0.06 * build, 0.36, pick((1, 1, 2)), arm, 0.33)
    yield _Part((0, -0.82), 0.12, 0.15, 2)


def _vehicle(length: int) -> Iterator[_Part]:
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


def _shape(length: int) -> Iterator[_Part]:
    yield _Part((0, 0), uniform(0.25, 0.7), uniform(0.25, 0.7), 0, rounding=uniform(0.3, 1))
    for _ in range(whole(1, 5)):
        swing = uniform(0, 6) + wander(length, uniform(4, 30))[:, None, None] * uniform(0, 0.4)
        pivot, reach = (uniform(-0.25, 0.25), uniform(-0.25, 0.25)), uniform(0.15, 0.35)
        yield _Part(pivot, log_uniform(0.04, 0.3), reach, whole(0, 2), swing, reach)


def add_object(
    video: Tensor,
    labels: Tensor,
    camera: Camera,
    path: Tensor,
    size: float,
    *,
    afloat: bool,
    walks: bool,
) -> None:
    """Draw an object of about this radius on ``(C, T, H, W)``, in place, and label it."""
    length, channels = len(path), len(video)
    growth = (torch.linspace(-1, 1, length) * uniform(-0.35, 0.35) * chance(0.5)).exp()
    scale, radius = (size * growth)[:, None, None], math.ceil(1.15 * size * growth.max()) + 1
    across, down = stencil(path, radius)
    tilt = (uniform(-0.6, 0.6) * chance(0.4) + 0.04 * wander(length, 12))[:, None, None]
    x, y = (v / scale for v in _turned(across, down, tilt))

    paints = [colour(channels, level)[..., None] for level in _levels(video, path)]
    cover, paint = torch.zeros_like(x), paints[0].expand(-1, *x.shape)
    for part in (_walker if walks else pick((_walker, _vehicle, _vehicle, _shape)))(length):
        inside = (0.5 - _distance(part, x, y) * scale).clamp_(0, 1)
        cover, paint = torch.maximum(cover, inside), paint.lerp(paints[part.paint], inside)
    folds = texture((48, 48), log_uniform(4, 40), uniform(1.2, 2.5))[None]
    paint = paint * (1 + look(folds, torch.stack([x, y], -1) * 20) * log_uniform(0.04, 0.35))
    soft = blur(cover, middle=pick((2, 4, 12)))
    if size > 15 and chance(0.35):  # near things blur as they pass
        paint, soft = blur(blur(paint), 2), blur(soft, 2)

    if afloat and chance(0.6):
        _add_wake(video, path, cover, size, camera)
    elif chance(0.55):
        _add_shadow(video, path, cover, size, camera)
    for frame, square in overlaps(path, radius, camera.size):
        video[frame].lerp_(paint[square], soft[square])
        labels[frame].masked_fill_(cover[square] > 0.5, Label.OBJECT)


def _levels(video: Tensor, path: Tensor) -> list[float]:
    """Four greys: a silhouette's, those of an object that is much like its ground, or any."""
    row = int(path[:, 1].median().clamp(0, video.shape[2] - 1))
    ground = video[:, 0, row].nanmedian().item()
    silhouette, hidden = (0.0, 0.5 * ground), (max(0.02, ground - 0.2), ground + 0.2)
    span = pick((silhouette, silhouette, hidden, (0.02, 1.0), (0.02, 1.0)))
    return [*(uniform(*span) for _ in range(3)), uniform(0, pick((0.25, 0.6)))]


def _turned(x: Tensor, y: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    return x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()


def _distance(part: _Part, x: Tensor, y: Tensor) -> Tensor:
    """From the part's outline: negative inside."""
    x, y = _turned(x - part.pivot[0], y - part.pivot[1], torch.as_tensor(part.angle))
    corner = part.rounding * min(part.half_width, part.half_height)
    x, y = (
        x.abs_() - (part.half_width - corner),
        (y - part.hang).abs_() - (part.half_height - corner),
    )
    return torch.hypot(x.relu(), y.relu()) + torch.maximum(x, y).clamp_(max=0) - corner


def _add_shadow(video: Tensor, path: Tensor, cover: Tensor, size: float, camera: Camera) -> None:
    """The silhouette, laid on the ground from its foot, or just beside it as under a car."""
    rows = cover.amax((0, 2)).nonzero()
    foot = (rows.max().item() - cover.shape[1] / 2) * 0.85 if len(rows) else 0.0
    radius = math.ceil(1.9 * size) + 2
    place = path + torch.tensor([0, foot / 2])
    across, down = stencil(place, radius)
    down = down + foot / 2
    if chance(0.5):
        height = (down - foot) / (uniform(0.15, 0.6) * pick((-1, 1)))
        x, y = across - height * uniform(-0.8, 0.8), foot + height
    else:
        x, y = across - size * uniform(-0.5, 0.5), down - size * uniform(0, 0.35)
    grid = torch.stack(torch.broadcast_tensors(x, y), -1) * (2 / cover.shape[1])
    shade = torch.nn.functional.grid_sample(cover[:, None], grid, align_corners=False)[:, 0]
    shade = blur(shade) if chance(0.5) else blur(blur(blur(shade), 2), pick((1, 4)))
    depth = uniform(0.12, 0.7) * (1 + 0.05 * torch.randn(len(video), 1, 1))
    for frame, square in overlaps(place, radius, camera.size):
        video[frame] *= 1 - depth * shade[square]


def _add_wake(video: Tensor, path: Tensor, cover: Tensor, size: float, camera: Camera) -> None:
    """Foam that is thrown up below the object, and spreads and fades behind it."""
    churn, radius = torch.zeros_like(video[0]), cover.shape[1] // 2
    lower = torch.linspace(-3, 3, cover.shape[1])[:, None].sigmoid()
    for frame, square in overlaps(path + torch.tensor([0, 0.25 * size]), radius, camera.size):
        churn[frame] = cover[square] * lower[square[2]]
    fading, drift = uniform(0.8, 0.98), camera.poses[..., 2].round().diff(dim=0).long().tolist()
    for t, (x, y) in enumerate(drift, 1):
        churn[t] = torch.maximum(churn[t], blur(churn[t - 1].roll((-y, -x), (0, 1))) * fading)
    speckle = blur(torch.rand_like(churn)) * uniform(1, 3)
    video.lerp_(video.new_tensor(uniform(0.7, 1)), (churn * speckle).clamp_(max=0.9))
