"""What every solver does the same way: input checks, the schedule and results."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from .frames import Frames
from .fusing import Compiler, fusing
from .inputs import (
    FEWEST_FRAMES,
    Array,
    as_batch,
    check_length,
    check_state,
    pick_frames,
    signature,
)
from .iterative import Iterative, full_precision
from .loop import Convergence
from .motion import affine
from .result import Parts, Result, State, join, select_frames, unbatch
from .schedule import Progress, Schedule, Step
from .trees import map_tensors
from .values import check_count, tether


class Solution(NamedTuple):
    """A few frames of a step, split."""

    parts: Parts
    poses: Tensor | None  # (B, T, 2, 3) for the whole step, about the frames' centres
    factors: tuple[Tensor, ...]
    convergence: Convergence
    memory: Any  # what the next step needs


class Solver(Iterative):
    """Split video into background and foreground. Subclasses provide :meth:`solve`.

    Args:
        window: from how many frames a fit takes its samples.
        features: three channels are features, not RGB.

    Attributes:
        reach: how many frames each way have a say in a frame's score.
    """

    compiler: Compiler | None = None

    def __init__(self, window: int, features: bool) -> None:
        super().__init__()
        self.window = check_count("window", window, least=FEWEST_FRAMES)
        self.features = features

    @property
    def reach(self) -> int:
        return 0

    def forward(
        self,
        video: Array,
        *,
        valid: Array | None = None,
        state: State | None = None,
        frames: slice = slice(None),
    ) -> Result:
        """Split a video of any length.

        Args:
            video: ``(B, C, T, H, W)`` or one grey clip ``(T, H, W)``, of any type and units. It
                may be a NumPy array.
            valid: false where pixels are missing, as non-finite ones always are.
            state: from the result for the frames just before these.
            frames: the run of frames to give results for. The others are only context.
        """
        given = as_batch(video, valid)
        check_length(given.length, FEWEST_FRAMES if state is None else 1)
        wanted = pick_frames(frames, given.length)
        results = self.run(given, state, self.window - 1, final=True, skip=wanted.start)
        result = join(results, given.length - wanted.start)
        result = select_frames(result, slice(0, wanted.stop - wanted.start))
        return unbatch(result) if video.ndim == 3 else result

    if TYPE_CHECKING:
        __call__ = forward

    def run(
        self,
        frames: Frames,
        state: State | None,
        delay: int,
        final: bool,
        skip: int = 0,
        parts: bool = True,
    ) -> Iterator[Result]:
        """Yield results, a few frames at a time, for as many frames as the schedule allows.

        ``final`` says that no more will come. The first ``skip`` get no results. ``parts`` is as
        for :class:`Stream`.
        """
        schedule, video = Schedule(self.window, delay, self.reach), frames.video
        solver, kind, zero, done = self.on(video.device), signature(self, video), tether(self), 0
        progress, memory = (Progress(), None) if state is None else check_state(state, kind)
        while step := schedule.step(progress, frames.length - done, final):
            count, progress = step.reported.stop, progress.after(step, self.window)
            start = min(max(0, skip - done), count - 1)  # the memory needs a last frame
            step = step._replace(reported=slice(start, count), parts=parts)
            seen = frames.pick(slice(done, done + step.length))
            solutions = solver.solve(seen, step, memory)
            while start < count:
                with full_precision(video), fusing(self.compiler):
                    split, poses, factors, convergence, memory = next(solutions)
                split = split if parts else Parts.bare(split.score)
                if zero is not None:
                    split = map_tensors(zero.add, split)
                own = slice(start, start + split.score.shape[2])
                if done + start >= skip:
                    yield Result(
                        *split,
                        split.score > 0,
                        _motion(poses, own, split.score),
                        factors,
                        *convergence,
                        State(kind, progress, memory),
                    )
                start = own.stop
            done += count

    def solve(self, frames: Frames, step: Step, memory: Any) -> Iterator[Solution]:
        """Fit, if the step says so, and split its reported frames. ``memory`` starts as None."""
        raise NotImplementedError

    def stages(self, video: Array, **options: Any) -> list[Result]:
        """Each stage's result, in order: what a call would give if the loop ended there.

        The ``options`` are a call's. The solver is run once for each stage.
        """
        results = []
        for count in range(1, self.loop.iterations + 1):
            with self.cut_to(count):
                results.append(self(video, **options))
        return results

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Take the fastest path from now on. Each piece compiles on its first call at a shape.

        The arguments are ``torch.compile``'s.
        """
        self.compiler = Compiler(*args, **kwargs)

    def is_rgb(self, video: Tensor) -> bool:
        return video.shape[1] == 3 and not self.features


def _motion(poses: Tensor | None, frames: slice, like: Tensor) -> Tensor:
    """These frames' poses, about their corners as pixel coordinates are."""
    batch, _, length, height, width = like.shape
    if poses is None:
        return affine.identity(like, batch, length)
    poses, centre = poses[:, frames], affine.pair((width - 1) / 2, (height - 1) / 2, like)[:, None]
    return torch.cat([poses[..., :2], centre + affine.apply(poses, -centre)], -1)
