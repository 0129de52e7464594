"""Image filters over the last two dimensions. Beyond a border, its pixel repeats.

They are sums and maxima of shifted views: on one channel those are several times faster than
convolution and pooling kernels, ``torch.compile`` fuses them, and TF32 does not round them.
"""

from collections.abc import Callable
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from ..fusing import generating_cpu_code, stored
from .extremes import larger, smaller

Combine = Callable[[Tensor, Tensor], Tensor]


def pad_edges(x: Tensor, margin: int) -> Tensor:
    """Add ``margin`` pixels on every side."""
    return _pad(x, (margin,) * 4)


def pad_to_multiple(x: Tensor, factor: int) -> Tensor:
    """Add pixels below and to the right, until ``factor`` divides the height and the width."""
    rows, columns = -x.shape[-2] % factor, -x.shape[-1] % factor
    return _pad(x, (0, columns, 0, rows)) if rows or columns else x


def blur(x: Tensor, spacing: int = 1, middle: int = 2) -> Tensor:
    """Average by ``[1, middle, 1]`` along both axes: by default, a Gaussian of ``0.7·spacing``."""
    for dim in (-2, -1):
        before, centre, after = _views(_extend(x, dim, spacing), dim, 3, spacing)
        x = (before + after).add_(centre, alpha=middle)
    return x.mul_(1 / (middle + 2) ** 2)


def sharpen(x: Tensor, across: Tensor, down: Tensor) -> Tensor:
    """Take off so much of the second difference along each axis."""
    x = pad_edges(x, 1)
    for dim, amount in ((-2, down), (-1, across)):
        before, centre, after = _views(x, dim, 3, 1)
        x = centre.addcmul(2 * centre - before - after, amount)
    return x


def dilate(x: Tensor, radius: int = 1) -> Tensor:
    """The maximum over a square of side ``2·radius + 1``."""
    return _slide(x, radius, larger)


def erode(x: Tensor, radius: int = 1) -> Tensor:
    """The minimum over a square of side ``2·radius + 1``."""
    return _slide(x, radius, smaller)


def ring_max(x: Tensor) -> Tensor:
    """The maximum over the 16 pixels on the border of a square of side 5."""
    top, *middle, bottom = _views(_extend(x, -2, 2), -2, 5, 1)
    ends = larger(top, bottom)
    left, *_, right = _views(_extend(reduce(larger, middle, ends), -1, 2), -1, 5, 1)
    return reduce(larger, _views(_extend(ends, -1, 2), -1, 5, 1)[1:-1], larger(left, right))


def neighbour_max(x: Tensor) -> Tensor:
    """The maximum over the 8 pixels around each. Beyond a border there are zeros."""
    above, own, below = _views(F.pad(x, (1, 1, 1, 1)), -2, 3, 1)
    ends = larger(above, below)
    left, _, right = _views(larger(ends, own), -1, 3, 1)
    return larger(larger(left, right), ends[..., 1:-1])


def running_max(x: Tensor, dim: int) -> Tensor:
    """``cummax`` along any dimension, in ``log n`` rounds: ONNX has no such operator."""
    span, size = 1, x.shape[dim]
    while span < size:
        later = larger(x.narrow(dim, 0, size - span), x.narrow(dim, span, size - span))
        x, span = torch.cat([x.narrow(dim, 0, span), later], dim), 2 * span
    return x


def gradients(x: Tensor) -> tuple[Tensor, Tensor]:
    """Central differences along width and height."""
    x = pad_edges(x / 2, 1)
    return x[..., 1:-1, 2:] - x[..., 1:-1, :-2], x[..., 2:, 1:-1] - x[..., :-2, 1:-1]


def gradient_energy(x: Tensor) -> Tensor:
    """The squared length of the gradient."""
    across, down = gradients(x)
    return (across * across).addcmul(down, down)


def mean_pool(x: Tensor, factor: int) -> Tensor:
    """The mean of each square of side ``factor``. Sizes round up.

    Integers become floats as they are added, which spares a large frame a copy.
    """
    return x if factor == 1 else _pool(x, factor, _add).mul_(1 / factor**2)


def max_pool(x: Tensor, factor: int) -> Tensor:
    """The maximum of each square of side ``factor``. Sizes round up."""
    return _pool(x, factor, larger)


def min_pool(x: Tensor, factor: int) -> Tensor:
    """The minimum of each square of side ``factor``. Sizes round up."""
    return _pool(x, factor, smaller)


