"""Setting an object in a scene, with its shadow, its reflection or its wake."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ...functional.filters import blur
from ..labels import Label
from . import figures
from .camera import Camera
from .draws import chance, log_uniform, pick, uniform, wander
from .figures import Figure
from .things import Route, overlaps, stencil

_LEAST_CONTRAST = 0.06  # to label what cannot be seen would teach a network to guess


def add_object(
    video: Tensor,
    labels: Tensor,
    camera: Camera,
    route: Route,
    size: float,
    *,
    afloat: bool,
    walks: bool,
    thermal: bool,
    noise: float,
    cutouts: Sequence[Tensor] = (),
) -> None:
    """Draw an object of about this radius on ``(C, T, H, W)``, in place, and label it."""
    path, clock = route
    progress = 2 * clock / len(clock) - 1
    growth = (progress * uniform(-0.35, 0.35) * chance(0.5)).exp()
    scale, radius = (size * growth)[:, None, None], math.ceil(1.15 * size * growth.max()) + 1
    tilt = uniform(-0.6, 0.6) * chance(0.4) + 0.04 * wander(len(clock), 12)[clock.long()]
    x, y = (v / scale for v in figures.turned(*stencil(path, radius), tilt[:, None, None]))

    ground = _ground(video, path, radius)
    if chance(0.1):
        figure, bare = figures.plain(x, y, scale, ground), True
    elif cutouts and chance(0.65):
        figure, bare = figures.cut_out(x, y, pick(cutouts), clock, ground), False
    else:
        figure, bare = figures.jointed(x, y, scale, clock, ground, walks), False
    paint, cover = _heated(figure, ground) if thermal else figure
    soft = blur(cover, middle=pick((2, 4, 12)))
    if size > 15 and chance(0.25):  # near things blur as they pass
        paint, soft = blur(blur(paint), 2), blur(soft, 2)

    if afloat and chance(0.6):
        _add_wake(video, path, cover, size, camera)
    if not bare and chance(0.12):
        _add_reflection(video, path, Figure(paint, soft), camera)
    if not bare and chance(0.15 if afloat or thermal else 0.6):
        _add_shadow(video, path, cover, size, camera)
    # Until it first stirs, a thing that is parked from the start could as well be scenery.
    unstirred = (clock == 0).logical_and_(clock[min(1, len(clock) - 1)] == 0).tolist()
    for frame, square in overlaps(path, radius, camera.size):
        change = (paint[square] - video[frame]).abs().amax(0).mul_(cover[square]).nansum()
        hidden = change < max(_LEAST_CONTRAST, noise) * cover[square].sum()
        video[frame].lerp_(paint[square], soft[square])
        label = Label.IGNORED if hidden or unstirred[square[1]] else Label.OBJECT
        labels[frame].masked_fill_(cover[square] > 0.5, label)


def _ground(video: Tensor, path: Tensor, radius: int) -> Tensor:
    """``(C, 1, 1, 1)``: the colour about the middle of a path."""
    limits = torch.tensor([video.shape[3], video.shape[2]]) - 1
    x, y = path.median(0).values.clamp(min=0).minimum(limits).long().tolist()
    near = video[:, 0, max(0, y - radius) : y + radius + 1, max(0, x - radius) : x + radius + 1]
    return near.flatten(1).nanmedian(1).values.nan_to_num(0.5).view(-1, 1, 1, 1)


def _heated(figure: Figure, ground: Tensor) -> Figure:
    """Mostly warmer than its ground, and with little detail."""
    paint, cover = figure
    detail = blur(paint - paint.mean()) * log_uniform(0.1, 0.8)
    return Figure(ground + log_uniform(0.08, 0.6) * pick((1, 1, 1, -1)) + detail, cover)


def _foot(cover: Tensor) -> float:
    """How far below its middle an object ends."""
    rows = (cover.amax((0, 2)) > 0.5).nonzero()
    return (rows.max().item() - cover.shape[1] / 2) * 0.85 if len(rows) else 0.0


def _add_shadow(video: Tensor, path: Tensor, cover: Tensor, size: float, camera: Camera) -> None:
    """The silhouette, laid on the ground from its foot, or beside it as under a car or on a wall.

    At times it is a glow instead, as from headlights.
    """
    foot, radius = _foot(cover), math.ceil(1.9 * size) + 2
    place = path + torch.tensor([0, foot / 2])
    across, down = stencil(place, radius)
    down = down + foot / 2
    if chance(0.5):
        height = (down - foot) / (uniform(0.15, 0.7) * pick((-1, 1)))
        x, y = across - height * uniform(-0.8, 0.8), foot + height
    else:
        x, y = across - size * uniform(-0.9, 0.9), down - size * uniform(-0.1, 0.5)
    grid = torch.stack(torch.broadcast_tensors(x, y), -1) * (2 / cover.shape[1])
    shade = blur(F.grid_sample(cover[:, None], grid, align_corners=False)[:, 0])
    glows = chance(0.08)
    if glows or chance(0.5):
        shade = blur(blur(shade, 2), 4 if glows else pick((1, 4)))
    depth = -log_uniform(0.2, 1.2) if glows else uniform(0.1, 0.75)
    tinted = depth * (1 + 0.06 * torch.randn(len(video), 1, 1))
    for frame, square in overlaps(place, radius, camera.size):
        video[frame] *= 1 - tinted * shade[square]


def _add_reflection(video: Tensor, path: Tensor, figure: Figure, camera: Camera) -> None:
    """In a polished floor or in water: upside down, faint and fading."""
    paint, cover = (blur(blur(x.flip(-2)), 2) for x in figure)
    cover = cover * torch.linspace(uniform(0.15, 0.5), 0, cover.shape[1])[:, None]
    below = path + torch.tensor([0, 2.2 * _foot(figure.cover)])
    for frame, square in overlaps(below, cover.shape[1] // 2, camera.size):
        video[frame].lerp_(paint[square], cover[square])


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
