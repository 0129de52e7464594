"""Frames from video files, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from .footage import Footage, check_size


def open_movie(path: Path, grey: bool) -> Footage:
    with _video_stream(path) as stream:
        check_size(path, stream.width, stream.height)
        return Footage(_decode(path, grey), stream.frames or None, float(stream.guessed_rate or 30))


def _decode(path: Path, grey: bool) -> Iterator[np.ndarray]:
    with _video_stream(path) as stream:
        assert isinstance(stream.container, av.container.InputContainer)
        packets, first, last = 0, np.inf, -np.inf
        for packet in stream.container.demux(stream):
            stamp = packet.dts if packet.pts is None else packet.pts
            if packet.size and stamp is not None:
                packets += 1
                first, last = min(first, stamp), max(last, stamp + (packet.duration or 0))
            for frame in packet.decode():
                if packet.is_corrupt or frame.is_corrupt:
                    raise ValueError(
                        f"{path}: the video is damaged or cut short near frame {packets}"
                    )
                yield _pixels(frame, grey)
        if packets and stream.time_base:
            _check_whole(path, stream, packets, float((last - min(first, 0)) * stream.time_base))


def _pixels(frame: av.VideoFrame, grey: bool) -> np.ndarray:
    components = frame.format.components
    grey = grey or (len(components) < 3 and not frame.format.has_palette)
    formats = ("gray", "gray16le") if grey else ("rgb24", "rgb48le")
    pixels = frame.to_ndarray(format=formats[components[0].bits > 8])
    return np.rot90(pixels, round(frame.rotation / 90))


def _check_whole(path: Path, stream: av.VideoStream, packets: int, seconds: float) -> None:
    """A file cut between two frames decodes without complaint, so compare with its header."""
    rate = float(stream.average_rate or stream.guessed_rate or 30)
    promised = stream.frames / rate
    if clock := stream.metadata.get("DURATION"):  # where Matroska keeps it
        promised = sum(float(part) * 60**k for k, part in enumerate(reversed(clock.split(":"))))
    if packets != stream.frames and seconds < promised - 0.9 / rate:
        raise ValueError(f"{path}: the video is cut short, at {seconds:.2f} s of {promised:.2f} s")


@contextmanager
def _video_stream(path: Path) -> Iterator[av.VideoStream]:
    try:
        with av.open(str(path.resolve()), metadata_errors="replace") as container:
            # FFmpeg would draw a text file as a terminal's screen.
            if not container.streams.video or container.format.name == "tty":
                raise ValueError(f"{path}: it holds no video")
            yield container.streams.video[0]
    except av.FFmpegError as error:
        raise ValueError(f"{path}: cannot be decoded as a video ({error.strerror})") from error
