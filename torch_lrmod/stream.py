"""Running a solver on frames as they arrive."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from .camera import affine
from .inputs import as_batch, check_length
from .result import Result, State, join
from .solver import Solver, unbatch
from .values import check_count
from .windows import Schedule


class Stream:
    """Frames in, results out, in constant memory.

    The results do not depend on how the frames are cut into calls. At the default delay they are
    those of calling the solver on the whole video, except that the last 8 frames are solved anew if
    a window ends with the video. No gradients are kept.

    Args:
        solver: any solver.
        delay: a frame's result comes at most this many frames later. The default is the solver's
            window less one, which is also the most. A shorter delay solves more windows, with less
            of the future in view; 0 solves one for each frame.

    >>> from torch_lrmod import RobustCUR
    >>> stream = Stream(RobustCUR(), delay=10)
    >>> stream.push(torch.zeros(25, 32, 32)).mask.shape[2], stream.flush().mask.shape[2]
    (18, 7)
    """

    def __init__(self, solver: Solver, delay: int | None = None) -> None:
        delay = solver.window - 1 if delay is None else check_count("delay", delay, least=0)
        self.solver = solver
        self.schedule = Schedule(solver.window, min(delay, solver.window - 1))
        self.reset()

    @property
    def delay(self) -> int:
        return self.schedule.delay

    def reset(self) -> None:
        """Forget everything, unfinished frames too, to start on another video."""
        self._frames: Tensor | None = None  # a ring buffer of one window
        self._valid: Tensor | None = None
        self._received = self._done = 0
        self._origin = 0  # the number of the frame at the buffer's start
        self._state: State | None = None
        self._unbatched = False

    def push(self, frames: Tensor, valid: Tensor | None = None) -> Result:
        """Add frames, shaped as for the solver. Returns those finished since, which may be none."""
        return self._join(list(self.feed(frames, valid)))

    def flush(self) -> Result:
        """End the video: return the unfinished frames, and reset."""
        nothing, results = self._join([]), list(self.drain())
        return self._join(results) if results else nothing

    def feed(self, frames: Tensor, valid: Tensor | None = None) -> Iterator[Result]:
        """:meth:`push`, yielding a few frames at a time to spare memory. Read it to its end."""
        self._unbatched = isinstance(frames, Tensor) and frames.ndim == 3
        frames, valid = as_batch(frames, valid)
        self._prepare(frames, valid)
        start = 0
        while start < frames.shape[2]:
            due = self.schedule.due(self._done)
            piece = slice(start, start + due - self._received)
            self._store(frames[:, :, piece], None if valid is None else valid[:, :, piece])
            start = piece.stop
            if self._received == due:
                yield from self._solve(last=False)

    def run(self, pieces: Iterable[tuple[Tensor, Tensor | None]]) -> Iterator[Result]:
        """A whole video, from runs of frames that each come with their ``valid``, or ``None``."""
        for frames, valid in pieces:
            yield from self.feed(frames, valid)
        yield from self.drain()

    def drain(self) -> Iterator[Result]:
        """:meth:`flush`, yielding a few frames at a time."""
        if self._done < self._received:
            if self._done == 0:
                check_length(self._received)
            yield from self._solve(last=True)
        self.reset()

    def _prepare(self, frames: Tensor, valid: Tensor | None) -> None:
        batch, channels, _, height, width = frames.shape
        if self._frames is None:
            self._frames = frames.new_empty(batch, channels, self.schedule.length, height, width)
        first, given = (
            (*x.shape[:2], *x.shape[3:], x.dtype, x.device) for x in (self._frames, frames)
        )
        if first != given:
            raise ValueError(
                f"frames: expected (B, C, H, W, dtype, device) to stay {first}, got {given}; "
                "call reset() to start on another video"
            )
        if valid is not None and self._valid is None:
            self._valid = torch.ones_like(self._frames[:, :1], dtype=torch.bool)

    def _store(self, frames: Tensor, valid: Tensor | None) -> None:
        """Copy frames in, since callers may reuse their buffer."""
        assert self._frames is not None
        for index in range(frames.shape[2]):
            slot = (self._received - self._origin) % self.schedule.length
            self._frames[:, :, slot] = frames[:, :, index].detach()
            if self._valid is not None:
                self._valid[:, :, slot] = True if valid is None else valid[:, :, index]
            self._received += 1

    @torch.no_grad()
    def _solve(self, last: bool) -> Iterator[Result]:
        assert self._frames is not None
        seen, reported = self.schedule.window(self._done, self._received, last)
        frames = _unroll(self._frames, seen, self._origin)
        valid = None if self._valid is None else _unroll(self._valid, seen, self._origin)
        self._origin = seen.start
        for result in self.solver.run(frames, valid, self._state, reported):
            self._state = result.state
            yield unbatch(result) if self._unbatched else result
        self._done = seen.start + reported.stop

    def _join(self, results: list[Result]) -> Result:
        if results:
            return join(results, sum(result.score.shape[2] for result in results))
        like = torch.empty(1, 1, 0, 0, 0) if self._frames is None else self._frames[:, :, :0]
        none = like.double() if like.dtype == torch.float64 else like.float()
        score, count = none[:, :1], none.new_zeros(len(none), dtype=torch.long)
        motion, history = affine.identity(none, len(none), 0), none.new_zeros(len(none), 0)
        result = Result(
            none, none, None, score, score > 0, motion, (), count, count > 0, history, self._state
        )
        return unbatch(result) if self._unbatched else result


def _unroll(buffer: Tensor, frames: slice, origin: int) -> Tensor:
    """Put a ring buffer's frames in order, in place: a second window might not fit in memory."""
    if shift := frames.start - origin:
        for band in buffer.split(max(1, buffer.shape[3] // 8), 3):
            band.copy_(torch.cat([band[:, :, shift:], band[:, :, :shift]], 2))
    return buffer[:, :, : frames.stop - frames.start]
