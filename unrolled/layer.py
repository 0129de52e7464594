"""A solver as a layer of another network."""

from collections.abc import Sequence
from typing import Literal, get_args

import torch
from torch import Tensor, nn

from ..clip import NO_DATA
from ..cur.paper import PaperRobustCUR
from ..cur.solver import RobustCUR
from ..inputs import as_batch, pick_frames
from ..result import Result
from ..solver import Solver
from ..values import check_count

Part = Literal["input", "background", "foreground", "dynamic", "score", "evidence"]

_ONE_CHANNEL = ("score", "evidence")


class LowRankLayer(nn.Module):
    """Map clips ``(B, C, T, H, W)`` to the chosen parts of their decomposition, as channels.

    It learns if its solver does: a classic or pretrained one is frozen until ``requires_grad_()``.
    Missing pixels come out filled in with the background.

    Args:
        solver: any solver or network. Give it ``features=True`` if three channels are not RGB.
        in_channels: ``C``.
        parts: ``"input"``, ``"background"``, ``"foreground"`` and ``"dynamic"`` have ``C`` channels
            in the input's units. ``"score"`` is the logit, and ``"evidence"`` is
            ``score/(4 + |score|)``, which lies between −1 and 1.
        frames: those to return. A slice keeps the time axis, and leaves the other frames as
            context. A number drops it: −1 is the last frame, whose result is causal.
        carry: each call brings the next frames of the same videos, until :meth:`reset`. Earlier
            frames are kept as context, up to the solver's ``window``, and get no gradient.
        residual: return the input plus a learned mix of the parts, which starts at zero.

    Attributes:
        out_channels: of what it returns.

    >>> layer = LowRankLayer(RobustCUR(), in_channels=1, frames=-1)
    >>> layer.out_channels, layer(torch.rand(2, 1, 10, 32, 32)).shape
    (3, torch.Size([2, 3, 32, 32]))
    """

    def __init__(
        self,
        solver: Solver,
        in_channels: int,
        parts: Sequence[Part] = ("input", "foreground", "evidence"),
        *,
        frames: int | slice = slice(None),
        carry: bool = False,
        residual: bool = False,
    ) -> None:
        super().__init__()
        self.parts = (parts,) if isinstance(parts, str) else tuple(parts)
        if not self.parts or not set(self.parts) <= set(get_args(Part)):
            raise ValueError(f"parts: expected some of {', '.join(get_args(Part))}, got {parts!r}")
        if "dynamic" in self.parts and isinstance(solver, RobustCUR | PaperRobustCUR):
            raise ValueError("parts: robust CUR has no dynamic background")
        if isinstance(frames, slice) and frames.step not in (None, 1):
            raise ValueError(f"frames: expected a number or a slice without a step, got {frames}")
        self.solver, self.frames, self.carry = solver, frames, carry
        self.in_channels = check_count("in_channels", in_channels)
        channels = sum(1 if part in _ONE_CHANNEL else in_channels for part in self.parts)
        self.out_channels = in_channels if residual else channels
        self.mix = nn.Parameter(torch.zeros(in_channels, channels)) if residual else None
        self.past: Tensor | None = None

    def reset(self) -> None:
        """Forget the frames so far, to start on other videos."""
        self.past = None

    def forward(self, clips: Tensor) -> Tensor:
        clips, _ = as_batch(clips, None)
        if clips.shape[1] != self.in_channels:
            raise ValueError(f"clips: expected {self.in_channels} channels, got {clips.shape[1]}")
        frames = self._wanted(clips.shape[2])
        result = self._solve(clips, frames)
        given = clips[:, :, frames].to(result.background.dtype)
        given = torch.where(given.abs() < NO_DATA, given, result.background)
        out = torch.cat([_part(name, given, result) for name in self.parts], 1)
        if self.mix is not None:
            with torch.autocast(out.device.type, enabled=False):
                out = given + torch.einsum("oc,bcthw->bothw", self.mix.to(out.dtype), out)
        out = out.to(clips.dtype) if clips.is_floating_point() else out
        return out if isinstance(self.frames, slice) else out[:, :, 0]

    def _wanted(self, length: int) -> slice:
        frames = self.frames
        span = frames if isinstance(frames, slice) else slice(frames, frames + 1 or None)
        return pick_frames(span, length)

    def _solve(self, clips: Tensor, frames: slice) -> Result:
        if self.carry:
            clips, own = self._with_past(clips), clips.shape[2]
            frames = slice(*(edge + clips.shape[2] - own for edge in (frames.start, frames.stop)))
        return self.solver(clips, frames=frames)

    def _with_past(self, clips: Tensor) -> Tensor:
        past, room = clips[:, :, :0] if self.past is None else self.past, self.solver.window
        before, now = ((*x.shape[:2], *x.shape[3:]) for x in (past, clips))
        if before != now:
            raise ValueError(
                f"clips: expected (B, C, H, W) to stay {before}, got {now}; "
                "call reset() to start on other videos"
            )
        past = past[:, :, max(0, past.shape[2] + clips.shape[2] - room) :]
        clips = torch.cat([past.to(clips), clips], 2)
        self.past = clips.detach()
        return clips

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, parts={self.parts}, frames={self.frames}"


def _part(name: str, given: Tensor, result: Result) -> Tensor:
    if name == "evidence":
        return result.score / (4 + result.score.abs())
    return given if name == "input" else getattr(result, name)
