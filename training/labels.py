"""Video with what is known of it."""

from enum import IntEnum
from typing import Literal, NamedTuple

import torch
from torch import Tensor

Task = Literal["targets", "objects"]


class Label(IntEnum):
    BACKGROUND = 0
    OBJECT = 1
    IGNORED = 2  # neither a hit nor a miss, whatever is found there
    BOX = 3  # somewhere in this region is a target, whose outline is not known


class Example(NamedTuple):
    """A labelled clip, or a batch of them."""

    video: Tensor  # (B, C, T, H, W); not finite where missing
    labels: Tensor  # (B, 1, T, H, W): a Label for each pixel, as uint8
    boxes: Tensor | None = None  # for one clip, (N, 5): frame, x0, y0, x1, y1, all inclusive


def check_labels(labels: Tensor) -> None:
    """Refuse what would count as neither object nor background, as a mask's 255 would."""
    if labels.dtype == torch.bool or not labels.numel():
        return
    low, high = labels.aminmax()
    if not 0 <= low <= high <= max(Label) or (labels.is_floating_point() and labels.frac().any()):
        raise ValueError(
            f"labels: expected booleans or a Label, 0 to {max(Label):d}, for each pixel, got "
            f"values from {low.item()} to {high.item()}; for a mask of 0 and 255, pass mask > 0"
        )


def paint_boxes(canvas: Tensor, boxes: Tensor, value: int, margin: int = 0) -> Tensor:
    """Fill boxes, widened by a margin, on a ``(..., T, H, W)`` canvas, in place."""
    for window in box_windows(boxes, margin):
        canvas[(..., *window)] = value
    return canvas


def box_windows(boxes: Tensor, margin: int = 0) -> list[tuple[int, slice, slice]]:
    """Each box as an index into ``(T, H, W)``."""

    def span(first: int, last: int) -> slice:
        return slice(max(first - margin, 0), max(last + margin + 1, 0))

    return [(t, span(y0, y1), span(x0, x1)) for t, x0, y0, x1, y1 in boxes.tolist()]


def boxes_around(points: Tensor, radius: int) -> Tensor:
    """Square boxes on ``(N, 3)`` points of frame, x and y."""
    frames, places = points.round().long().split([1, 2], 1)
    return torch.cat([frames, places - radius, places + radius], 1)
