"""What every reader gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

_MOST_PIXELS = 8192 * 4320


class Shot(NamedTuple):
    picture: np.ndarray | None  # None if damage has destroyed it
    time: float | None  # in seconds, from the first that was read


class Footage(ABC):
    """Frames on disk, each ``(H, W)`` or ``(H, W, 3)`` at the file's own precision.

    Attributes:
        files: all that it reads.
        expected: about how many frames there are, if that is known without decoding them.
        rate: in frames per second.
    """

    def __init__(
        self, path: Path, files: Sequence[Path], expected: int | None, rate: float = 30.0
    ) -> None:
        self.path, self.files, self.expected, self.rate = path, files, expected, rate

    @abstractmethod
    def count(self) -> int:
        """Exactly how many frames there are. A video file is decoded once to find out."""

    @abstractmethod
    def decode(self, start: int) -> Iterator[np.ndarray | None]:
        """The frames from this one on, with ``None`` for each that damage has destroyed."""

    def timed(self, start: int) -> Iterator[Shot]:
        """:meth:`decode`, with the times that the footage gives."""
        return (Shot(frame, None) for frame in self.decode(start))

    def shots(self, start: int = 0) -> Iterator[Shot]:
        return check_alike(self.path, self.timed(start), start)

    def frames(self, start: int = 0) -> Iterator[np.ndarray]:
        """The pictures of :meth:`shots`, where damage is an error."""
        for number, (frame, _) in enumerate(self.shots(start), start):
            if frame is None:
                raise ValueError(f"{self.path}: the video is damaged at frame {number}")
            yield frame


def check_alike(name: Path | str, shots: Iterator[Shot], start: int = 0) -> Iterator[Shot]:
    """There are pictures, and all have one shape and type."""
    first = None
    for number, shot in enumerate(shots, start):
        if shot.picture is not None:
            kind = f"{shot.picture.dtype} {shot.picture.shape}"
            first = first or kind
            if kind != first:
                raise ValueError(f"{name}: frame {number} is {kind}, but the first is {first}")
        yield shot
    if first is None:
        raise ValueError(f"{name}: it holds no frames that can be decoded")


def check_size(path: Path | str, width: int, height: int) -> None:
    if width * height > _MOST_PIXELS:
        raise ValueError(
            f"{path}: its {width}x{height} frames are past the limit of 8K (8192x4320)"
        )
