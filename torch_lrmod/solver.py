"""What every solver does the same way: input checks, windows and results."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .camera import affine
from .clip import Clip
from .fusing import Compiler, fusing
from .inputs import FEWEST_FRAMES, as_batch, check_length, pick_frames
from .loop import Convergence, Loop
from .result import Result, State, join, select
from .trees import map_tensors
from .values import check_count, tether
from .windows import Schedule

_MISSING_SCORE = -20.0


class Parts(NamedTuple):
    """A run of frames, split, in the input's units."""

    background: Tensor
    foreground: Tensor
    dynamic: Tensor | None
    score: Tensor

    @classmethod
    def restore(
        cls, clip: Clip, normalised: tuple[Tensor, Tensor, Tensor | None, Tensor], weight: Tensor
    ) -> "Parts":
        """From normalised parts. Where ``weight`` is 0, nothing is known and nothing is found."""
        background, foreground, dynamic, score = normalised
        scale = weight * clip.scale
        dynamic = None if dynamic is None else dynamic * scale
        return cls(clip.restore(background), foreground * scale, dynamic, conceal(score, weight))

    def within(self, frames: slice, reported: slice) -> "Parts":
        """Those of these ``frames`` that are ``reported``."""
        wanted = slice(max(0, reported.start - frames.start), reported.stop - frames.start)
        return map_tensors(lambda x: x[:, :, wanted], self)


def conceal(score: Tensor, weight: Tensor) -> Tensor:
    """A score that finds nothing where ``weight`` is 0."""
    return (score * weight).add_(weight - 1, alpha=-_MISSING_SCORE)


class Solution(NamedTuple):
    """One window, solved. Its frames are split only as ``parts`` is read, a few at a time."""

    parts: Iterator[Parts]
    poses: Tensor | None  # (B, T, 2, 3) for the whole window, about the frames' centres
    factors: tuple[Tensor, ...]
    convergence: Convergence
    state: State | None


class Solver(nn.Module):
    """Split video into background and foreground. Subclasses provide :meth:`solve`.

    Args:
        window: how many frames are solved at once.
        features: three channels are features, not RGB.
    """

    loop: Loop
    compiler: Compiler | None = None

    def __init__(self, window: int, features: bool) -> None:
        super().__init__()
        self.window = check_count("window", window, least=FEWEST_FRAMES)
        self.features = features

    def forward(
        self,
        video: Tensor,
        *,
        valid: Tensor | None = None,
        state: State | None = None,
        frames: slice = slice(None),
    ) -> Result:
        """Split a video of any length.

        Args:
            video: ``(B, C, T, H, W)`` or one grey clip ``(T, H, W)``, of any type and units.
            valid: false where pixels are missing, as non-finite ones always are.
            state: from the result for the frames just before these.
            frames: the run of frames to give results for. The others are only context.
        """
        clips, valid = as_batch(video, valid)
        length = clips.shape[2]
        check_length(length, FEWEST_FRAMES if state is None else 1)
        wanted = pick_frames(frames, length)
        if state is None and length <= self.window:  # then only those are split and scored
            result = join(self.run(clips, valid, None, wanted), wanted.stop - wanted.start)
        else:
            result = select(join(self.run_all(clips, valid, state), length), wanted)
        return unbatch(result) if video.ndim == 3 else result

    def stages(self, video: Tensor, **options: Any) -> list[Result]:
        """Each stage's result, in order: what a call would give if the loop ended there.

        The ``options`` are a call's. The solver is run once for each stage.
        """
        results = []
        for count in range(1, self.loop.iterations + 1):
            with self.cut_to(count):
                results.append(self(video, **options))
        return results

    @contextmanager
    def cut_to(self, stages: int) -> Iterator[None]:
        """Within this block, run only the first stages."""
        before = self.loop.iterations
        if check_count("stages", stages) > before:
            raise ValueError(f"stages: expected at most {before}, got {stages}")
        self.loop.iterations = stages
        try:
            yield
        finally:
            self.loop.iterations = before

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Take the fastest path from now on. Each piece compiles on its first call at a shape.

        The arguments are ``torch.compile``'s.
        """
        self.compiler = Compiler(*args, **kwargs)

    def run_all(self, video: Tensor, valid: Tensor | None, state: State | None) -> Iterator[Result]:
        schedule, length, done = Schedule(self.window, self.window - 1), video.shape[2], 0
        while done < length:
            stop = min(schedule.due(done), length)
            seen, reported = schedule.window(done, stop, last=stop == length)
            present = None if valid is None else valid[:, :, seen]
            for result in self.run(video[:, :, seen], present, state, reported):
                yield result
            done, state = seen.start + reported.stop, result.state

    def run(
        self, video: Tensor, valid: Tensor | None, state: State | None, reported: slice
    ) -> Iterator[Result]:
        """Solve one window, and yield results for its ``reported`` frames, a few at a time.

        ``state`` describes the frame before the first reported one.
        """
        with _full_precision(video), fusing(self.compiler):
            solution = self.on(video.device).solve(video, valid, state, reported)
            motion = _motion(solution, video)
        start, zero = reported.start, tether(self)
        while start < reported.stop:
            with _full_precision(video), fusing(self.compiler):
                parts = next(solution.parts)
            if zero is not None:
                parts = map_tensors(zero.add, parts)
            frames = slice(start, start + parts.score.shape[2])
            yield Result(
                **parts._asdict(),
                mask=parts.score > 0,
                motion=motion[:, frames],
                factors=solution.factors,
                **solution.convergence._asdict(),
                state=solution.state,
            )
            start = frames.stop

    def solve(
        self, video: Tensor, valid: Tensor | None, state: State | None, reported: slice
    ) -> Solution:
        raise NotImplementedError

    def on(self, device: torch.device) -> "Solver":
        """This solver, or a copy of its few fixed numbers on the video's device."""
        values = list(self.parameters())
        if all(value.device == device for value in values):
            return self
        if any(value.requires_grad for value in values):
            raise ValueError(f"video: it is on {device}; move a solver that learns there too")
        return copy.deepcopy(self).to(device)

    def is_rgb(self, video: Tensor) -> bool:
        return video.shape[1] == 3 and not self.features


def _full_precision(video: Tensor) -> AbstractContextManager[Any]:
    """Autocast would round faint targets away. This guard must not span a ``yield``."""
    return nullcontext() if video.is_meta else torch.autocast(video.device.type, enabled=False)


def unbatch(result: Result) -> Result:
    """The result for a video that was given as ``(T, H, W)``."""
    return result._replace(
        background=result.background[0, 0],
        foreground=result.foreground[0, 0],
        dynamic=None if result.dynamic is None else result.dynamic[0, 0],
    )


def _motion(solution: Solution, video: Tensor) -> Tensor:
    """The window's poses, about the frames' corners as pixel coordinates are."""
    like, (batch, _, length, height, width) = solution.convergence.history, video.shape
    if solution.poses is None:
        return affine.identity(like, batch, length)
    centre = affine.translation(affine.pair((width - 1) / 2, (height - 1) / 2, like))
    return affine.conjugate(solution.poses, centre)
