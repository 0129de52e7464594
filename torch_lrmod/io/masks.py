"""Masks from image files."""

from functools import reduce
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from .images import read_image


def read_levels(path: Path) -> np.ndarray:
    """A mask's brightest channel. On a transparent layer, black paint counts as white."""
    pixels = read_image(path, "RGBA")
    *colours, alpha = np.moveaxis(pixels, 2, 0)
    levels, visible = reduce(np.maximum, colours), alpha > 0
    if visible.all():
        return levels
    if not levels[visible].any():
        return visible * np.uint8(255)
    if not levels[visible].all():
        raise ValueError(
            f"{path}: it has black, coloured and transparent parts, so black could be paint or "
            "background; flatten it, or paint in one colour"
        )
    return levels * visible


def check_mask_size(path: Path, mask: np.ndarray, size: tuple[int, ...]) -> Tensor:
    """The mask, if it is of its frame's size."""
    if mask.shape != size:
        sizes = (f"{width}x{height}" for height, width in (mask.shape, size))
        raise ValueError("{}: it is {}, but its frame is {}".format(path, *sizes))
    return torch.from_numpy(mask)


def read_mask(path: Path) -> np.ndarray:
    """1 where an image is marked, and 0 on its background."""
    values = read_levels(path)
    lossy = Image.registered_extensions()[path.suffix.lower()] == "JPEG"
    return (values > (127 if lossy else 0)).astype(np.uint8)
