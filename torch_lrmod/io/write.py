"""Writers that take results a few frames at a time. Whatever they have written is whole."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from itertools import zip_longest
from pathlib import Path

import av
import numpy as np
import torch
from PIL import Image

from ..draw import Trails, annotate, to_rgb
from ..files import append_whole, naming, whole_file
from .batch import Batch, Writer
from .read import as_clip

_TICKS = 90_000  # in a second of a movie


@contextmanager
def write_masks(folder: Path) -> Iterator[Writer]:
    def write(batch: Batch) -> None:
        for number, mask in enumerate(batch.result.mask[0, 0], batch.first):
            save_mask(mask, folder / f"{number:06d}.png")

    folder.mkdir(exist_ok=True)
    yield write


@contextmanager
def write_background(folder: Path, kind: np.dtype) -> Iterator[Writer]:
    """PNG where that can hold the input's type, and otherwise ``.npy``, one file a frame."""

    def write(batch: Batch) -> None:
        background = batch.result.background[0].movedim(0, -1).numpy()
        grey = background.shape[3] == 1
        for number, image in enumerate(background[..., 0] if grey else background, batch.first):
            if kind == np.uint8 or (kind == np.uint16 and grey):
                levels = image.round().clip(0, np.iinfo(kind).max).astype(kind)
                _save(levels, folder / f"{number:06d}.png")
            else:
                _save(image, folder / f"{number:06d}.npy")

    folder.mkdir(exist_ok=True)
    yield write


@contextmanager
def write_scores(path: Path, size: tuple[int, ...]) -> Iterator[Writer]:
    def declare(file: Path, mode: str, length: int) -> None:
        # NumPy pads its header so that the first dimension can grow in place.
        header = {"descr": "<f4", "fortran_order": False, "shape": (length, *size)}
        with naming(path), file.open(mode) as opened:
            np.lib.format.write_array_header_1_0(opened, header)

    def write(batch: Batch) -> None:
        scores = np.ascontiguousarray(batch.result.score[0, 0].numpy(), "<f4")
        append_whole(path, scores.data)
        declare(path, "r+b", batch.first + len(scores))

    with whole_file(path) as partial:
        declare(partial, "wb", 0)
    yield write


@contextmanager
def write_overlay(path: Path, rate: float, boxes: bool) -> Iterator[Writer]:
    def write(batch: Batch) -> None:
        clip = as_clip([shot.picture for shot in batch.shots if shot.picture is not None])
        pictures = to_rgb(clip, like=batch.result.background)
        marked = annotate(pictures, batch.result.mask[0, 0], boxes)
        encode(trails.draw(marked, batch.found), [shot.time for shot in batch.shots])

    trails = Trails()
    with write_movie(path, rate) as encode:
        yield write


@contextmanager
def write_movie(path: Path, rate: float, crf: int = 18) -> Iterator[Callable[..., None]]:
    """An H.264 file of 8-bit pictures, given as runs ``(T, H, W, 3)`` and, if known, their times.

    It takes its name at the end, since only then can it be played. It holds the pictures so far
    if something else fails, and is absent if it could not be written itself.
    """

    sound, failure, last = False, None, -_TICKS / rate

    def encode(pictures: torch.Tensor, times: Sequence[float | None] = ()) -> None:
        nonlocal sound, last
        height, width = pictures.shape[1:3]
        even = torch.nn.functional.pad(pictures, (0, 0, 0, width % 2, 0, height % 2))  # for H.264
        if not stream.cctx.is_open:
            stream.cctx.height, stream.cctx.width = even.shape[1:3]
        sound = False
        with naming(path):
            for picture, time in zip_longest(even.numpy(), times):
                last = last + _TICKS / rate if time is None else max(last + 1, time * _TICKS)
                frame = av.VideoFrame.from_ndarray(picture, "rgb24")
                frame.pts, frame.time_base = round(last), Fraction(1, _TICKS)
                movie.mux(stream.encode(frame))
        sound = True

    with whole_file(path) as partial, av.open(str(partial.resolve()), "w", "mp4") as movie:
        options = {"preset": "veryfast", "crf": str(crf)}
        stream = movie.add_stream("libx264", Fraction(rate).limit_denominator(1001), options)
        stream.time_base = stream.cctx.time_base = Fraction(1, _TICKS)
        try:
            yield encode
        except BaseException as error:
            if not sound:
                raise
            failure = error
        movie.mux(stream.encode())
    if failure is not None:
        raise failure


def save_mask(mask: torch.Tensor, path: Path) -> None:
    _save(mask.numpy() * np.uint8(255), path)


def _save(image: np.ndarray, path: Path) -> None:
    with whole_file(path) as partial, partial.open("wb") as file:
        if path.suffix == ".npy":
            np.save(file, image)
        else:
            Image.fromarray(image).save(file, "PNG", compress_level=1)
