"""What the prox is shown of moving objects."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...functional.cur import sample_evenly
from ...ring.solver import Evidence
from ..cues import as_colour, assemble, neighbours, squash

OBJECT_CUES = 16
REACH = 6  # frames each way

_GAIN = 8.0  # brings a typical object's departure from the background to about 1


class ObjectCues(NamedTuple):
    """For a run of frames, at the working resolution. Colour is luma and chroma."""

    residual: Tensor
    background: Tensor
    contrast: Tensor
    objects: Tensor
    before: Tensor  # the luma residual one frame earlier
    after: Tensor
    steady: Tensor  # its mean over nearby frames, in which waves cancel and objects do not
    lasting: Tensor  # the objects' mean likewise
    habits: Tensor

    def channels(self) -> Tensor:
        luma = self.residual[:, :1]
        departures = self.residual, luma - self.before, luma - self.after, self.steady
        return assemble(
            [
                squash(_GAIN * torch.cat(departures, 1)),
                squash(3 * (self.background[:, :1] + luma - 0.5)),
                squash(3 * (self.background[:, :1] - 0.5)),
                squash(3 * self.background[:, 1:]),
                self.contrast.log1p() - 1,
                self.objects,
                self.lasting,
                self.habits,
            ]
        )


class ObjectContext(NamedTuple):
    """A step's frames and the last few before them, from which to take cues."""

    residual: Tensor
    objects: Tensor
    habits: Tensor  # (B, 2, 1, H, W): each pixel's flicker, and its share of time as an object
    span: int  # over how many frames those are means

    @classmethod
    def of(
        cls, evidence: Evidence, past: ObjectContext | None, rgb: bool, window: int
    ) -> ObjectContext:
        residual, objects, length = (
            as_colour(evidence.residual, rgb),
            evidence.objects,
            evidence.objects.shape[2],
        )
        samples = sample_evenly(length, 27, objects.device)
        if past is not None:
            residual, objects = (
                torch.cat(x, 2) for x in zip(past[:2], (residual, objects), strict=True)
            )
            samples = samples + past.objects.shape[2]
        luma, beside = residual[:, :1], (samples - 1).abs().clamp(max=objects.shape[2] - 1)
        flicker = (luma[:, :, samples] - luma[:, :, beside]).abs()
        habits = torch.cat([flicker, (4 * objects[:, :, samples]).sigmoid()], 1).mean(2, True)
        span = length if past is None else min(past.span + length, window)
        habits = habits if past is None else past.habits.lerp(habits, length / span)
        return cls(residual, objects, habits, span)

    def before(self, frame: int) -> ObjectContext:
        """What to keep for a step that starts at this frame."""
        residual, objects = (x[:, :, max(0, frame - REACH) : frame].clone() for x in self[:2])
        return self._replace(residual=residual, objects=objects)

    def cues(
        self, frames: slice, background: Tensor, contrast: Tensor, variance: Tensor
    ) -> ObjectCues:
        luma, (flicker, taken) = self.residual[:, :1], self.habits.split(1, 1)
        levels = torch.cat([(variance[:, :1] + 1e-8).sqrt(), flicker], 1)
        return ObjectCues(
            _with_chroma(self.residual[:, :, frames]),
            _with_chroma(background),
            contrast,
            self.objects[:, :, frames],
            neighbours(luma, frames, -1),
            neighbours(luma, frames, 1),
            neighbours(luma, frames, -4, -2, 2, 4),
            neighbours(self.objects, frames, -6, -3, 3, 6),
            torch.cat([(levels / 0.02 + 0.1).log() / 2, 2 * taken], 1),
        )


def _with_chroma(x: Tensor) -> Tensor:
    return x if x.shape[1] == 3 else F.pad(x, (0, 0, 0, 0, 0, 0, 0, 2))
