"""Decoding past damage, so that every frame keeps the number that it had in the sound file."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any, NamedTuple

import av
from av.video.frame import PictureType

from .packets import GAP, Packets, Place

_MOST_B_FRAMES = 8  # held back in a row. Low-delay video may have no other kind
_MOST_IN_DECODER = 256  # packets
_LONGEST_OUTAGE = 60.0  # seconds. In a broadcast format, a longer jump is another clock


class Picture(NamedTuple):
    frame: av.VideoFrame
    place: Place

    @property
    def is_corrupt(self) -> bool:
        return self.frame.is_corrupt or bool(self.frame.decode_error_flags)


def decode(packets: Packets, start: Place | None = None) -> Iterator[Picture | None]:
    """Frames in the order of display, with ``None`` for each that is lost.

    Frames are predicted from one another, so damage costs all of them up to the next keyframe.

    Args:
        start: the packet to begin with, if not the first. If it lies behind, nothing is decoded.
    """
    decoder, numbering = packets.stream.cctx, _Numbering(packets)
    if decoder.name == "h264":
        decoder.thread_count = 1  # with threads on its slices, it does not look for missing ones
    if decoder.name == "hevc":  # it would drop in silence a frame whose reference is missing
        decoder.flags |= av.codec.context.Flags.output_corrupt
    held: list[Picture] = []
    places: dict[int | None, Place] = {}

    def through(packet: av.Packet[Any] | None) -> Iterator[Picture | None]:
        try:
            frames = decoder.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            frames = []
            numbering.note_damage(place)
        for frame in frames:
            held.append(picture := Picture(frame, places.get(frame.pts, place)))
            if picture.is_corrupt:
                numbering.note_damage(picture.place)
            # A B-frame is only as sound as the frame that is shown after it.
            if frame.pict_type != PictureType.B or len(held) > _MOST_B_FRAMES:
                yield from numbering.admit(held)
                held.clear()

    for packet, place in packets:
        if start is None or (start.position, start.time) == (place.position, place.time):
            # The decoder copies the stamp to the frame. Real ones may be absent, or repeat.
            start, packet.pts, places[place.index] = None, place.index, place
            places.pop(place.index - _MOST_IN_DECODER, None)
            if place.key and numbering.damaged:  # an open group would not reset the decoder
                yield from through(None)
                decoder.flush_buffers()
            numbering.expect(place)
            yield from through(packet)
        elif (place.position or 0) > (start.position or 0):
            break
    if start is None:
        yield from through(None)
        yield from numbering.admit(held)
        yield from numbering.finish()


class _Numbering:
    """Tell sound frames from those that damage has spoiled, and count the frames that are lost."""

    def __init__(self, packets: Packets) -> None:
        self.packets = packets
        self.pending: set[Place] = set()  # sent to the decoder, and not yet given out as sound
        self.spoiled: set[Place] = set()  # those that have come out of it since the damage
        self.damaged: list[Place] = []  # since the last sound keyframe
        self.previous: Place | None = None  # the last sound frame's
        self.first_key: Place | None = None

    def expect(self, place: Place) -> None:
        if place.key:
            self.first_key = self.first_key or place
        if place.shown:
            self.pending.add(place)
        if place.damaged:
            self.note_damage(place)

    def note_damage(self, place: Place) -> None:
        if place.last and (place.damaged or not self.damaged):  # else it only follows the damage
            raise ValueError(f"{self.packets.path}: the video is cut short, within its last frame")
        # A recording may begin between two keyframes, with frames that nothing can decode.
        if self.first_key and (self.previous or not place.precedes(self.first_key)):
            self.damaged.append(place)

    def admit(self, pictures: list[Picture]) -> Iterator[Picture | None]:
        for picture in pictures:
            place = picture.place
            if self.damaged and place.key and all(place.index > x.index for x in self.damaged):
                yield from repeat(None, self._count_lost(place))
                self.damaged, self.spoiled = [], set()
            if self.damaged and not self._precedes_damage(place):
                self.spoiled.add(place)
            elif not picture.is_corrupt:
                self.pending -= self._pending_before(place) | {place} if place.key else {place}
                self.previous = place
                yield picture

    def finish(self) -> Iterator[None]:
        return repeat(None, self._count_lost(None) if self.damaged else 0)

    def _precedes_damage(self, place: Place) -> bool:
        """Whether a frame was only held up in the decoder, and is next in line."""
        before = None if self.previous is None else self.previous.time
        if self.spoiled or before is None or place.time is None:
            return False
        step = place.time - before
        return 0 < step < GAP * self.packets.period and place.index < self.damaged[0].index

    def _pending_before(self, key: Place) -> set[Place]:
        return self.spoiled | {place for place in self.pending if place.precedes(key)}

    def _count_lost(self, key: Place | None) -> int:
        """Between the last sound frame and this keyframe, or the end."""
        lost = self.pending if key is None else self._pending_before(key)
        self.pending = self.pending - lost
        if self.packets.indexed:
            return len(lost)
        times = sorted(x.time for x in lost if x.time is not None)
        if not times or (key is not None and key.time is None):
            raise ValueError(
                f"{self.packets.path}: the video is damaged, and has no timestamps by which to "
                "number the frames that follow"
            )
        period, before = self.packets.period, None if self.previous is None else self.previous.time
        start = times[0] - period if before is None else before
        end = max(times[-1] + period, self.packets.end)
        stop = end if key is None or key.time is None else key.time
        restarts = av.format.Flags.ts_discont.value & self.packets.container.format.flags
        if stop <= start or (restarts and stop - start > _LONGEST_OUTAGE + len(lost) * period):
            return len(lost)
        # Step by step, so that an error in the period does not add up.
        count = 0
        for time in (*(x for x in times if start < x < stop), stop):
            if steps := round((time - start) / period - 0.1):  # a second field is no step
                count, start = count + steps, time
        return max(1, count - 1)
