"""Labels for each use of a prox: for the frames that it saw, at the resolution that it scores."""

import torch
from torch import Tensor

from ..functional.filters import mean_pool
from ..functional.indexing import every, lattice, select, stride_for
from ..ring.light import CELL
from ..ring.working import working_factor
from ..unrolled.network import Call
from .labels import Example, Label


def labels_for(call: Call, example: Example) -> Tensor:
    """``(B, 1, K, H, W)``, like the call's score."""
    labels = select(example.labels, _numbers(call.frames, example.video))
    if labels.shape == call.score.shape:
        return labels
    labels = _majority(labels, working_factor((labels.shape[3], labels.shape[4])))
    return labels if call.final else every(labels, CELL)


def _numbers(frames: Tensor, video: Tensor) -> Tensor:
    """Which of a video's frames these are, ``(B, K)``. A fit picks its samples on the device."""
    stride = stride_for(video.shape[-2:], 2000)
    own, others = (
        lattice(x[:, 0], stride).flatten(2).float().nan_to_num() for x in (frames, video)
    )
    return torch.cdist(own, others, p=1).argmin(2)


def _majority(labels: Tensor, factor: int) -> Tensor:
    objects, background = (
        mean_pool((labels == kind).float(), factor) for kind in (Label.OBJECT, Label.BACKGROUND)
    )
    rest = torch.where(background > 0.5, Label.BACKGROUND, Label.IGNORED)
    return torch.where(objects > 0.5, Label.OBJECT, rest).byte()
