"""Carrying the plate from one window to the next."""

import torch
from torch import Tensor, nn

from .clip import Clip, lattice
from .functional.filters import blur, dilate, fill_holes, gradient_energy, gradients, mean_pool, smooth_up
from .functional.robust import fit_gain
from .values import check_count

K=dict(thr=.05,share=.5,keep=.5,pool=8,dil=2,g=.5)

class Memory(nn.Module):
    """Decide, for each pixel, how far to trust the remembered plate over a window's own median.

    Where the two agree they are averaged. Where they differ, something has either stopped there
    or left, and the edges around the difference tell which: an object that has stopped brings its
    outline with it, and the old plate is held under it. One that has left took its outline away,
    and the old plate, now a ghost, is dropped.

    Args:
        hold: for how many frames a stopped object stays in the foreground.
    """

    def __init__(self, hold: int) -> None:
        super().__init__()
        self.hold = check_count("hold", hold, least=0)

    def forward(
        self, clip: Clip, fresh: Tensor, remembered: Tensor, covered: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Compare two normalised plates ``(B, C, 1, H, W)``.

        Returns:
            The remembered plate at the fresh one's exposure, the weight to give it, and 1 where
            it is held under an object.
        """
        new, old = (lattice(x, clip.stride_for(1024)).flatten(3) for x in (fresh, remembered))
        gain, offset = fit_gain(new, old, torch.ones_like(new))
        remembered = offset[..., None].addcmul(gain[..., None], remembered)

        with torch.no_grad():
            new, old = blur(fresh), blur(remembered)
            # Half a pixel of drift changes an edge by half its gradient.
            slack = K['thr']**2 + K['g']**2 * torch.minimum(gradient_energy(new), gradient_energy(old))
            changed = ((new - old).square() > slack).any(1, keepdim=True).to(new.dtype)
            arrived = _outline_share(new, old, changed) > K['share']
            changed = dilate(changed, K['dil'])
            held = changed * (arrived & (covered < self.hold))
        return remembered, held + K['keep'] * (1 - changed), held


def _outline_share(new: Tensor, old: Tensor, changed: Tensor) -> Tensor:
    """How much of the step around each changed region is the new image's, from 0 to 1."""
    across, down = gradients(blur(changed))
    own, step = (dx * across + dy * down for dx, dy in (gradients(new), gradients(new - old)))
    own, total = (mean_pool((x * step).mean(1, keepdim=True), K['pool']) for x in (own, step))
    own, total = blur(blur(own, 2)), blur(blur(total, 2))
    share = fill_holes(own / (total + 1e-12), (total > 1e-10).to(total.dtype))
    return smooth_up(share, K['pool'], changed)
