"""Still backgrounds, ``(C, H, W)`` and about [0, 1]."""

import math

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor
from torchvision.transforms import v2

from ...functional.filters import blur
from .draws import chance, log_uniform, pick, texture, uniform, whole

Size = tuple[int, int]


def colour(channels: int, level: float | None = None) -> Tensor:
    """``(C, 1, 1)``. Most are nearly grey, as in real scenes."""
    level = uniform(0.02, 0.95) if level is None else level
    tint = torch.randn(channels) * log_uniform(0.02, 0.5) * (channels > 1)
    return (level * (1 + tint)).clamp(0, 1)[:, None, None]


def generate(size: Size, channels: int) -> Tensor:
    """Open country, a town or both, often under a sky."""
    image = _terrain(size, channels)
    if chance(0.6):
        image = _built_on(image)
    if chance(0.4):
        sky = _terrain(size, channels, calm=True)
        image = image.lerp(sky, 1 - region(size, below=uniform(0.3, 0.9)))
    return blur(image, middle=pick((2, 4, 10))).clamp(0, 1)


def borrow(still: Tensor, size: Size, channels: int) -> Tensor:
    """A part of a user's image."""
    crop = v2.RandomResizedCrop(size, scale=(0.3, 1.0), antialias=True)
    image = v2.RandomHorizontalFlip()(crop(still))
    image = image.mean(0, keepdim=True) if channels == 1 else image.expand(3, -1, -1)
    return image * colour(channels, uniform(0.7, 1.0))


def recolour(images: Tensor, channels: int) -> Tensor:
    """``(C, ...)`` as grey, or with other hues and saturation, and at times as a negative."""
    grey = images.mean(0, keepdim=True)
    if channels == 3:
        images = images.expand(3, *images.shape[1:])
        images = images[torch.randperm(3)] if chance(0.4) else images
        grey = grey.lerp(images, uniform(0.3, 1.3))
    return 1 - grey if chance(0.08) else grey


def region(size: Size, below: float | None = None) -> Tensor:
    """``(H, W)``, 1 below a ragged line at this share of the height, or else in a few patches."""
    if below is None:
        return ((texture(size, 150, 2.5) + uniform(-0.8, 0.8)) * 6).sigmoid()
    ragged = texture(size, log_uniform(8, 100), uniform(1.2, 2.5)) * log_uniform(0.3, 12)
    tilt = torch.linspace(-1, 1, size[1]) * uniform(-0.1, 0.1) * size[1]
    return (2 * (torch.arange(size[0])[:, None] - below * size[0] + ragged + tilt)).sigmoid()


def _terrain(size: Size, channels: int, calm: bool = False) -> Tensor:
    stretch = log_uniform(0.7, 3)
    relief = texture(size, log_uniform(60, 400), uniform(1.8 if calm else 1.1, 2.6), stretch)
    image = colour(channels).lerp(colour(channels), (relief * log_uniform(0.3, 3)).sigmoid())
    detail = texture(size, log_uniform(3, 30), uniform(0.8, 2), stretch) * region(size)
    return image * (1 + detail * log_uniform(0.005, 0.03 if calm else 0.25))


def _built_on(image: Tensor) -> Tensor:
    """Add walls, poles, markings and hot spots."""
    (channels, height, width), count = image.shape, int(log_uniform(5, 150))
    sheet = Image.new("L", (width, height))
    draw, lean = ImageDraw.Draw(sheet), uniform(0, math.pi) * chance(0.5)
    sides = sorted((log_uniform(1.5, width / 2) for _ in range(count)), reverse=True)
    for number, side in enumerate(sides, 1):
        centre = complex(uniform(0, width), uniform(0, height))
        other = pick((side * uniform(0.3, 1), uniform(0.5, 2)))
        turn = np.exp(1j * pick((lean, lean + math.pi / 2, math.pi / 2, uniform(0, math.pi))))
        sides_of = 4 if chance(0.8) else whole(3, 12)
        angles = (np.arange(sides_of) + 0.5) * 2 * math.pi / sides_of
        corners = centre + turn * (side * np.cos(angles) + 1j * other * np.sin(angles))
        draw.polygon([(point.real, point.imag) for point in corners], number)
    numbers = torch.from_numpy(np.array(sheet)).long()
    paints = torch.cat([colour(channels) for _ in range(count + 1)], 1)[:, numbers, 0]
    return image.lerp(paints, (numbers > 0) * uniform(0.4, 0.95))
