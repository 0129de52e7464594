"""Small targets."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ...functional.filters import blur
from ..labels import Label, boxes_around
from .camera import Camera, look
from .draws import chance, log_uniform, pick, uniform, wander, whole
from .things import overlaps, stencil


def block(width: float) -> Tensor:
    """The shape of a hard-edged target of about this standard deviation: at least one pixel."""
    rows, columns = (max(1, round(2 * width * uniform(0.7, 1.3))) for _ in range(2))
    side = max(rows, columns) | 1
    top, left = (side - rows) // 2, (side - columns) // 2
    return F.pad(torch.ones(rows, columns), (left, side - columns - left, top, side - rows - top))


def craft(width: float) -> Tensor:
    """The shape of a resolved target: a body with a few lobes, such as motors or wings.

    At times it has the dark halo that a camera's sharpening leaves.
    """
    radius = math.ceil(4 * width) + 4
    places = torch.arange(-radius, radius + 1) / width
    shape, squat = torch.zeros(len(places), len(places)), uniform(0.1, 0.7)
    for lobe in range(whole(2, 6)):
        x, y = (uniform(-2, 2), uniform(-2, 2) * squat) if lobe else (0, 0)
        across, down = (log_uniform(0.2 if lobe else 0.5, most) for most in (1.5, 0.8))
        distance = ((places - x) / across).square() + ((places[:, None] - y) / down).square()
        shape = shape.maximum((-distance.square()).exp() * uniform(0.4, 1))
    shape = blur(shape)
    shape = shape.lerp(blur(blur(shape), pick((1, 2))), -uniform(0.5, 3) * chance(0.6))
    return (shape / shape.max()).rot90(pick((0, 0, 0, 1)))


def add_target(
    video: Tensor,
    labels: Tensor,
    camera: Camera,
    path: Tensor,
    width: float,
    peak: float,
    shape: Tensor | None = None,
) -> Tensor:
    """Add a spot to ``(C, T, H, W)`` in place, and label it where it exceeds half its peak.

    Args:
        width: its standard deviation, in pixels. It may be longer one way, and may flicker.
        peak: its mean height, which is negative for a dark one.
        shape: an image of it with an odd side and a peak of 1, in place of a Gaussian.

    Returns:
        A 3x3 box on its centre in each frame where that is in view.
    """
    length, radius = len(path), math.ceil(4 * width) + 1
    radius = radius if shape is None else len(shape) // 2 + 1
    across, down = stencil(path, radius)
    angle = (uniform(0, math.pi) + 0.2 * wander(length, 20))[:, None, None]
    along, athwart = (
        across * angle.cos() + down * angle.sin(),
        down * angle.cos() - across * angle.sin(),
    )
    aspect = log_uniform(1, 1.5)
    distance = (along / (width * aspect)).square() + (athwart * aspect / width).square()
    flat = uniform(1, 2) if width > 1.5 else 1  # a resolved target has an edge
    spot = 2 ** -((distance / math.log(4)) ** flat)
    if shape is not None:
        places = torch.stack(torch.broadcast_tensors(across, down), -1)
        spot = look(F.pad(shape, (2, 2, 2, 2))[None], places)[0]
    flicker = wander(length, log_uniform(1.5, 20)) * uniform(0, 0.25) * chance(0.5)
    light = spot * (peak * flicker.exp())[:, None, None]
    inside = (spot > 0.5 * (1 if shape is None else spot.amax((1, 2), True))) | (
        spot == spot.amax((1, 2), keepdim=True)
    )
    for frame, square in overlaps(path, radius, camera.size):
        video[frame] += light[square]
        labels[frame].masked_fill_(inside[square], Label.OBJECT)
    in_view = ((path.round() >= 0) & (path.round() < torch.tensor(camera.size[::-1]))).all(1)
    return boxes_around(torch.cat([torch.arange(length)[:, None], path], 1)[in_view], 1)
