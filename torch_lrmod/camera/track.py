"""Where the camera pointed."""

from typing import NamedTuple

import torch
from torch import Tensor

from . import affine


class Track(NamedTuple):
    poses: Tensor  # (B, T, 2, 3): from each frame to the first, both with centred pixels
    shots: Tensor  # (B, T): how many cuts came before each frame
    moving: Tensor  # (B,): if false, every pose is exactly the identity

    @classmethod
    def still(cls, like: Tensor, length: int) -> "Track":
        shots = like.new_zeros(len(like), length, dtype=torch.long)
        return cls(affine.identity(like, len(like), length), shots, shots[:, 0] > 0)

    def relative_to(self, frame: int) -> "Track":
        """The track with poses and shots counted from another frame."""
        poses = affine.compose(affine.invert(self.poses[:, frame, None]), self.poses)
        return Track(poses, self.shots - self.shots[:, frame, None], self.moving)
