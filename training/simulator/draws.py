"""Random draws. They use torch's global generator, as torchvision's transforms do."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


@contextmanager
def seeded(*keys: int) -> Iterator[None]:
    """Within this block, draws depend on the keys alone. The random state is put back after it."""
    with torch.random.fork_rng(devices=[]):
        seed = np.random.SeedSequence(keys).generate_state(1)
        torch.default_generator.manual_seed(int(seed[0]))
        yield


def uniform(low: float, high: float) -> float:
    return low + (high - low) * torch.rand(()).item()


def log_uniform(low: float, high: float) -> float:
    return low if low == high else low * (high / low) ** uniform(0, 1)


def whole(low: int, high: int) -> int:
    """From ``low`` to ``high``, both included."""
    return int(torch.randint(low, high + 1, ()))


def chance(probability: float) -> bool:
    return uniform(0, 1) < probability


def happens(probability: float) -> bool:
    """As :func:`chance`, but 0 takes no draw. So a new option leaves old scenes as they were."""
    return probability > 0 and chance(probability)


def pick[Item](items: Sequence[Item]) -> Item:
    return items[whole(0, len(items) - 1)]


def to_and_fro(time: Tensor, last: int) -> Tensor:
    """Times, as frames of a clip that is played from 0 to ``last`` and back, endlessly."""
    period = max(1, 2 * last)
    return torch.minimum(time % period, period - time % period)


def heading(speed: float) -> Tensor:
    """A velocity ``(x, y)`` in any direction."""
    angle = uniform(0, 2 * math.pi)
    return speed * torch.tensor([math.cos(angle), math.sin(angle)])


def wander(length: int, period: float, *shape: int) -> Tensor:
    """``(length, *shape)`` smooth noise of about unit size, which changes over ``period`` steps."""
    knots = torch.randn(1, 1, math.ceil(length / period) + 3, math.prod(shape))
    smooth = F.interpolate(knots, scale_factor=(period, 1), mode="bicubic")
    return smooth[0, 0, int(period) : int(period) + length].reshape(length, *shape)


def texture(size: tuple[int, int], grain: float, slope: float, stretch: float = 1.0) -> Tensor:
    """An ``(H, W)`` field of unit variance.

    Args:
        grain: the size in pixels beyond which it has little more detail.
        slope: how fast detail fades below that size: 1 is rough and 3 smooth.
        stretch: how much wider than tall its features are.
    """
    down, across = torch.fft.fftfreq(size[0])[:, None], torch.fft.rfftfreq(size[1]) * stretch
    spectrum = (down.square() + across.square() + grain**-2) ** (-slope / 2)
    field = torch.fft.irfft2(spectrum * torch.randn(spectrum.shape, dtype=torch.cfloat), size)
    return (field - field.mean()) / field.std()
