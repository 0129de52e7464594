"""The few frames that a fit is made on, and those that it chooses among."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from ..frames import Frames, chain
from ..motion.trajectory import Trajectory

_NEAR = 0.6  # a frame that lies further off a canvas than this share of itself shows little of it


class History(NamedTuple):
    """Its keyframe is the last frame that was reported with the last fit."""

    samples: Frames  # that fit's, in order
    trajectory: Trajectory  # theirs, from the keyframe
    span: int  # how many frames they stand for
    origin: Tensor  # (B, 1, 2, 3): from the keyframe to the video's first frame
    recent: tuple[Frames, ...]  # the keyframe, then every frame reported since

    @property
    def elapsed(self) -> int:
        return sum(run.length for run in self.recent) - 1

    def extended(self, frames: Frames) -> History:
        return self._replace(recent=(*self.recent, chain([frames])))


class Candidates(NamedTuple):
    """The frames of the last window that are still at hand: old samples, then every frame since."""

    frames: Frames
    shares: Tensor  # (T,): for how many frames each stands
    old: int  # how many are old samples
    span: int
    joined: bool  # if false, they are the step's own frames alone

    @classmethod
    def gather(cls, history: History | None, frames: Frames, window: int) -> Self:
        ones = torch.ones(frames.length, device=frames.video.device)
        # Beside most of a window the past adds little, and joining it would copy them all.
        if history is None or 4 * frames.length >= 3 * window:
            return cls(frames, ones, 0, frames.length, False)
        new = [*history.recent[1:], frames]
        length, count = sum(run.length for run in new), history.samples.length
        past = max(0, min(history.span, window - length))
        old = round(count * past / history.span)
        shares = torch.cat([ones.new_full((old,), history.span / count), ones.new_ones(length)])
        kept = history.samples.pick(slice(count - old, count))
        return cls(chain([kept, *new]), shares, old, past + length, True)

    def trajectory(self, history: History | None, tracked: Trajectory) -> Trajectory:
        """Theirs, given that of the frames since the last fit."""
        new = tracked.pick(slice(self.old - self.frames.length, None))
        if history is None or not self.old:
            return new
        return history.trajectory.pick(slice(-self.old, None)).then(new)

    @property
    def sample_count(self) -> int:
        """How many samples to take. Large frames get fewer, to bound memory."""
        height, width = self.frames.video.shape[-2:]
        return 27 if self.span > 9 and height * width <= 1 << 20 else 9

    def choose(self, eligible: Tensor) -> Tensor:
        """Samples ``(B, K)``, evenly over time, among the ``eligible`` ``(B, T)``."""
        return _spread(self.shares * eligible, self.sample_count)

    def choose_for_canvases(self, offsets: Tensor) -> Tensor:
        """Samples ``(B, A, K)``, half by time and half by distance: a fast pan has its share."""
        near = offsets.abs().amax(3) < _NEAR
        near_pair = near & near.roll(1, 2)
        steps = offsets.diff(dim=2, prepend=offsets[:, :, :1]).abs().amax(3) * near_pair
        time = self.shares * near
        density = time / time.sum(2, keepdim=True) + steps / (steps.sum(2, keepdim=True) + 0.05)
        return _spread(density, self.sample_count)


def _spread(density: Tensor, count: int) -> Tensor:
    reached = density.cumsum(-1) / density.sum(-1, keepdim=True)
    # Off centre: a mark at exactly a half would leave the choice of a frame to rounding.
    marks = torch.linspace(1e-4, 1 - 2e-4, count, dtype=reached.dtype, device=reached.device)
    return (reached[..., None, :] < marks[:, None]).sum(-1)
