"""How strong a spot the noise and clutter around each pixel could make."""

import torch
from torch import Tensor, nn

from ..functional.filters import blur, dilate, erode, gradient_energy, mean_pool, smooth_up
from ..values import Positive

_WHITE_DETAIL = 0.42  # white noise's detail over its grain is 0.38


class LocalNoise(nn.Module):
    """A level for each cell of 2x2 pixels, from four sources.

    They are the spread of the residual nearby; the part of that spread that white noise does not
    explain, which is clutter and has heavier tails; a floor; and what leaks from the background's
    own edges and spots when it is slightly misaligned or blurred.
    """

    def __init__(self) -> None:
        super().__init__()
        self.floor = Positive(0.0022)  # of the scene's range
        self.clutter_weight = Positive(3.2)
        self.edge_leak = Positive(0.025)
        self.spot_leak = Positive(0.05)

    def forward(
        self, detail: Tensor, grain: Tensor, leak: Tensor, specks: Tensor, known: Tensor | None
    ) -> Tensor:
        """The reciprocal of the level, from each cell's departure from its surround and its range.

        ``specks`` is each frame's :func:`speckiness`. ``known`` is the share that is not missing
        of each square of 4x4 cells.
        """
        spread, white = mean_pool(detail.abs(), 4), _WHITE_DETAIL * mean_pool(grain, 4)
        if known is not None:  # a hole has no residual, and would lower the level around it
            hole = (1 - known) / (known.mean((-2, -1), keepdim=True) + 1e-6)
            spread, white = (x.addcmul(hole, x.mean((-2, -1), True)) for x in (spread, white))
        # A target is not noise: no cell may much exceed the plateau that it stands on.
        plateau, typical = dilate(erode(spread)), spread.mean((-2, -1), keepdim=True)
        spread = torch.minimum(spread, torch.maximum(2 * plateau, 1.2 * typical))
        spread, white = blur(blur(torch.stack([spread, white])))
        spread = 1.4 * spread + self.clutter_weight() * (spread - white).relu()
        # Compression leaves specks that no mean size reveals. The floor is there for those.
        variance = spread.square() + (self.floor() * (0.15 + 0.85 * specks)).square()
        return (smooth_up(variance, 4, detail) + leak).rsqrt()

    def leak(self, scene: Tensor) -> Tensor:
        """The variance that comes from the background, given its mean in each cell."""
        edges = self.edge_leak() ** 2 * blur(gradient_energy(scene))
        spots = self.spot_leak() ** 2 * dilate((scene - blur(blur(scene), 2)).square())
        return edges + spots


def speckiness(grain: Tensor, present: Tensor | float) -> Tensor:
    """0 for a frame whose grain is as even as Gaussian noise's, up to 1 for one with specks.

    ``present`` is the share of the frame that is not missing. The rest has no grain.
    """
    grain = grain[..., ::2, :].clamp(max=0.03)
    mean, square = (x.mean((-2, -1), keepdim=True) for x in (grain, grain.square()))
    return ((0.8 - mean.square() / (square * present + 1e-9)) * 10).clamp(0, 1)
