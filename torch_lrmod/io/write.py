"""Writers that take results a few frames at a time. Whatever they have written is whole."""

import csv
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
import torch
from PIL import Image

from ..boxes import detections
from ..draw import annotate, to_rgb
from ..files import append_whole, naming, whole_file, write_whole
from ..result import Result
from .footage import Footage
from .read import as_clip, blank_where_lost

# Called with the first frame's number and the result, on the CPU.
Writer = Callable[[int, Result], None]


@contextmanager
def write_masks(folder: Path) -> Iterator[Writer]:
    def write(first: int, result: Result) -> None:
        for number, mask in enumerate(result.mask[0, 0], first):
            save_mask(mask, folder / f"{number:06d}.png")

    folder.mkdir(exist_ok=True)
    yield write


@contextmanager
def write_background(folder: Path, kind: np.dtype) -> Iterator[Writer]:
    """PNG where that can hold the input's type, and otherwise ``.npy``, one file a frame."""

    def write(first: int, result: Result) -> None:
        grey = result.background.shape[1] == 1
        for number, image in enumerate(result.background[0].movedim(0, -1).numpy(), first):
            image = image[..., 0] if grey else image
            if kind == np.uint8 or (kind == np.uint16 and grey):
                levels = image.round().clip(0, np.iinfo(kind).max).astype(kind)
                _save(levels, folder / f"{number:06d}.png")
            else:
                _save(image, folder / f"{number:06d}.npy")

    folder.mkdir(exist_ok=True)
    yield write


@contextmanager
def write_detections(path: Path) -> Iterator[Writer]:
    def write(first: int, result: Result) -> None:
        table = csv.writer(rows := io.StringIO())
        for number, found in enumerate(detections(result)[0], first):
            columns = (found[name].tolist() for name in ("centroids", "boxes", "areas", "logits"))
            for (x, y), box, area, score in zip(*columns, strict=True):
                table.writerow(
                    [number, f"{x:.2f}", f"{y:.2f}", *map(int, box), area, f"{score:.4g}"]
                )
        append_whole(path, rows.getvalue().encode())

    write_whole(path, "frame,x,y,x0,y0,x1,y1,area,score\r\n")
    yield write


@contextmanager
def write_scores(path: Path, size: tuple[int, ...]) -> Iterator[Writer]:
    def declare(file: Path, mode: str, length: int) -> None:
        # NumPy pads its header so that the first dimension can grow in place.
        header = {"descr": "<f4", "fortran_order": False, "shape": (length, *size)}
        with naming(path), file.open(mode) as opened:
            np.lib.format.write_array_header_1_0(opened, header)

    def write(first: int, result: Result) -> None:
        scores = np.ascontiguousarray(result.score[0, 0].numpy(), "<f4")
        append_whole(path, scores.data)
        declare(path, "r+b", first + len(scores))

    with whole_file(path) as partial:
        declare(partial, "wb", 0)
    yield write


@contextmanager
def write_overlay(path: Path, footage: Footage, boxes: bool) -> Iterator[Writer]:
    def write(first: int, result: Result) -> None:
        clip = as_clip([frame for frame, _ in islice(frames, result.mask.shape[2])])
        encode(annotate(to_rgb(clip, like=result.background), result.mask[0, 0], boxes))

    frames = blank_where_lost(footage)
    with write_movie(path, footage.rate) as encode:
        yield write


@contextmanager
def write_movie(path: Path, rate: float, crf: int = 18) -> Iterator[Callable[[torch.Tensor], None]]:
    """An H.264 file of 8-bit pictures, given as runs ``(T, H, W, 3)``.

    It takes its name at the end, since only then can it be played. It holds the pictures so far
    if something else fails, and is absent if it could not be written itself.
    """

    sound, failure = False, None

    def encode(pictures: torch.Tensor) -> None:
        nonlocal sound
        height, width = pictures.shape[1:3]
        even = torch.nn.functional.pad(pictures, (0, 0, 0, width % 2, 0, height % 2))  # for H.264
        if not stream.cctx.is_open:
            stream.cctx.height, stream.cctx.width = even.shape[1:3]
        sound = False
        with naming(path):
            for picture in even.numpy():
                movie.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        sound = True

    with whole_file(path) as partial, av.open(str(partial.resolve()), "w", "mp4") as movie:
        options = {"preset": "veryfast", "crf": str(crf)}
        stream = movie.add_stream("libx264", Fraction(rate).limit_denominator(1001), options)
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
