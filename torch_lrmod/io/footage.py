"""What every reader gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

_MOST_PIXELS = 8192 * 4320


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

    def salvage(self, start: int = 0) -> Iterator[np.ndarray | None]:
        """:meth:`decode`, checked: there are frames, and all have one shape and type."""
        first = None
        for number, frame in enumerate(self.decode(start), start):
            if frame is not None:
                kind = f"{frame.dtype} {frame.shape}"
                first = first or kind
                if kind != first:
                    raise ValueError(
                        f"{self.path}: frame {number} is {kind}, but the first is {first}"
                    )
            yield frame
        if first is None:
            raise ValueError(f"{self.path}: it holds no frames that can be decoded")

    def first_frame(self) -> np.ndarray:
        """The first that is sound."""
        return next(frame for frame in self.salvage() if frame is not None)

    def frames(self, start: int = 0) -> Iterator[np.ndarray]:
        """:meth:`salvage`, where damage is an error."""
        for number, frame in enumerate(self.salvage(start), start):
            if frame is None:
                raise ValueError(f"{self.path}: the video is damaged at frame {number}")
            yield frame


def check_size(path: Path, width: int, height: int) -> None:
    if width * height > _MOST_PIXELS:
        raise ValueError(
            f"{path}: its {width}x{height} frames are past the limit of 8K (8192x4320)"
        )
