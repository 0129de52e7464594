"""How a simulated camera moves."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...motion import affine
from ...motion.warp import pixel_places
from .draws import chance, heading, log_uniform, uniform, wander


class Camera(NamedTuple):
    """The world is measured in pixels, from the middle of the camera's path."""

    poses: Tensor  # (T, 2, 3): from each frame, about its centre, to the world
    steady: Tensor  # (T, 2): where it points, less its shake
    size: tuple[int, int]

    @classmethod
    def draw(cls, length: int, size: tuple[int, int], pan: float, jitter: float) -> Camera:
        """One that pans at about ``pan`` pixels a frame, and shakes by about ``jitter``."""
        time = torch.arange(length) - (length - 1) / 2
        sway = wander(length, uniform(10, 40), 2) * uniform(0, 0.6)
        steady = (pan * (heading(1) * torch.tensor([1, 0.5]) + sway)).cumsum(0)
        steady = steady - steady.mean(0)
        shake = jitter * wander(length, log_uniform(1, 4), 3) * torch.rand(3).sqrt()
        zoom, roll = (uniform(-0.002, 0.002) * time * (pan > 0 and chance(0.4)) for _ in range(2))
        turn = torch.polar(zoom.exp(), roll + shake[:, 2] / (3 * max(size)))
        linear = torch.stack([turn.real, -turn.imag, turn.imag, turn.real], 1).view(-1, 2, 2)
        return cls(torch.cat([linear, (steady + shake[:, :2])[..., None]], 2), steady, size)

    @property
    def world(self) -> tuple[int, int]:
        """A height and a width that hold all that it sees."""
        reach = affine.apply(self.poses, affine.corners(self.size, self.poses)).abs().amax((0, 2))
        across, down = (2 * math.ceil(half) + 8 for half in reach.tolist())
        return down + self.size[0] % 2, across + self.size[1] % 2

    def rays(self) -> Tensor:
        """``(T, H, W, 2)``: the place in the world that each pixel shows."""
        return pixel_places(self.poses[None], self.size)[0]

    def locate(self, path: Tensor) -> Tensor:
        """A ``(T, 2)`` path in the world, in each frame's pixels."""
        centred = affine.apply(affine.invert(self.poses), path[..., None])[..., 0]
        return centred + (torch.tensor(self.size[::-1]) - 1) / 2


def look(image: Tensor, rays: Tensor, mode: str = "bilinear") -> Tensor:
    """A ``(C, H, W)`` image of the world along some rays, as ``(C, T, H, W)``."""
    grid = (rays * (2 / torch.tensor(image.shape[:0:-1]))).flatten(0, 1)[None]
    return F.grid_sample(image[None], grid, mode, "reflection", False)[0].unflatten(
        1, (len(rays), -1)
    )
