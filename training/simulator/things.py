"""Paths through a scene, and drawing along them."""

from collections.abc import Iterator
from types import EllipsisType
from typing import NamedTuple

import torch
from torch import Tensor

from .camera import Camera
from .draws import chance, heading, log_uniform, pick, uniform, wander, whole

Index = tuple[EllipsisType, int, slice, slice]


class Route(NamedTuple):
    path: Tensor  # (T, 2) pixels
    clock: Tensor  # (T,): the frames for which a thing has been astir. It stops when that does.


def route(camera: Camera, speed: float, stops: bool, radius: float = 0.0) -> Tensor:
    """``(T, 2)`` pixels: a curved path that is in view at some time.

    A camera that travels further than the thing's ``radius`` may be following it. With ``stops``,
    it stands still for part of the clip.
    """
    length, extent = len(camera.poses), torch.tensor(camera.size[::-1])
    velocity = speed * (heading(1) + wander(length, uniform(25, 80), 2) * uniform(0, 0.35))
    if stops:
        time, start = torch.arange(length), whole(0, length)
        moving = (time < start) | (time >= start + whole(length // 4, length))
        velocity = velocity * (moving | (time < length // 3))[:, None]
    path, seen = velocity.cumsum(0), whole(length // 5, 4 * length // 5)
    path = path - path[seen] + camera.steady[seen]
    if camera.steady.abs().max() > max(4, radius) and chance(0.45):
        path = camera.steady + wander(length, uniform(10, 50), 2) * log_uniform(0.3, 12)
    return camera.locate(path + (torch.rand(2) - 0.5) * 0.8 * extent)


def sojourn(camera: Camera, speed: float, radius: float) -> Route:
    """A thing that spends much of the clip in one place: the start, the middle or the end.

    There it is parked, or it shifts about as a person does.
    """
    length, extent = len(camera.poses), torch.tensor(camera.size[::-1])
    parked, time = chance(0.4), torch.arange(length)
    span = round(length * uniform(0.2, 0.65 if parked else 0.85))
    start = pick((0, length - span, whole(0, length - span)))
    moving = ((time < start) | (time >= start + span)).float()
    velocity = speed * (heading(1) + wander(length, uniform(25, 80), 2) * uniform(0, 0.35))
    velocity = torch.where((time < start)[:, None], velocity * pick((-1, 1)), velocity)
    path = (velocity * moving[:, None]).cumsum(0)
    path = path - path[start] + camera.steady[start] + (torch.rand(2) - 0.5) * 0.8 * extent
    if not parked:
        reach = radius * log_uniform(0.12 if start == 0 else 0.02, 0.7) * torch.tensor([1, 0.2])
        path = path + wander(length, uniform(5, 25), 2) * reach
    pace = moving.clamp(min=0 if parked else uniform(0.1, 1))
    return Route(camera.locate(path), pace.cumsum(0) - pace[0])


def stencil(path: Tensor, radius: int) -> tuple[Tensor, Tensor]:
    """How far the pixels of a square around each place lie from it, across and down."""
    offsets = torch.arange(-radius, radius + 1) - (path - path.round())[..., None]
    return offsets[:, 0, None, :], offsets[:, 1, :, None]


def overlaps(path: Tensor, radius: int, size: tuple[int, int]) -> Iterator[tuple[Index, Index]]:
    """For each frame, where its square lies in a ``(..., T, H, W)`` video, and in the stencil."""
    for t, (x, y) in enumerate(path.round().long().tolist()):
        top, bottom = max(y - radius, 0), min(y + radius + 1, size[0])
        left, right = max(x - radius, 0), min(x + radius + 1, size[1])
        if top < bottom and left < right:
            rows = slice(top - y + radius, bottom - y + radius)
            columns = slice(left - x + radius, right - x + radius)
            yield (..., t, slice(top, bottom), slice(left, right)), (..., t, rows, columns)
