"""A solver as a layer of another network."""

from collections.abc import Sequence
from typing import Literal, get_args

import torch
from torch import Tensor, nn

from ..background.clip import NO_DATA
from ..cur.paper import PaperRobustCUR
from ..cur.solver import RobustCUR
from ..functional.filters import blur, erode, mean_pool, smooth_up
from ..inputs import as_batch, pick_frames, signature
from ..result import Result, State, evidence
from ..solver import Solver
from ..trees import map_tensors
from ..values import check_count
from .cues import squash

Part = Literal[
    "scaled_input",
    "scaled_residual",
    "evidence",
    "input",
    "background",
    "foreground",
    "dynamic",
    "score",
]

_ONE_CHANNEL = ("score", "evidence")
_SCALED: tuple[Part, ...] = ("scaled_input", "scaled_residual", "evidence")
_IN_UNITS: tuple[Part, ...] = ("input", "foreground", "evidence")


class LowRankLayer(nn.Module):
    """Map clips ``(B, C, T, H, W)`` to the chosen parts of their decomposition, as channels.

    It learns if its solver does: a classic or pretrained one is frozen until ``requires_grad_()``.
    Missing pixels come out filled in with the background.

    Args:
        solver: any solver or network. Give it ``features=True`` if three channels are not RGB.
        in_channels: ``C``.
        parts: by default three that are of about unit size, whatever the input's units:
            ``"scaled_input"``, standardised by its background; ``"scaled_residual"``, what that
            leaves, over the local noise; and ``"evidence"``, which is ``score/(4 + |score|)``.
            ``"input"``, ``"background"``, ``"foreground"`` and ``"dynamic"`` are in the input's
            units, and ``"score"`` is the logit. All but the score and the evidence have ``C``
            channels.
        frames: those to return. A slice keeps the time axis, and leaves the other frames as
            context. A number drops it: −1 is the last frame, whose result is causal.
        carry: each call brings the next frames of the same videos, until :meth:`reset`. The
            solver's state is passed from one to the next, and gets no gradient.
        residual: return the input plus a learned mix of the parts, which starts at zero. The
            default parts are then the input, the foreground and the evidence.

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
        parts: Sequence[Part] | None = None,
        *,
        frames: int | slice = slice(None),
        carry: bool = False,
        residual: bool = False,
    ) -> None:
        super().__init__()
        parts = (_IN_UNITS if residual else _SCALED) if parts is None else parts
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
        self.state: State | None = None

    def reset(self) -> None:
        """Forget the frames so far, to start on other videos."""
        self.state = None

    def forward(self, clips: Tensor) -> Tensor:
        clips = as_batch(clips, None).video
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
        if not self.carry:
            return self.solver(clips, frames=frames)
        state = self.state
        if state is not None and state.signature != signature(self.solver, clips):
            raise ValueError(
                f"clips: expected (solver, (B, C, H, W), precision) to stay {state.signature}, "
                f"got {signature(self.solver, clips)}; call reset() to start on other videos"
            )
        if state is not None and torch.is_grad_enabled() and not torch.compiler.is_compiling():
            state = map_tensors(lambda x: x.clone() if x.is_inference() else x, state)
        result = self.solver(clips, state=state, frames=frames)
        self.state = map_tensors(Tensor.detach, result.state)
        return result

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, parts={self.parts}, frames={self.frames}"


def _part(name: str, given: Tensor, result: Result) -> Tensor:
    if name == "evidence":
        return evidence(result.score)
    if not name.startswith("scaled_"):
        return given if name == "input" else getattr(result, name)
    # Each frame is scaled on its own, so the last one's parts owe nothing to a clip's length.
    level = result.background.mean((3, 4), keepdim=True)
    spread = sum((x - level).abs().mean((3, 4), keepdim=True) for x in (result.background, given))
    spread = spread + 1e-6 * level.abs() + 1e-30
    if name == "scaled_input":
        return squash((given - level) * (1.6 / spread))
    residual = (given - result.background) / spread
    size = mean_pool(residual.abs(), 4)
    noise = smooth_up(blur(blur(erode(size)), 2), 4, residual) + size.mean((3, 4), keepdim=True)
    return squash(residual / (2 * noise + 1e-3))
