"""Small targets."""

import math

import torch
from torch import Tensor

from ..labels import Label, boxes_around
from .camera import Camera
from .draws import chance, log_uniform, uniform, wander
from .things import overlaps, stencil


def add_target(
    video: Tensor, labels: Tensor, camera: Camera, path: Tensor, width: float, peak: float
) -> Tensor:
    """Add a spot to ``(C, T, H, W)`` in place, and label it where it exceeds half its peak.

    Args:
        width: its standard deviation, in pixels. It may be longer one way, and may flicker.
        peak: its mean height, which is negative for a dark one.

    Returns:
        A 3x3 box on its centre in each frame where that is in view.
    """
    length, radius = len(path), math.ceil(4 * width) + 1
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
    flicker = wander(length, log_uniform(1.5, 20)) * uniform(0, 0.25) * chance(0.5)
    light = spot * (peak * flicker.exp())[:, None, None]
    inside = (spot > 0.5) | (spot == spot.amax((1, 2), keepdim=True))
    for frame, square in overlaps(path, radius, camera.size):
        video[frame] += light[square]
        labels[frame].masked_fill_(inside[square], Label.OBJECT)
    in_view = ((path.round() >= 0) & (path.round() < torch.tensor(camera.size[::-1]))).all(1)
    return boxes_around(torch.cat([torch.arange(length)[:, None], path], 1)[in_view], 1)
