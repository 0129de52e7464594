"""Frames from image files, through Pillow."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from .footage import Footage, check_size
from .movies import open_movie

SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def open_images(paths: Sequence[Path], grey: bool) -> Footage:
    """Every page of every file, in order. All headers are checked before any is decoded."""
    count, colour, first = 0, False, None
    for path in paths:
        with _pages(path) as pages:
            for page in pages:
                check_size(path, *page.size)
                kind = f"{page.width}x{page.height} at {_depth(page)} bits"
                first = first or kind
                if kind != first:
                    raise ValueError(f"{path}: it is {kind}, but {paths[0].name} is {first}")
                count, colour = count + 1, colour or _has_colour(page)
    return Footage(_decode(paths, colour and not grey), count)


def _decode(paths: Sequence[Path], colour: bool) -> Iterator[np.ndarray]:
    for path in paths:
        with _pages(path) as pages:
            for page in pages:
                if page.mode[0] in "IF":
                    frame = np.asarray(ImageOps.exif_transpose(page))
                    frame = frame.astype(frame.dtype.newbyteorder("="))
                elif _depth(page) == 16:  # Pillow would keep only 8 bits of each channel
                    frame = next(open_movie(path, grey=not colour).frames)
                else:
                    frame = np.asarray(
                        ImageOps.exif_transpose(page).convert("RGB" if colour else "L")
                    )
                yield np.stack([frame] * 3, -1) if colour and frame.ndim == 2 else frame


@contextmanager
def _pages(path: Path) -> Iterator[Iterator[Image.Image]]:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path)
        with image:
            # The further pages of a camera's JPEG are previews.
            yield iter([image]) if image.format == "MPO" else ImageSequence.Iterator(image)
    except (OSError, SyntaxError, TypeError, EOFError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path}: cannot be decoded as an image ({error})") from error


def _depth(page: Image.Image) -> int:
    if page.mode in ("I", "F"):
        return 32
    stored = str([tile.args for tile in getattr(page, "tile", [])])
    return 16 if page.mode.startswith("I;16") or ";16B" in stored or ";16L" in stored else 8


def _has_colour(page: Image.Image) -> bool:
    return page.mode in ("P", "PA") or Image.getmodebase(page.mode) != "L"
