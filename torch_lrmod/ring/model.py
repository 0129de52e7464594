"""What a fit of the tensor ring leaves for the frames."""

from functools import reduce
from typing import NamedTuple

from torch import Tensor

from ..background.noise import unrest
from ..functional.extremes import larger, smaller
from ..functional.filters import smooth_up
from ..functional.ring import Cores
from ..loop import Convergence
from .iteration import RingState
from .light import CELL, Light, remove_light
from .working import Pooled, Working


class RingModel(NamedTuple):
    """Images are at the working resolution."""

    pooled: Pooled
    mean: Tensor  # as in RingState
    light: Light
    variance: Tensor
    unrest: tuple[Tensor, Tensor]  # of this fit and the one before
    cores: Cores
    convergence: Convergence
    habits: Tensor | None = None  # what a network has learned of each pixel from the samples

    @classmethod
    def of(
        cls,
        fitted: RingState,
        convergence: Convergence,
        samples: Working,
        pooled: Pooled,
        last: RingModel | None,
    ) -> RingModel:
        # Noise alone makes unrest of up to three times its variance, which is allowed for.
        recent = unrest(fitted.residual, samples.weight) - 3 * fitted.variance.sum(1, keepdim=True)
        recent = recent / samples.background.brightness.shape[1]
        earlier = (0 * recent, 0 * recent) if last is None else last.unrest
        # A crowd or a person who fidgets keeps changing too, but hardly for three windows.
        variance = larger(fitted.variance, reduce(smaller, earlier, recent))
        like = recent.new_empty(()).expand(pooled.size)
        mean, variance = (smooth_up(x, CELL, like) for x in (fitted.mean, variance))
        light, cores = Light.of(fitted.ring, fitted.gains), fitted.ring.cores
        return cls(pooled, mean, light, variance, (recent, earlier[0]), cores, convergence)

    def subtract(self, frames: Working) -> tuple[Tensor, Tensor]:
        """What the background leaves of frames, and their light's gains."""
        residual = frames.residual.addcmul(self.mean, frames.weight, value=-1)
        return remove_light(residual, self.light.fit(frames.gains(residual), frames.weight), frames)
