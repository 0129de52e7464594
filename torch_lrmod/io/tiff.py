"""Pages of TIFF files, through tifffile."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from .page import Mode, Page, convert

_INKS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}


def tiff_pages(path: Path) -> Iterator[Page]:
    with _naming(path), tifffile.TiffFile(path) as file:
        _check_stack(file)
        if len(file.pages) == 1 and file.series[0].is_truncated:
            # ImageJ describes only the first frame of a stack past 4 GiB.
            first = file.pages.first
            for stored in tifffile.memmap(path, mode="r").reshape(-1, *first.shaped):
                yield _page(path, first, stored)
            return
        for index in range(len(file.pages)):
            page = file.pages[index].aspage()
            if not (page.is_reduced or page.is_mask):
                yield _page(path, page, None)


def _check_stack(file: tifffile.TiffFile) -> None:
    # Where the chain of pages breaks off, tifffile only logs it and gives those before.
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
        raise ValueError(f"it is cut short after page {len(file.pages)}")
    promised = (file.imagej_metadata or {}).get("images", 0)
    if len(file.pages) < promised and not file.series[0].is_truncated:
        raise ValueError(f"it is cut short of its {promised} images")
    if file.is_imagej or file.is_ome:
        sizes = zip(file.series[0].axes, file.series[0].shape, strict=True)
        stacked = {axis: n for axis, n in sizes if axis not in "YXS" and n > 1}
        if len(stacked) > 1:
            raise ValueError(f"its pages run along several axes, {stacked}; save one of them")


def _page(path: Path, page: Any, stored: np.ndarray | None) -> Page:
    inks, extra = _INKS.get(page.photometric, 0), page.extrasamples
    raw_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and page.compression not in (6, 7)
    bands = page.samplesperpixel > inks + 1 or (inks == 1 and extra == (0,)) or page.imagedepth > 1
    if not inks or raw_ycbcr or bands or page.dtype is None or page.dtype.kind not in "biuf":
        raise ValueError(f"a page of {page.dtype} {page.shape} is not grey, RGB, CMYK or a palette")
    palette, turned = page.photometric == PHOTOMETRIC.PALETTE, _orientation(page)[0]
    width, height = (page.imagewidth, page.imagelength)[:: -1 if turned else 1]

    def read(mode: Mode) -> np.ndarray:
        with _naming(path):
            return convert(_pixels(page, stored), mode)

    return Page(width, height, 8 if palette else 8 * page.dtype.itemsize, palette or inks > 1, read)


def _pixels(page: Any, stored: np.ndarray | None) -> np.ndarray:
    """Upright ``(H, W, channels)``: grey or RGB, and alpha if there is any."""
    stored = page.asarray(squeeze=False) if stored is None else np.array(stored)
    pixels = np.moveaxis(stored[:, 0], 0, -2).reshape(page.imagelength, page.imagewidth, -1)
    if page.extrasamples == (0,):  # of no stated meaning
        pixels = pixels[..., :-1]
    white = 2 ** int(np.max(page.bitspersample)) - 1
    if page.photometric == PHOTOMETRIC.PALETTE:
        colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        pixels = np.dstack([colours[pixels[..., 0].astype(int)].astype(np.uint8), pixels[..., 1:]])
    elif white < 255:
        pixels, white = pixels.astype(np.uint8) * np.uint8(255 // white), 255
    if page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
        pixels[..., 0] = white - pixels[..., 0]
    elif page.photometric == PHOTOMETRIC.SEPARATED:
        light = 1 - pixels / white
        pixels = (white * light[..., :3] * light[..., 3:4]).round().astype(pixels.dtype)
    turned, down, across = _orientation(page)
    return (pixels.swapaxes(0, 1) if turned else pixels)[::down, ::across]


def _orientation(page: Any) -> tuple[bool, int, int]:
    """Whether to swap rows with columns, and then the direction of each."""
    code = page.tags.valueof("Orientation", 1)
    return code > 4, -1 if code in (3, 4, 7, 8) else 1, -1 if code in (2, 3, 6, 7) else 1


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, RuntimeError, LookupError, struct.error) as error:
        raise ValueError(f"{path}: cannot be decoded as a TIFF ({error})") from error
