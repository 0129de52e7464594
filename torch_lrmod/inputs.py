"""Checking what users pass to a solver."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .frames import Frames
from .result import State
from .schedule import Progress

Array = Tensor | np.ndarray

FEWEST_FRAMES = 3


def as_tensor(name: str, x: Any) -> Tensor:
    """A tensor as it is, or a NumPy array, which is copied only if torch cannot share it."""
    if isinstance(x, np.ndarray) and x.dtype.kind in "biuf":
        x = np.where(np.ma.getmaskarray(x), np.nan, x) if np.ma.is_masked(x) else np.asarray(x)
        shared = x.dtype.isnative and x.flags.writeable and min(x.strides, default=0) >= 0
        x = torch.from_numpy(x if shared else x.astype(x.dtype.newbyteorder("="), order="C"))
    if not isinstance(x, Tensor) or x.is_complex():
        found = getattr(x, "dtype", type(x).__name__)
        raise TypeError(f"{name}: expected a tensor or a NumPy array of real numbers, got {found}")
    return x


def as_valid(valid: Any) -> Tensor:
    found = getattr(valid, "dtype", type(valid).__name__)
    if str(found) not in ("bool", "torch.bool"):
        raise TypeError(f"valid: expected a boolean tensor or array, got {found}")
    return as_tensor("valid", valid)


def broadcasts(x: Tensor, to: Tensor) -> bool:
    sizes = zip(reversed(x.shape), reversed(to.shape), strict=False)
    return x.ndim <= to.ndim and all(own in (1, full) for own, full in sizes)


def as_batch(video: Array, valid: Array | None) -> Frames:
    """A video as ``(B, C, T, H, W)`` and its mask as ``(B, 1, T, H, W)``, without copies."""
    video = as_tensor("video", video)
    shape = tuple(video.shape)
    if video.ndim in (3, 4) and shape[-1] in (3, 4) and min(shape[-3:-1]) > 4:
        raise ValueError(
            f"video: {shape} looks like colour last, but (B, C, T, H, W) or a grey (T, H, W) is "
            "expected; move the colour to axis 1, or use BackgroundSubtractor for single frames"
        )
    if video.ndim == 4:
        raise ValueError(
            f"video: {shape} could be one clip (C, T, H, W) or a batch of grey clips (B, T, H, W); "
            "pass video[None] for the first or video[:, None] for the second"
        )
    if video.ndim not in (3, 5):
        raise ValueError(f"video: expected (B, C, T, H, W) or one grey clip (T, H, W), got {shape}")
    video = video[None, None] if video.ndim == 3 else video
    batch, channels, length, height, width = video.shape
    if 0 in (batch, channels, height, width):
        raise ValueError(f"video: expected no empty dimension, got {shape}")
    if valid is None:
        return Frames(video, None)

    valid = as_valid(valid)
    if valid.ndim in (1, 4) or not broadcasts(valid, video):
        raise ValueError(
            f"valid: expected (H, W), (T, H, W) or (B, 1, T, H, W) to match a video of {shape}, "
            f"got {tuple(valid.shape)}"
        )
    if valid.ndim == 5 and valid.shape[1] > 1:
        valid = valid.all(1, keepdim=True)
    return Frames(video, valid.to(video.device).expand(batch, 1, length, height, width))


def check_length(length: int, fewest: int = FEWEST_FRAMES) -> None:
    if length < fewest:
        raise ValueError(
            f"video: expected at least {fewest} frames to tell what moves, got {length}"
        )


def pick_frames(frames: slice, length: int) -> slice:
    """A run of a clip's frames, with both its ends counted from the start."""
    start, stop, step = frames.indices(length)
    if start >= stop or step != 1:
        raise ValueError(f"frames: {frames} picks none of a clip of {length}, or has a step")
    return slice(start, stop)


def fit_rank(name: str, rank: int | None, default: int, most: int, reason: str) -> int:
    """An explicit rank, checked, or the default, shrunk to fit."""
    if rank is None:
        return min(default, most)
    if rank > most:
        raise ValueError(f"{name}: expected at most {most} for {reason}, got {rank}")
    return rank


def signature(solver: object, video: Tensor) -> tuple[Any, ...]:
    """What has to stay the same for a state to be carried on."""
    shape = *video.shape[:2], *video.shape[3:]
    return type(solver).__name__, shape, "float64" if video.dtype == torch.float64 else "float32"


def check_state(state: State, expected: tuple[Any, ...]) -> tuple[Progress, Any]:
    if not isinstance(state, State):
        raise TypeError(f"state: expected a result's .state, got {type(state).__name__}")
    if state.signature != expected:
        raise ValueError(
            f"state: it is for the solver, (B, C, H, W) and precision {state.signature}, "
            f"but this call has {expected}"
        )
    return state.progress, state.memory
