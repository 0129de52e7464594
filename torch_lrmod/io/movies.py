"""Frames from video files, through PyAV."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, dropwhile, islice
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from .clock import Clock
from .decoding import Picture, decode
from .footage import Footage, Shot, check_size
from .packets import Packets, Place, frame_rate, open_container


class Movie(Footage):
    def __init__(self, path: Path, grey: bool) -> None:
        with open_container(path) as container:
            stream = container.streams.video[0]
            if stream.cctx is None:
                raise ValueError(f"{path}: FFmpeg has no decoder for its video")
            check_size(path, stream.cctx.width, stream.cctx.height)
            super().__init__(path, [path], stream.frames or None, frame_rate(stream))
            # An AVI has only the times of decoding, which B-frames take out of order.
            self._unit = float(stream.time_base) if container.format.name == "avi" else None
        self.grey = grey

    def count(self) -> int:
        return self._survey[0]

    def decode(self, start: int) -> Iterator[np.ndarray | None]:
        return (shot.picture for shot in self.timed(start))

    def timed(self, start: int) -> Iterator[Shot]:
        convert, clock = None, Clock(1 / self.rate)
        for picture in self._pictures_from(start) if start else self._pictures():
            if picture is None:
                yield Shot(None, clock(None))
                continue
            convert, stamp = convert or converter(picture.frame, self.grey), picture.place.time
            if self._unit is not None:
                stamp = None if picture.frame.dts is None else picture.frame.dts * self._unit
            yield Shot(convert(picture.frame), clock(stamp))

    @cached_property
    def _survey(self) -> tuple[int, dict[int, Place]]:
        """The count of frames, and the keyframes by number. A header's count can be wrong."""
        count, keyframes = 0, {}
        for count, picture in enumerate(self._pictures(), 1):
            if picture and picture.frame.key_frame and picture.place.position is not None:
                keyframes[count - 1] = picture.place
        return count, keyframes

    def _pictures(self) -> Iterator[Picture | None]:
        with open_container(self.path) as container:
            yield from decode(Packets(self.path, container))

    def _pictures_from(self, start: int) -> Iterator[Picture | None]:
        _, keyframes = self._survey
        number = max((number for number in keyframes if number <= start), default=0)
        pictures = self._pictures_after(keyframes[number]) if number else self._pictures()
        return islice(pictures, start - number, None)

    def _pictures_after(self, key: Place) -> Iterator[Picture | None]:
        # Where a seek overshoots, as it can in joined files, packets are skipped from the start.
        for time in (key.time, None):
            with open_container(self.path) as container:
                packets = Packets(self.path, container)
                if time is not None:
                    packets.seek(time)
                pictures = dropwhile(lambda x: not (x and x.frame.key_frame), decode(packets, key))
                for first in pictures:
                    yield from chain([first], pictures)
                    return
        raise ValueError(f"{self.path}: it has changed since it was opened")


def deep_pictures(path: Path) -> Iterator[np.ndarray]:
    """The pages of an image with 16-bit colour, as RGBA."""
    with open_container(path) as container:
        for frame in container.decode(video=0):
            yield _upright(frame)(frame.to_ndarray(format="rgba64le"))


def converter(first: av.VideoFrame, grey: bool) -> Callable[[av.VideoFrame], np.ndarray]:
    """From frames like this one to upright arrays."""
    reformatter, upright = VideoReformatter(), _upright(first)

    def convert(frame: av.VideoFrame) -> np.ndarray:
        components = frame.format.components
        luma = grey or (len(components) < 3 and not frame.format.has_palette)
        formats = ("gray", "gray16le") if luma else ("rgb24", "rgb48le")
        converted = reformatter.reformat(frame, format=formats[components[0].bits > 8])
        return upright(converted.to_ndarray())

    return convert


def _upright(frame: av.VideoFrame) -> Callable[[np.ndarray], np.ndarray]:
    """What turns and mirrors as the display matrix does: from (x, y) to (ax + cy, bx + dy)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d, *_ = (1, 0, 0, 0, 1) if matrix is None else memoryview(bytes(matrix)).cast("i")
    turned = abs(b) > abs(a)
    down, across = (-1 if x < 0 else 1 for x in ((b, c) if turned else (d, a)))
    return lambda pixels: (pixels.swapaxes(0, 1) if turned else pixels)[::down, ::across]
