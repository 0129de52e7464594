"""A video's packets, and what its container shows of damage and of being cut short."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from .layout import layout_of

LOCAL = "file,crypto,data"  # the protocols that a file may name: a playlist must reach no network
GAP = 1.5  # a step of so many frame periods leaves room for a frame
_REORDERED = 16  # the most packets by which the order of decoding departs from that of display
_LEAST_PAUSE = 1.0  # seconds. A shorter jump forward at a keyframe is a loss, and no splice
_SEEK_EARLY = 1.0  # seconds: formats without an index land only near the time that is asked


@dataclass(eq=False)
class Place:
    """Where a packet lies."""

    index: int  # in the order of decoding
    position: int | None  # in bytes
    time: float | None  # of display, in seconds
    key: bool
    shown: bool  # false if an edit list leaves it out
    damaged: bool = False
    last: bool = False

    def precedes(self, key: Place) -> bool:
        """Whether it is shown before a keyframe. In an open group, some are decoded after it."""
        return self.index < key.index or (self.time is not None and self.time < (key.time or 0))


@contextmanager
def open_container(path: Path) -> Iterator[InputContainer]:
    try:
        # Sorting has an AVI read by its index. Read in sequence, it numbers what follows a
        # destroyed chunk as if that had never been there.
        options = {"fflags": "+sortdts", "protocol_whitelist": LOCAL}
        with av.open(str(path.resolve()), "r", options=options) as container:
            # FFmpeg would draw a text file as a terminal's screen.
            if not container.streams.video or container.format.name == "tty":
                raise ValueError(f"{path}: it holds no video")
            yield container
    except MemoryError:  # PyAV's is an FFmpegError too
        raise
    except av.FFmpegError as error:
        raise ValueError(f"{path}: cannot be decoded as a video ({error.strerror})") from error


def frame_rate(stream: av.VideoStream) -> float:
    return float(stream.guessed_rate or 30)


class Packets:
    """The packets of a container's first video stream, each with its :class:`Place`.

    Reading them to the end raises if the container shows that the file is cut short.

    Attributes:
        period: of a frame, in seconds.
        indexed: the container lists every packet, so none is passed over, however damaged.
        end: the time at which the video ends, if damage has hidden its last packets.
    """

    def __init__(self, path: Path, container: InputContainer) -> None:
        self.path, self.container, self.stream = path, container, container.streams.video[0]
        self.format, self.period = container.format.name, 1 / frame_rate(self.stream)
        self.indexed = self.format == "avi" or self.format.startswith("mov,")
        self._ends: dict[int, float] = {}  # how far each stream has come, in seconds
        self._times: deque[float] = deque(maxlen=2 * _REORDERED)
        self._layout = layout_of(path, self.format)
        self._from_start, self.end = True, -math.inf

    def seek(self, time: float) -> None:
        """Go to a keyframe before this time, if the format can find one."""
        self._from_start = False
        with suppress(av.FFmpegError):
            stamp = int((time - _SEEK_EARLY) / float(self.stream.time_base))
            self.container.seek(stamp, stream=self.stream)

    def __iter__(self) -> Iterator[tuple[av.Packet[Any], Place]]:
        waiting: deque[tuple[av.Packet[Any], Place]] = deque()  # what follows can incriminate them
        count, skipped, transport = 0, False, self.format == "mpegts"
        for packet in filter(lambda packet: packet.size, self.container.demux()):
            time = self._clock(packet)
            skipped |= self._layout.skips(packet)
            if packet.stream_index != self.stream.index:
                continue
            place = Place(count, packet.pos, time, packet.is_keyframe, not packet.is_discard)
            place.damaged = packet.is_corrupt and not transport
            if waiting and skipped and self._leaves_gap(time):
                waiting[-1][1].damaged = True  # damage rarely starts where a packet ends
            if len(waiting) == 2:
                # A transport stream flags the packet before the one in which it breaks.
                if transport and waiting[0][0].is_corrupt and not self._is_splice(place):
                    waiting[1][1].damaged = True
                yield waiting.popleft()
            waiting.append((packet, place))
            self._times.extend([] if time is None else [time])
            count, skipped = count + 1, False
        if waiting:
            last = waiting[-1][1]
            last.last, last.damaged = True, any(packet.is_corrupt for packet, _ in waiting)
            reached, promised = self._extent(count)
            if reached < promised and self._layout.ends_unread():
                last.last, last.damaged, self.end = False, True, promised
            yield from waiting
            if self._from_start and last.last:
                self._check_whole(reached, promised)

    def _clock(self, packet: av.Packet[Any]) -> float | None:
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is None:
            return None
        unit, stream = float(packet.time_base), packet.stream_index
        end = stamp * unit + ((packet.duration or 0) * unit or self.period)
        self._ends[stream] = max(end, self._ends.get(stream, end))
        return stamp * unit

    def _leaves_gap(self, time: float | None) -> bool:
        """Whether frames are absent just before this time. If none is, the bytes were padding."""
        latest = sorted(self._times if time is None else [*self._times, time])[-_REORDERED // 2 :]
        return any(b - a > GAP * self.period for a, b in pairwise(latest))

    def _is_splice(self, following: Place) -> bool:
        """Whether a break in a transport stream is only where another file was joined on."""
        jump = (following.time or 0) - max(self._times, default=0)
        return following.key and not GAP * self.period < jump < _LEAST_PAUSE

    def _extent(self, count: int) -> tuple[float, float]:
        """The time that was reached, give or take the header's rounding, and that it promises."""
        container, stream = self.container, self.stream
        reached, promised, slack = self._ends.get(stream.index, math.inf), 0.0, 0.9 * self.period
        if self.format == "avi":
            promised = stream.frames * float(stream.time_base) * (count != stream.frames)
        elif self.indexed:
            promised = reached + (len(stream.index_entries) - count) * self.period
        elif self.format == "matroska,webm" and (clock := stream.metadata.get("DURATION")):
            promised = sum(float(x) * 60**k for k, x in enumerate(reversed(clock.split(":"))))
        elif container.duration and container.duration_estimation_method == "stream":
            # That of the longest stream, which muxers round freely.
            promised, slack = container.duration / av.time_base, max(0.5, 2 * self.period)
            reached = max(self._ends.values(), default=math.inf)
        return reached if reached < promised - slack else max(reached, promised), promised

    def _check_whole(self, reached: float, promised: float) -> None:
        """A file that is cut between two frames decodes without complaint."""
        if reached < promised:
            raise ValueError(
                f"{self.path}: the video is cut short, at {reached:.2f} s of {promised:.2f} s"
            )
        # With its duration reached, a file can still lack the frames that are stored last.
        lacks_frames = not promised or (self.format != "asf" and self._leaves_gap(None))
        if lacks_frames and self._layout.ends_early():
            raise ValueError(f"{self.path}: the video is cut short, at {reached:.2f} s")
