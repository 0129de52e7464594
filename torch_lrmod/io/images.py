"""Frames from image files."""

import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from .footage import Footage, check_size
from .movies import deep_pictures
from .page import Mode, Page, convert
from .tiff import tiff_pages

SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
_TIFF_MARKS = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"


class Images(Footage):
    """Every page of every file, in order. All headers are checked before any is decoded."""

    def __init__(self, path: Path, files: Sequence[Path], grey: bool) -> None:
        self.starts, count, colour, first = [], 0, False, None
        for file in files:
            self.starts.append(count)
            for page in _pages(file):
                kind = f"{page.width}x{page.height} at {page.bits} bits"
                first = first or kind
                if kind != first:
                    raise ValueError(f"{file}: it is {kind}, but {files[0].name} is {first}")
                count, colour = count + 1, colour or page.colour
        super().__init__(path, files, count)
        self.mode: Mode = "RGB" if colour and not grey else "L"

    def count(self) -> int:
        return self.expected or 0

    def decode(self, start: int) -> Iterator[np.ndarray]:
        index = bisect_right(self.starts, start) - 1
        pages = (page for file in self.files[index:] for page in _pages(file))
        for page in islice(pages, start - self.starts[index], None):
            yield page.read(self.mode)


def read_image(path: Path, mode: Mode) -> np.ndarray:
    """A file's first page."""
    for page in _pages(path):
        return page.read(mode)
    raise ValueError(f"{path}: it holds no picture")


def _pages(path: Path) -> Iterator[Page]:
    with path.open("rb") as file:
        is_tiff = file.read(4) in _TIFF_MARKS
    for page in tiff_pages(path) if is_tiff else _pillow_pages(path):
        check_size(path, page.width, page.height)
        yield page


def _pillow_pages(path: Path) -> Iterator[Page]:
    with _naming(path):
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path)
        with image:
            bits, deep = _bits(image), enumerate(deep_pictures(path))
            # The further pages of a camera's JPEG are previews.
            pages = [image] if image.format == "MPO" else ImageSequence.Iterator(image)
            for index, page in enumerate(pages):
                colour = page.mode in ("P", "PA") or Image.getmodebase(page.mode) != "L"
                read: Callable[[Mode], np.ndarray] = partial(_read, path, page)
                if bits == 16 and colour:  # Pillow would keep only 8 bits of each channel
                    read = partial(_read_deep, deep, index)
                yield Page(page.width, page.height, bits, colour, read)


def _read(path: Path, page: Image.Image, mode: Mode) -> np.ndarray:
    with _naming(path):
        upright = ImageOps.exif_transpose(page)
    if page.mode[0] in "IF":
        return convert(np.asarray(upright, np.uint16 if page.mode[0] == "I" else None), mode)
    return np.asarray(upright.convert(mode))


def _read_deep(pictures: Iterator[tuple[int, np.ndarray]], index: int, mode: Mode) -> np.ndarray:
    return convert(next(pixels for number, pixels in pictures if number == index), mode)


def _bits(image: Image.Image) -> int:
    if image.mode == "F":
        return 32
    arguments = [tile.args for tile in getattr(image, "tile", [])]
    if image.format == "PPM" and image.mode == "RGB" and isinstance(arguments[0], tuple):
        return 16 if arguments[0][-1] > 255 else 8  # that is the file's greatest value
    return 16 if image.mode[0] == "I" or ";16B" in str(arguments) else 8


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SyntaxError, TypeError, EOFError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path}: cannot be decoded as an image ({error})") from error
