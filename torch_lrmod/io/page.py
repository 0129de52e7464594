"""One picture of an image file."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from ..background.clip import LUMA_WEIGHTS

Mode = Literal["L", "RGB", "RGBA"]


class Page(NamedTuple):
    """What a header tells. ``read`` decodes it, until the file's next page is taken."""

    width: int
    height: int
    bits: int  # of a channel, once it is read
    colour: bool
    read: Callable[[Mode], np.ndarray]


def convert(pixels: np.ndarray, mode: Mode) -> np.ndarray:
    """Grey or RGB, each with or without alpha, in another mode and the same type."""
    pixels = np.atleast_3d(pixels.astype(pixels.dtype.newbyteorder("="), copy=False))
    colours, alpha = np.split(pixels, [3 if pixels.shape[2] > 2 else 1], 2)
    if mode == "L" and colours.shape[2] == 1:
        return colours[..., 0]
    if mode == "L":
        luma = colours @ np.array(LUMA_WEIGHTS)
        return (luma if pixels.dtype.kind == "f" else luma.round()).astype(pixels.dtype)
    colours = np.broadcast_to(colours, (*colours.shape[:2], 3))
    if mode == "RGB":
        return colours
    return np.dstack([colours, alpha if alpha.size else np.ones_like(colours[..., :1])])
