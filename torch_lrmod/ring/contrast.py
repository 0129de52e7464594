"""How far each pixel departs from the background, in units of its own noise."""

import torch
from torch import Tensor, nn

from ..clip import lattice
from ..functional.filters import blur, erode, gradient_energy, mean_pool, smooth_up
from ..functional.robust import remedian
from ..values import Positive

K=dict(lum=1.,sh=.1,rd=0,edge=.15,nb=1.43,nb2=2.,vb=3,prior=.3,fl=1.6)

class Contrast(nn.Module):
    """The magnitude of a residual, over all channels, divided by what could be expected there.

    Expected are the pixel's noise, a floor, and a share of the background's gradient. Fine
    texture counts extra: a shadow or a wave moves a patch's level, but an object brings detail.
    """

    def __init__(self) -> None:
        super().__init__()
        self.floor = Positive(0.039)  # of the scene's range
        self.edge_leak = Positive(0.3)
        self.chroma_weight = Positive(1.33)
        self.texture_weight = Positive(2.0)

    def forward(self, residual: Tensor, variance: Tensor, plate: Tensor, rgb: bool) -> Tensor:
        """``(B, C, T, H, W)``, as luma and chroma if ``rgb``, to ``(B, 1, T, H, W)``."""
        expected = variance.addcmul(gradient_energy(plate), self.edge_leak() ** 2)
        floor = self.floor() ** 2 * (1 + K['lum'] * (plate[:, :1].clamp(0, 1) - .5))
        levels = 1 if rgb else residual.shape[1]
        level = residual[:, :levels]
        lit = level + torch.minimum((-level).relu(), K['sh'] * plate[:, :1].relu()) if K['sh'] and rgb else level
        energy = (lit * lit).addcmul(blur((level - blur(level)).square()), self.texture_weight())
        energy = energy / (expected[:, :levels] + floor)
        energy = energy.mean(1, keepdim=True) if levels > 1 else energy
        for channel in range(levels, residual.shape[1]):
            chroma, noise = residual[:, channel, None], expected[:, channel, None]
            energy = energy.addcdiv(chroma * chroma, noise + floor / self.chroma_weight() ** 2)
        magnitude = (energy + 1e-6).sqrt()
        # When most of a frame departs, the light or the view has changed, not the objects.
        points = lattice(magnitude, min(4, *magnitude.shape[-2:]))
        typical = points.log1p().mean((-2, -1), keepdim=True).expm1()
        return magnitude / (typical / K['fl']).clamp(min=1)


def first_variance(samples: Tensor, weight: Tensor) -> Tensor:
    """Each pixel's noise from its median residual in ``(B, C, K, H, W)``, objects and all."""
    return (1.48 * blur(remedian(samples.abs(), weight, 2)[0])).square()


def clear_variance(samples: Tensor, clear: Tensor, prior: Tensor) -> Tensor:
    """Each pixel's noise from the samples that are ``clear`` of objects, or else the prior."""
    total, count = (samples * samples * clear).sum(2, keepdim=True), clear.sum(2, keepdim=True)
    for spacing in (1, 2, 4)[:K['vb']]:
        total, count = blur(total, spacing), blur(count, spacing)
    return limit_to_surroundings((total + K['prior'] * prior) / (count + K['prior']), K['nb2'])


def limit_to_surroundings(variance: Tensor, factor: float) -> Tensor:
    """Cap noise at ``factor`` times the calmest nearby: a small restless patch is an object."""
    calmest = smooth_up(blur(erode(mean_pool(variance, 4), 2)), 4, variance)
    return torch.minimum(variance, factor**2 * calmest)
