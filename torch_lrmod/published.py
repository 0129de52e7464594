"""What both published models share: each solves a whole window, and remembers only its frames."""

from torch import Tensor

from .background.clip import Clip
from .frames import Frames, chain
from .result import Parts, conceal
from .schedule import Step


def last_window(
    frames: Frames, step: Step, past: Frames | None, window: int
) -> tuple[Frames, slice]:
    """A copy of the window that ends with a step's frames, and which of it are reported."""
    room = window - step.length
    before = [] if past is None else [past.pick(slice(max(0, past.length - room), None))]
    whole = chain([*before, frames])
    start = whole.length - step.length
    return whole, slice(start + step.reported.start, start + step.reported.stop)


def restore(clip: Clip, normalised: Parts, weight: Tensor) -> Parts:
    """In the input's units. Where ``weight`` is 0, nothing is known and nothing is found."""
    background, foreground, dynamic, score = normalised
    scale = weight * clip.scale
    dynamic = None if dynamic is None else dynamic * scale
    return Parts(clip.restore(background), foreground * scale, dynamic, conceal(score, weight))
