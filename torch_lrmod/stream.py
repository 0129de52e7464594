"""Running a solver on frames as they arrive."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from .frames import Frames
from .inputs import Array, as_batch, check_length
from .motion import affine
from .result import Result, State, join, unbatch
from .solver import Solver
from .values import check_count


class Stream:
    """Frames in, results out, in constant memory.

    The results do not depend on how the frames are cut into calls. At the default delay they are
    those of calling the solver on the whole video, but for the last few frames if the video ends
    just as results fall due. No gradients are kept.

    Args:
        solver: any solver.
        delay: a frame's result comes at most this many frames later. The default is the solver's
            window less one, which is also the most. With less, less of the future is in view.
        parts: if false, ``background`` and ``foreground`` have no channels and ``dynamic`` is
            ``None``. On large frames they are a third of the ring's work.

    >>> from torch_lrmod import RobustCUR
    >>> stream = Stream(RobustCUR(), delay=10)
    >>> stream.push(torch.zeros(25, 32, 32)).mask.shape[2], stream.flush().mask.shape[2]
    (18, 7)
    """

    def __init__(self, solver: Solver, delay: int | None = None, *, parts: bool = True) -> None:
        delay = solver.window - 1 if delay is None else check_count("delay", delay, least=0)
        self.solver, self.delay, self.parts = solver, min(delay, solver.window - 1), parts
        self.reset()

    def reset(self) -> None:
        """Forget everything, unfinished frames too, to start on another video."""
        self._video: Tensor | None = None  # room for the frames that may wait
        self._valid: Tensor | None = None
        self._placed = self.solver  # on the frames' device
        self._waiting = 0
        self._state: State | None = None
        self._unbatched = False

    def push(self, frames: Array, valid: Array | None = None) -> Result:
        """Add frames, shaped as for the solver. Returns those finished since, which may be none."""
        return self._join(list(self.feed(frames, valid)))

    def flush(self) -> Result:
        """End the video: return the unfinished frames, and reset."""
        nothing, results = self._join([]), list(self.drain())
        return self._join(results) if results else nothing

    def feed(self, frames: Array, valid: Array | None = None) -> Iterator[Result]:
        """:meth:`push`, yielding a few frames at a time to spare memory. Read it to its end."""
        given, start = as_batch(frames, valid), 0
        self._unbatched = frames.ndim == 3
        self._prepare(given.video)
        while start < given.length:
            piece = given.pick(slice(start, start + self.delay + 1 - self._waiting))
            self._store(piece)
            start += piece.length
            if self._waiting > self.delay:
                yield from self._solve(final=False)

    def run(self, pieces: Iterable[tuple[Array, Array | None]]) -> Iterator[Result]:
        """A whole video, from runs of frames that each come with their ``valid``, or ``None``."""
        for frames, valid in pieces:
            yield from self.feed(frames, valid)
        yield from self.drain()

    def drain(self) -> Iterator[Result]:
        """:meth:`flush`, yielding a few frames at a time."""
        if self._waiting:
            if self._state is None:
                check_length(self._waiting)
            yield from self._solve(final=True)
        self.reset()

    def _prepare(self, video: Tensor) -> None:
        if self._video is None:
            self._placed = self.solver.on(video.device)
            self._video = video.new_empty(*video.shape[:2], self.delay + 1, *video.shape[3:])
        first, given = (
            (*x.shape[:2], *x.shape[3:], x.dtype, x.device) for x in (self._video, video)
        )
        if first != given:
            raise ValueError(
                f"frames: expected (B, C, H, W, dtype, device) to stay {first}, got {given}; "
                "call reset() to start on another video"
            )

    def _store(self, frames: Frames) -> None:
        """Copy frames in, since callers may reuse their buffer."""
        assert self._video is not None
        slots = slice(self._waiting, self._waiting + frames.length)
        self._video[:, :, slots] = frames.video.detach()
        if frames.valid is not None and self._valid is None:
            self._valid = torch.ones_like(self._video[:, :1], dtype=torch.bool)
        if self._valid is not None:
            self._valid[:, :, slots] = frames.validity()
        self._waiting = slots.stop

    @torch.no_grad()
    def _solve(self, final: bool) -> Iterator[Result]:
        assert self._video is not None
        waiting, done = Frames(self._video, self._valid).pick(slice(0, self._waiting)), 0
        for result in self._placed.run(waiting, self._state, self.delay, final, parts=self.parts):
            self._state, done = result.state, done + result.mask.shape[2]
            yield unbatch(result) if self._unbatched else result
        left, self._waiting, self._valid = waiting.pick(slice(done, None)), 0, None
        if left.length:
            # Frames that are whole take a quicker path, so a mask lasts no longer than it must.
            whole = left.valid is None or (not left.valid.is_meta and bool(left.valid.all()))
            self._store(Frames(left.video.clone(), None if whole else left.valid))

    def _join(self, results: list[Result]) -> Result:
        if results:
            return join(results, sum(result.score.shape[2] for result in results))
        like = torch.empty(1, 1, 0, 0, 0) if self._video is None else self._video[:, :, :0]
        none = like.double() if like.dtype == torch.float64 else like.float()
        score, count = none[:, :1], none.new_zeros(len(none), dtype=torch.long)
        motion, history = affine.identity(none, len(none), 0), none.new_zeros(len(none), 0)
        result = Result(
            none, none, None, score, score > 0, motion, (), count, count > 0, history, self._state
        )
        return unbatch(result) if self._unbatched else result
