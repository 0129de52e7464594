"""Where the camera pointed."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..functional.indexing import take
from . import affine


class Trajectory(NamedTuple):
    poses: Tensor  # (B, T, 2, 3): from each frame to a reference frame, both with centred pixels
    shots: Tensor  # (B, T): how many cuts lie between that and each frame; negative before it

    @classmethod
    def still(cls, like: Tensor, length: int) -> Trajectory:
        shots = like.new_zeros(len(like), length, dtype=torch.long)
        return cls(affine.identity(like, len(like), length), shots)

    def pick(self, frames: slice | Tensor) -> Trajectory:
        return Trajectory(
            *(x[:, frames] if isinstance(frames, slice) else take(x, frames) for x in self)
        )

    def then(self, later: Trajectory) -> Trajectory:
        return Trajectory(*(torch.cat(pair, 1) for pair in zip(self, later, strict=True)))

    def relative_to(self, frame: Trajectory) -> Trajectory:
        """With poses and shots counted from another frame."""
        poses = affine.compose(affine.invert(frame.poses), self.poses)
        return Trajectory(poses, self.shots - frame.shots)

    def moved(self) -> Tensor:
        """``(B, T)``: whether each frame lies off the reference by more than rounding."""
        return (self.poses - affine.identity(self.poses)).abs().amax((2, 3)) > 1e-3
