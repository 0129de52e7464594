"""The learned convolutional prox."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_LOGITS_PER_UNIT = 4.0  # outputs of about unit size can then overrule a confident score


class Prox(nn.Module):
    """Revise a solver's score by a small U-Net: ``score ← score + evidence + gain·score``.

    The gain lies between −1 and 1. The last layer starts at zero, where this changes nothing. The
    network sees one frame at a time; what it knows of the others is in its cues.

    Args:
        cues: how many it is given.
        widths: the channels at each resolution, which halves from one to the next.
        factor: the score's resolution over that of the first width.
        firm: what a score has above this is kept, whatever the gain.
        stride: the cues' resolution over that of the first width.
        limit: the most by which the score can change, either way.
    """

    def __init__(
        self,
        cues: int,
        widths: Sequence[int],
        factor: int,
        firm: float = math.inf,
        stride: int = 1,
        limit: float | None = None,
    ) -> None:
        super().__init__()
        self.cues, self.factor, self.stride = cues, factor, stride
        self.firm, self.limit = firm, limit
        self.enter = _convolution(cues, widths[0], stride)
        self.descend = nn.ModuleList(
            nn.Sequential(_convolution(fine, coarse, stride=2), _convolution(coarse, coarse))
            for fine, coarse in pairwise(widths)
        )
        self.lift = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.merge = nn.ModuleList(_convolution(width, width) for width in widths[:-1])
        self.leave = nn.Conv2d(widths[0], 2 * factor**2, 1)
        for value in self.leave.parameters():
            nn.init.zeros_(value)

    def forward(self, cues: Tensor, score: Tensor, margin: int = 0) -> Tensor:
        """Cues are ``(B, cues, T, H, W)``, and the score ``(B, 1, T, kH, kW)``: k is factor/stride.

        A ``margin`` of cues, in whole cells of the coarsest level, is only context: it is left off
        the result, and off most of the way up.
        """
        x = cues.transpose(1, 2).flatten(0, 1)
        levels = [self.enter(x.to(self.leave.weight.dtype, memory_format=torch.channels_last))]
        for descend in self.descend:
            levels.append(descend(levels[-1]))
        spare = max(0, margin - 2 ** len(self.descend))
        levels = [trim(level, spare >> depth) for depth, level in enumerate(levels)]
        x = levels.pop()
        for lift, merge in zip(self.lift[::-1], self.merge[::-1], strict=True):
            skip = levels.pop()
            x = merge(skip + _crop(F.interpolate(lift(x), scale_factor=2), skip))
        x, score = trim(x, margin - spare), trim(score, self.factor * margin)
        x = _crop(F.pixel_shuffle(self.leave(x).contiguous(), self.factor), score).to(score.dtype)
        gain, evidence = (half.reshape(score.shape) for half in x.unbind(1))
        change = (_LOGITS_PER_UNIT * evidence).addcmul(
            (gain / 2).tanh(), score.clamp(max=self.firm)
        )
        if self.limit is None:
            return score + change
        return score.add((change / self.limit).tanh(), alpha=self.limit)


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1)
    nn.init.kaiming_normal_(convolution.weight, a=0.5)
    return nn.Sequential(convolution, nn.ReLU(inplace=True))


def trim(x: Tensor, margin: int) -> Tensor:
    return x[..., margin:-margin, margin:-margin] if margin else x


def _crop(x: Tensor, like: Tensor) -> Tensor:
    return x[..., : like.shape[-2], : like.shape[-1]]
