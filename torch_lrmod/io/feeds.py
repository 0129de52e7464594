"""Video that can be read only once: a pipe, a camera or a stream's URL."""

import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from .addresses import is_camera, is_url, shown
from .clock import Clock
from .footage import Shot, check_alike, check_size
from .movies import converter
from .packets import LOCAL, frame_rate

_BACKLOG = 32  # frames that may wait for the solver
_SILENCE = 5.0  # seconds without data, after which a connection counts as lost
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 4.0  # seconds before it is tried again
_CAMERAS = {
    "darwin": ("avfoundation", "{}"),
    "win32": ("dshow", "video={}"),
    "linux": ("v4l2", "/dev/video{}"),
}


def is_feed(name: str) -> bool:
    return name == "-" or is_url(name) or is_camera(name) or Path(name).is_fifo()


class Feed:
    """Frames as they come, which a thread of its own decodes.

    A pipe, or a URL of a recording, loses no frame and ends with its data. Anything else is
    ``live``: it reconnects, and its oldest frames are dropped when too many wait.

    Args:
        patience: for how many seconds a live source is tried again.

    Attributes:
        failure: why a live source ended, if it was not stopped.
    """

    def __init__(self, name: str, grey: bool, patience: float) -> None:
        self.name, self.grey, self.patience, self._address = shown(name), grey, patience, name
        self.dropped = self.reconnections = 0
        self.failure: Exception | None = None
        self._waiting: deque[Shot] = deque()
        self._changed, self._stopped, self._ended = threading.Condition(), threading.Event(), False
        self._container = self._open()
        self.rate = frame_rate(self._container.streams.video[0])
        self.live = is_camera(name) or (is_url(name) and not self._container.duration)

    def shots(self) -> Iterator[Shot]:
        # A pipe that nothing writes to cannot be woken, so the thread must not hold up an exit.
        threading.Thread(target=self._read, daemon=True).start()
        try:
            yield from check_alike(self.name, iter(self._take, None))
        finally:
            self.stop()

    def stop(self) -> None:
        """End after the frames that are waiting. A signal's handler may call this."""
        self._stopped.set()

    def _take(self) -> Shot | None:
        with self._changed:
            while not (self._waiting or self._ended or self._stopped.is_set()):
                self._changed.wait(0.1)
            self._changed.notify_all()
            if not self._waiting and self.failure and not self.live:
                raise self.failure
            return self._waiting.popleft() if self._waiting else None

    def _put(self, shot: Shot) -> None:
        with self._changed:
            while len(self._waiting) >= _BACKLOG and not (self.live or self._stopped.is_set()):
                self._changed.wait(0.1)
            if len(self._waiting) >= _BACKLOG and self.live:
                self._waiting.popleft()
                self.dropped += 1
            self._waiting.append(shot)
            self._changed.notify_all()

    def _read(self) -> None:
        clock, heard = Clock(1 / self.rate), time.monotonic()
        try:
            while True:
                with self._container, suppress(*[av.FFmpegError] * self.live):
                    for shot in self._decode(clock):
                        if self._stopped.is_set():
                            return
                        self._put(shot)
                        heard = time.monotonic()
                if not self.live or not self._reconnect(heard):
                    return
                clock.pause(time.monotonic() - heard)
        except av.FFmpegError as error:
            self.failure = ValueError(f"{self.name}: it broke off ({error.strerror})")
        except Exception as error:  # for the thread that takes the frames to raise
            self.failure = error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()

    def _decode(self, clock: Clock) -> Iterator[Shot]:
        convert, stream = None, self._container.streams.video[0]
        for packet in self._container.demux(stream):
            try:
                frames: Any = packet.decode()
            except av.InvalidDataError:  # a stream may be joined between two keyframes
                frames = [None] * (convert is not None)
            for frame in frames:
                if frame is None or frame.is_corrupt:
                    yield Shot(None, clock(None if frame is None else frame.time))
                    continue
                check_size(self.name, frame.width, frame.height)
                convert = convert or converter(frame, self.grey)
                yield Shot(convert(frame), clock(frame.time))

    def _reconnect(self, heard: float) -> bool:
        """Try again, ever less often, until it has been silent for too long."""
        for doubling in chain(range(5), iter(lambda: 5, None)):
            if time.monotonic() - heard > self.patience:
                raise ValueError(f"{self.name}: it sent nothing for {self.patience:g} s")
            if self._stopped.wait(min(_FIRST_WAIT * 2**doubling, _LONGEST_WAIT)):
                break
            with suppress(ValueError):
                self._container = self._open()
                self.reconnections += 1
                return True
        return False

    def _open(self) -> InputContainer:
        name = self._address
        # A long look at the start would leave the frames that late for good.
        options: dict[str, Any] = {"timeout": _SILENCE, "options": {"analyzeduration": "200000"}}
        if is_camera(name):
            options["format"], device = _CAMERAS.get(sys.platform, _CAMERAS["linux"])
            name = device.format(name[7:]) if name.startswith("camera:") else name
        elif not is_url(name):
            name = "pipe:0" if name == "-" else str(Path(name).absolute())
            options = {"options": {"protocol_whitelist": "pipe" if name == "pipe:0" else LOCAL}}
        try:
            container = av.open(name, "r", **options)
        except av.FFmpegError as error:  # whose own text holds the password
            raise ValueError(f"{self.name}: cannot be read as a video ({error.strerror})") from None
        if not container.streams.video or container.streams.video[0].cctx is None:
            container.close()
            raise ValueError(f"{self.name}: it holds no video that FFmpeg can decode")
        return container
