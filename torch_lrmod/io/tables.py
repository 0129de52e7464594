"""Detections and tracks as text."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..boxes import Found
from ..files import append_whole, write_whole
from ..tracking import PATIENCE
from .batch import Batch, Writer


@contextmanager
def write_detections(path: Path) -> Iterator[Writer]:
    def rows(batch: Batch) -> Iterator[str]:
        for number, time, found in batch.detections():
            names = "centroids", "boxes", "areas", "logits", "tracks"
            for (x, y), box, area, score, track in _columns(found, *names):
                corners = ",".join(f"{side:.0f}" for side in box)
                place = f"{x:.2f},{y:.2f},{corners}"
                yield f"{number},{place},{area},{score:.4g},{_seconds(time)},{track}"

    write_whole(path, "frame,x,y,x0,y0,x1,y1,area,score,time,track\r\n")
    yield lambda batch: _append(path, rows(batch))


@dataclass
class _Event:
    first: int
    start: float | None
    last: int = 0
    end: float | None = None
    frames: int = 0
    score: float = -float("inf")

    def row(self, track: int) -> str:
        span = f"{self.first},{self.last},{_seconds(self.start)},{_seconds(self.end)}"
        return f"{track},{span},{self.frames},{self.score:.4g}"


@contextmanager
def write_events(path: Path) -> Iterator[Writer]:
    """A row for each track, once it can no longer go on."""

    def write(batch: Batch) -> None:
        for number, time, found in batch.detections():
            for track, score in _columns(found, "tracks", "logits"):
                event = events.setdefault(track, _Event(number, time))
                event.last, event.end, event.frames = number, time, event.frames + 1
                event.score = max(event.score, score)
            close([track for track, event in events.items() if number - event.last > PATIENCE])

    def close(ended: list[int]) -> None:
        _append(path, [events.pop(track).row(track) for track in ended])

    events: dict[int, _Event] = {}
    write_whole(path, "track,first_frame,last_frame,start,end,frames,score\r\n")
    try:
        yield write
    except BaseException:
        with suppress(OSError):  # the first fault is the one to report
            close(list(events))
        raise
    close(list(events))


def save_mot(frames: Iterable[Found], path: str | os.PathLike[str]) -> None:
    """Write one clip's :func:`tracks` in MOTChallenge's format, which counts from 1."""
    write_whole(Path(path), "".join(f"{row}\r\n" for row in _mot_rows(enumerate(frames))))


@contextmanager
def write_mot(path: Path) -> Iterator[Writer]:
    write_whole(path, "")
    yield lambda batch: _append(path, _mot_rows(enumerate(batch.found, batch.first)))


def _mot_rows(frames: Iterable[tuple[int, Found]]) -> Iterator[str]:
    for number, found in frames:
        for track, (x0, y0, x1, y1), score in _columns(found, "tracks", "boxes", "scores"):
            box = f"{x0 + 1:.0f},{y0 + 1:.0f},{x1 - x0:.0f},{y1 - y0:.0f}"
            yield f"{number + 1},{track},{box},{score:.5f},-1,-1,-1"


def _columns(found: Found, *names: str) -> Iterator[tuple[Any, ...]]:
    return zip(*(found[name].tolist() for name in names), strict=True)


def _seconds(time: float | None) -> str:
    return "" if time is None else f"{time:.4f}"


def _append(path: Path, rows: Iterable[str]) -> None:
    if text := "".join(f"{row}\r\n" for row in rows):
        append_whole(path, text.encode())
