"""How far each pixel departs from the background, in units of its own noise."""

from torch import Tensor, nn

from ..functional.extremes import smaller
from ..functional.filters import blur
from ..functional.indexing import lattice
from ..values import Positive
from .working import Background

_USUAL_CONTRAST = 1.6  # a little above that of pure noise


class Contrast(nn.Module):
    """The magnitude of a residual, over all channels, divided by what could be expected there.

    Expected are the pixel's noise, a floor that is lower in the dark, and a share of the
    background's gradient. Fine texture counts extra: a shadow or a wave moves a patch's level, but
    an object brings detail of its own.
    """

    def __init__(self) -> None:
        super().__init__()
        self.floor = Positive(0.039)  # of the scene's range
        self.edge_leak = Positive(0.3)
        self.chroma_weight = Positive(1.33)
        self.texture_weight = Positive(2.5)
        self.texture_cap = Positive(6.0)

    def forward(self, residual: Tensor, variance: Tensor, background: Background) -> Tensor:
        """``(B, C, T, H, W)``, with RGB as luma and chroma, to ``(B, 1, T, H, W)``."""
        levels = background.brightness.shape[1]
        expected = variance.addcmul(background.edges, self.edge_leak() ** 2)
        floor = self.floor() ** 2 * background.brightness
        level = residual[:, :levels]
        texture = blur((level - blur(level)).square())
        unit = 1 / (expected[:, :levels] + floor)
        # Texture alone is capped short of an object's contrast, or it would fatten every outline.
        energy = smaller(texture * (unit * self.texture_weight()), self.texture_cap())
        energy = energy.addcmul(level * level, unit)
        energy = energy.sum(1, keepdim=True) if levels > 1 else energy
        for channel in range(levels, residual.shape[1]):
            chroma, noise = residual[:, channel, None], expected[:, channel, None]
            energy = energy.addcdiv(chroma * chroma, noise + floor / self.chroma_weight() ** 2)
        magnitude = (energy + 1e-6).sqrt()

        # When most of a frame departs, the light or the view has changed, not the objects.
        points = lattice(magnitude, min(4, *magnitude.shape[-2:]))
        typical = points.log1p().mean((-2, -1), keepdim=True).expm1()
        return magnitude / (typical / _USUAL_CONTRAST).clamp(min=1)