def widen(x: Tensor, factor: int) -> Tensor:
    """Repeat each pixel along its row."""
    return torch.stack([x] * factor, -1).flatten(-2)


def repeat_up(x: Tensor, factor: int, like: Tensor) -> Tensor:
    """Undo a pooling to the size of ``like`` by repeating each pixel."""
    wide = widen(x, factor)
    tall = wide.unsqueeze(-2).expand(*wide.shape[:-1], factor, -1).flatten(-3, -2)
    return tall[..., : like.shape[-2], : like.shape[-1]]


def smooth_up(x: Tensor, factor: int, like: Tensor) -> Tensor:
    """Undo a pooling to the size of ``like`` by linear interpolation."""
    if factor == 1:
        return x
    x = pad_edges(x, 1)
    offsets = [(phase + 0.5) / factor - 0.5 for phase in range(factor)]
    for dim in (-1, -2):
        before, centre, after = _views(x, dim, 3, 1)
        phases = [centre.lerp(after if offset > 0 else before, abs(offset)) for offset in offsets]
        x = torch.stack(phases, dim).flatten(dim - 1, dim)
    return x[..., : like.shape[-2], : like.shape[-1]]


def double(x: Tensor) -> Tensor:
    """Put a pixel between each two, by Keys' cubic with a = −0.75: ``n`` become ``2n − 1``."""
    x = pad_edges(x, 2)
    for dim in (-1, -2):
        _, before, left, right, after = _views(x, dim, 5, 1)
        between = (left + right).mul_(19 / 32).sub_(before + after, alpha=3 / 32)
        x = torch.stack([left, between], dim).flatten(dim - 1, dim)
    return x[..., :-1, :-1]


def fill_holes(x: Tensor, weight: Tensor) -> Tensor:
    """Keep ``x`` where ``weight`` is 1, and continue it smoothly to where ``weight`` is 0."""
    total = x * weight
    if max(x.shape[-2:]) <= 4:
        coarse = total.sum((-2, -1), True) / (weight.sum((-2, -1), True) + 1e-12)
        return total.addcmul(1 - weight, coarse)
    coarse_weight = mean_pool(weight, 4)
    coarse = mean_pool(total, 4) / (coarse_weight + 1e-12)
    coarse = fill_holes(coarse, (4 * coarse_weight).clamp(max=1))
    return total.addcmul(1 - weight, smooth_up(coarse, 4, x))


def _add(total: Tensor, x: Tensor) -> Tensor:
    return (total if total.is_floating_point() else total.float()) + x


def _pad(x: Tensor, margins: tuple[int, ...]) -> Tensor:
    if not generating_cpu_code(x):
        padded = F.pad(x.reshape(-1, *x.shape[-2:]), margins, mode="replicate")
        return padded.view(*x.shape[:-2], *padded.shape[-2:])
    # The compiler would turn that into clamped indices, and then not vectorise what reads them.
    left, right, top, bottom = margins
    height, lead = x.shape[-2], x.shape[:-2]
    if top or bottom:
        x = x.index_select(-2, torch.arange(-top, height + bottom).clamp(0, height - 1))
    if not left and not right:
        return x
    sides = x[..., :1].expand(*lead, -1, left), x[..., -1:].expand(*lead, -1, right)
    return torch.cat([sides[0], x, sides[1]], -1)


def _extend(x: Tensor, dim: int, margin: int) -> Tensor:
    """Pad for a pass down the columns, and then for one along the rows.

    In eager mode one copy serves both. In generated code neither needs a copy of its own.
    """
    if generating_cpu_code(x):
        return _pad(x, (0, 0, margin, margin) if dim == -2 else (margin, margin, 0, 0))
    return pad_edges(x, margin) if dim == -2 else x


def _views(x: Tensor, dim: int, count: int, spacing: int) -> list[Tensor]:
    size = x.shape[dim] - (count - 1) * spacing
    return [x.narrow(dim, tap * spacing, size) for tap in range(count)]


def _slide(x: Tensor, radius: int, combine: Combine) -> Tensor:
    for dim in (-2, -1):
        x = reduce(combine, _views(_extend(x, dim, radius), dim, 2 * radius + 1, 1))
    return x


def _pool(x: Tensor, factor: int, combine: Combine) -> Tensor:
    x = pad_to_multiple(x, factor)
    for dim in (-2, -1):
        x = stored(reduce(combine, x.unflatten(dim, (-1, factor)).unbind(dim)))
    return x
