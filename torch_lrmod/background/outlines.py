"""Where two images of a scene differ, which of them shows the object: the one with its outline."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..functional.filters import blur, gradients


def outline_excess(image: Tensor, other: Tensor, regions: Tensor, share: float) -> Tensor:
    """Positive along the regions' borders where ``image`` has more than this share of the step.

    That share is about 0.1 for a ghost, 0.5 for a misaligned edge, 0.7 for a person and 1 for a
    spot in the sky.
    """
    across, down = gradients(blur(regions))
    own, step = (dx * across + dy * down for dx, dy in (gradients(image), gradients(image - other)))
    return ((own - share * step) * step).sum(1, keepdim=True)


def region_totals(values: Tensor, regions: Tensor) -> Tensor:
    """Each pixel of a 0-or-1 image gets the sum of ``values`` over its connected region.

    This stays on the device, with fixed shapes, which no library's labelling does. Each round takes
    the neighbours' highest label, then that pixel's own label, so the reach doubles.
    """
    inside = regions[:, 0]
    labels = (
        torch.arange(1, inside[0].numel() + 1, device=inside.device).view(inside.shape[1:]) * inside
    )
    for _ in range(16):
        flat = F.pad((F.max_pool2d(labels, 3, 1, 1) * inside).flatten(1), (1, 0))
        labels = flat.gather(1, flat[:, 1:].long()).view_as(inside)
    index = labels.flatten(1).long()[:, None].expand(-1, values.shape[1], -1)
    totals = F.pad(torch.zeros_like(values.flatten(2)), (1, 0)).scatter_add(
        2, index, values.flatten(2)
    )
    return totals.gather(2, index).view_as(values)
