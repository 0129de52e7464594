"""An input's frames, on their way to the solver."""

from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..io.feeds import Feed, is_feed
from ..io.footage import Footage, Shot
from ..io.read import as_clip, open_footage

Run = tuple[Tensor, Tensor | None]  # frames and, if some are missing, which are valid

_FRAMES_PER_READ = 4
_SPANS_SHOWN = 8


class Reading:
    """One pass over an input.

    Attributes:
        shots: of the frames that the solver has been given, for the writers to take.
        missing: the first and the last of each span of frames that damage has destroyed.
        blank: a frame of zeros, once one has been read.
    """

    def __init__(self, name: str, options: Namespace) -> None:
        grey = options.command == "detect"  # it scores luma, so colour would only triple the work
        self.feed = Feed(name, grey, options.reconnect) if is_feed(name) else None
        self.source: Feed | Footage = self.feed or open_footage(name, grey=grey)
        self.options, self.blank = options, np.zeros(0)
        self.shots: deque[Shot] = deque()
        self.missing: list[list[int]] = []

    @property
    def live(self) -> bool:
        return self.feed is not None and self.feed.live

    @property
    def files(self) -> list[Path]:
        return list(self.source.files) if isinstance(self.source, Footage) else []

    @property
    def expected(self) -> int | None:
        return self.source.expected if isinstance(self.source, Footage) else None

    def runs(self, pool: ThreadPoolExecutor) -> Iterator[Run]:
        """A file is decoded by the pool while the solver works. A feed's frames go singly."""
        frames = self._frames()
        if self.feed is not None:
            yield from (_as_run([frame]) for frame in frames)
            return

        def read() -> Run | None:
            return _as_run(some) if (some := list(islice(frames, _FRAMES_PER_READ))) else None

        def take() -> Run | None:
            ahead.append(pool.submit(read))
            return ahead.popleft().result()

        ahead = deque(pool.submit(read) for _ in range(3))
        yield from iter(take, None)

    def _frames(self) -> Iterator[tuple[np.ndarray, bool]]:
        """Each frame and whether it is sound. One that damage has destroyed is all zeros."""
        fps, waiting = self.options.fps, []
        for number, (picture, time) in enumerate(self.source.shots()):
            if picture is None:
                continues = self.missing and self.missing[-1][1] == number - 1
                self.missing.append([self.missing.pop()[0] if continues else number, number])
            elif not self.blank.size:
                self.blank = np.zeros_like(picture)
            waiting.append(Shot(picture, number / fps if fps else time))
            while waiting and self.blank.size:  # the size is known only from the first sound one
                picture, time = waiting.pop(0)
                frame = self.blank if picture is None else picture
                self.shots.append(Shot(frame if self.options.save_overlay else None, time))
                yield frame, picture is not None

    def record(self) -> dict[str, int]:
        """What befell a live source."""
        if self.feed is None or not self.live:
            return {}
        return {"dropped_frames": self.feed.dropped, "reconnections": self.feed.reconnections}

    def describe(self) -> str:
        """The end of a sentence about the run."""
        said = "".join(
            f"; {key.replace('_', ' ')}: {count}" for key, count in self.record().items()
        )
        if not self.missing:
            return said
        count = sum(last + 1 - first for first, last in self.missing)
        spans = [f"{first}-{last}" if last > first else f"{first}" for first, last in self.missing]
        shown = ", ".join(spans[:_SPANS_SHOWN]) + " and more" * (len(spans) > _SPANS_SHOWN)
        return (
            f"{said}; the video is damaged, and {count} treated as missing: {shown} (see run.json)"
        )


def _as_run(frames: list[tuple[np.ndarray, bool]]) -> Run:
    pictures, valid = zip(*frames, strict=True)
    return as_clip(list(pictures)), None if all(valid) else torch.tensor(valid).view(-1, 1, 1)
