"""What writers are given."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

from ..boxes import Found
from ..result import Result
from .footage import Shot


class Batch(NamedTuple):
    """A few frames of one video, finished and on the CPU."""

    first: int  # the number of the first
    shots: list[Shot]  # they hold their pictures only if those are to be drawn on
    result: Result
    found: list[Found]  # with their tracks

    def detections(self) -> Iterator[tuple[int, float | None, Found]]:
        """Each frame's number, its time and what was found in it."""
        return zip(count(self.first), (shot.time for shot in self.shots), self.found)


Writer = Callable[[Batch], None]
