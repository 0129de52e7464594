"""Cutting a long video into overlapping windows."""

from typing import NamedTuple

MARGIN = 8  # frames of context on each side of those that a window reports on


class Window(NamedTuple):
    frames: slice  # of the video: what the solver sees
    reported: slice  # of those frames: what it gives results for


class Schedule(NamedTuple):
    """When to solve which frames. It goes by frame numbers alone, however they arrive.

    Each window ends at the newest frame, and reports on the new frames, short of a margin.
    """

    length: int  # of a window
    delay: int  # the most frames that may arrive after one, before its result

    @property
    def margin(self) -> int:
        return min(MARGIN, self.length // 4, self.delay // 2)

    def due(self, done: int) -> int:
        """How many frames the next window needs in all, once ``done`` are reported."""
        return done + min(self.delay + 1, self.length - min(done, self.margin))

    def window(self, done: int, stop: int, last: bool) -> Window:
        """The window that ends before frame ``stop``. The last leaves no margin."""
        start = max(0, stop - self.length)
        end = stop if last else stop - self.margin
        return Window(slice(start, stop), slice(done - start, end - start))
