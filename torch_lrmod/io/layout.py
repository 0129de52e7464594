"""What the bytes of a container show of damage, where FFmpeg passes over it and flags nothing."""

import math
import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import av
import numpy as np

_MOST_FRAMING = 128  # bytes between two sound packets
_LEAST_BLOCK = 100
_SEGMENT = bytes.fromhex("18538067")  # Matroska's outermost element


class Layout:
    """That of a format of which nothing more is known."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def skips(self, packet: av.Packet[Any]) -> bool:
        """Whether bytes were passed over before this packet. Call it on each, of every stream."""
        return False

    def ends_early(self) -> bool:
        """Whether the file is cut, once all its packets are read."""
        return False

    def ends_unread(self) -> bool:
        """Whether the file has its own ending, and yet much of it lies after the last packet."""
        return False


class Chunks(Layout):
    """Packets lie one after another, with a few bytes between them."""

    end: int | None = None

    def skips(self, packet: av.Packet[Any]) -> bool:
        if packet.pos is None:
            return False
        before = packet.pos if self.end is None else self.end
        size = packet.size + sum(extra.data_size for extra in packet.iter_sidedata())
        self.end = max(before, packet.pos) + size  # laced packets share a position
        return packet.pos - before > _MOST_FRAMING


class Matroska(Chunks):
    def ends_unread(self) -> bool:
        with self.path.open("rb") as file:
            size = file.seek(-16, os.SEEK_END) + 16
            is_written = any(file.read())  # a download that stopped may be padded with zeros
        return is_written and size - (self.end or 0) > _MOST_FRAMING and self._declared() == size

    def ends_early(self) -> bool:
        return self.path.stat().st_size < self._declared()

    def _declared(self) -> int:
        """The file's size by its header, or 0 if it was written live."""
        with self.path.open("rb") as file:
            header, mark, rest = file.read(1024).partition(_SEGMENT)
        width = 9 - rest[0].bit_length() if rest else 0  # of the number that gives its length
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(rest[:width]) & unknown
        return 0 if length == unknown else len(header + mark) + width + length


class Blocks(Layout, ABC):
    """Packets are spread over blocks of one size."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.size = self.position = 0

    @abstractmethod
    def is_sound(self, blocks: np.ndarray) -> bool:
        """Whether the headers of these blocks, one in each row, are in order."""

    def skips(self, packet: av.Packet[Any]) -> bool:
        if packet.pos is None or packet.stream is None or packet.stream.type != "video":
            return False
        before, self.position = self.position or packet.pos, packet.pos
        if (size := math.gcd(self.size, packet.pos - before)) >= _LEAST_BLOCK:
            self.size = size
        if not self.size or packet.pos < before:
            return False
        data = np.fromfile(self.path, np.uint8, packet.pos - before + self.size, offset=before)
        return not self.is_sound(data[: len(data) // self.size * self.size].reshape(-1, self.size))

    def ends_early(self) -> bool:
        return bool(self.size and (self.path.stat().st_size - self.position) % self.size)


class TransportStream(Blocks):
    def is_sound(self, blocks: np.ndarray) -> bool:
        return bool((blocks[:, [0, 4]] == 0x47).all(0).any())  # Blu-ray puts a time first


class Asf(Blocks):
    def is_sound(self, blocks: np.ndarray) -> bool:
        return all(map(_has_sound_payloads, map(bytes, blocks)))


def _has_sound_payloads(block: bytes) -> bool:
    """Follow the headers in an ASF data packet, as every known muxer lays them out."""
    if block[:3] != b"\x82\0\0" or block[4] != 0x5D:
        return False
    flags = block[3]
    at = 11 + sum((0, 1, 2, 4)[flags >> shift & 3] for shift in (1, 3, 5))
    count, at = (block[at] & 0x3F, at + 1) if flags & 1 else (1, at)
    for _ in range(count):
        if at + 7 > len(block) or not block[at] & 0x7F:  # streams are numbered from 1
            return False
        at += 7 + block[at + 6]
        at += 2 + int.from_bytes(block[at : at + 2], "little") if flags & 1 else 0
    return count > 0 and at <= len(block)


def layout_of(path: Path, container_format: str) -> Layout:
    kinds = {"asf": Asf, "flv": Chunks, "matroska,webm": Matroska, "mpegts": TransportStream}
    return kinds.get(container_format, Layout)(path)
