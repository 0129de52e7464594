"""Footage from a path."""

import os
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from .arrays import Array
from .footage import Footage
from .images import SUFFIXES, Images
from .movies import Movie
from .names import frame_files


def read_video(path: str | os.PathLike[str], *, grey: bool = False) -> Tensor:
    """Read footage as ``(1, C, T, H, W)``, in its own type and units.

    Args:
        path: a video file, a folder of frames (or of a folder ``input`` of them), a glob of frames,
            a multi-page TIFF, or a ``.npy`` array shaped ``(T, H, W)`` or ``(T, H, W, 3)``.
        grey: give luma, even if the footage has colour.

    Raises:
        ValueError: if any of it is damaged, or it is cut short.
    """
    return as_clip(list(open_footage(path, grey=grey).frames()))


def open_footage(path: str | os.PathLike[str], *, grey: bool = False) -> Footage:
    """:func:`read_video`, one frame at a time."""
    path = Path(path)
    if not path.is_file():
        return Images(path, frame_files(path), grey)
    if path.suffix.lower() in SUFFIXES:
        return Images(path, [path], grey)
    return (Array if path.suffix.lower() == ".npy" else Movie)(path, grey)


def as_clip(frames: list[np.ndarray]) -> Tensor:
    """Frames, as readers give them, as ``(1, C, T, H, W)``."""
    planes = [np.atleast_3d(frame).transpose(2, 0, 1) for frame in frames]
    clip = np.empty((len(planes[0]), len(planes), *planes[0].shape[1:]), planes[0].dtype)
    return torch.from_numpy(np.stack(planes, 1, out=clip))[None]
