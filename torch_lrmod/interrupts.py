"""Ctrl-C and SIGTERM, for the commands. The library itself sets no handler."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType

Handler = Callable[[int, FrameType | None], None]


class Terminated(KeyboardInterrupt):
    """SIGTERM, as an exception."""


def interrupt(number: int, frame: FrameType | None = None) -> None:
    raise Terminated if number == signal.SIGTERM else KeyboardInterrupt


def terminating_as_ctrl_c() -> AbstractContextManager[None]:
    return handling(interrupt, signal.SIGTERM)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Let a short block finish first."""
    received: list[int] = []
    with handling(lambda number, _: received.append(number), signal.SIGINT, signal.SIGTERM):
        yield
    if received:
        interrupt(received[0])


@contextmanager
def handling(handler: Handler, *numbers: int) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        numbers = ()
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
