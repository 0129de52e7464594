"""Frames as the user gave them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .functional.indexing import Index, select


class Frames(NamedTuple):
    video: Tensor  # (B, C, T, H, W), of any type
    valid: Tensor | None  # (B, 1, T, H, W), boolean

    @property
    def length(self) -> int:
        return self.video.shape[2]

    def pick(self, frames: Index) -> Frames:
        """A view of a range, or a copy of the frames with these numbers."""
        valid = None if self.valid is None else select(self.valid, frames)
        return Frames(select(self.video, frames), valid)

    def validity(self) -> Tensor:
        """``valid``, also where nothing is missing."""
        if self.valid is not None:
            return self.valid
        return self.video.new_ones((), dtype=torch.bool).expand_as(self.video[:, :1])


def chain(runs: Sequence[Frames]) -> Frames:
    """A copy of consecutive runs, as one. Callers may then reuse their buffers."""
    video = torch.cat([run.video for run in runs], 2)
    if all(run.valid is None for run in runs):
        return Frames(video, None)
    return Frames(video, torch.cat([run.validity() for run in runs], 2))
