"""Affine maps of the image plane, as ``(..., 2, 3)`` matrices that act on ``(x, y, 1)``.

Products are written element-wise, because TF32 would round a position by a tenth of a pixel.
Unless stated otherwise, the origin is the frame's centre.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def identity(like: Tensor, *shape: int) -> Tensor:
    return torch.eye(2, 3, dtype=like.dtype, device=like.device).expand(*shape, 2, 3)


def translation(shift: Tensor) -> Tensor:
    """The maps that add ``(..., 2)``."""
    return identity(shift) + F.pad(shift[..., None], (2, 0))


def compose(outer: Tensor, inner: Tensor) -> Tensor:
    """``inner``, then ``outer``."""
    linear = outer[..., :1] * inner[..., :1, :] + outer[..., 1:2] * inner[..., 1:, :]
    return linear + F.pad(outer[..., 2:], (2, 0))


def invert(maps: Tensor) -> Tensor:
    a, b, x, c, d, y = maps.flatten(-2).unbind(-1)
    adjugate = torch.stack([d, -b, b * y - d * x, -c, a, c * x - a * y], -1)
    return (adjugate / (a * d - b * c)[..., None]).unflatten(-1, (2, 3))


def accumulate(steps: Tensor) -> Tensor:
    """The running composition of ``(B, T, 2, 3)``, first outermost, in ``log T`` rounds."""
    span = 1
    while span < steps.shape[1]:
        steps = torch.cat([steps[:, :span], compose(steps[:, :-span], steps[:, span:])], 1)
        span *= 2
    return steps


def apply(maps: Tensor, points: Tensor) -> Tensor:
    """Move points ``(..., 2, N)``."""
    moved = maps[..., 2:].addcmul(maps[..., :1], points[..., :1, :])
    return moved.addcmul(maps[..., 1:2], points[..., 1:, :])


def pair(x: float, y: float, like: Tensor) -> Tensor:
    """``(x, y)`` on the device of ``like``, without a copy from the host."""
    return torch.stack([like.new_full((), x), like.new_full((), y)])


def corners(size: Sequence[int], like: Tensor) -> Tensor:
    """A frame's corners, ``(2, 4)``."""
    x, y = (size[1] - 1) / 2, (size[0] - 1) / 2
    return torch.stack([pair(i * x, j * y, like) for i in (-1, 1) for j in (-1, 1)], 1)


def unpool(size: Sequence[int], factor: int, like: Tensor) -> Tensor:
    """The map from an image pooled by ``factor`` to the image, of this size, that it came from."""
    overhang = pair(-size[1] % factor / 2, -size[0] % factor / 2, like)
    return compose(translation(overhang), factor * identity(like))


def conjugate(maps: Tensor, change: Tensor) -> Tensor:
    """The same motions, in the coordinates that ``change`` leads to."""
    return compose(change, compose(maps, invert(change)))


def or_identity(keep: Tensor, maps: Tensor) -> Tensor:
    """The maps where ``keep`` is true."""
    return torch.where(keep[..., None, None], maps, identity(maps))
