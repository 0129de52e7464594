"""Pictures of results."""

from collections import deque

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from .boxes import Found, connected_parts
from .functional.filters import dilate

_MARK = (255, 48, 48)
_TRACK, _TRAIL = (255, 220, 0), 25  # its colour, and for how many frames it lingers
_BOX_MARGIN = 3  # so that a box does not hide its target


def to_rgb(frames: Tensor, like: Tensor) -> Tensor:
    """``(1, C, T, H, W)`` as 8-bit ``(T, H, W, 3)``. Other depths are stretched to ``like``."""
    if frames.dtype != torch.uint8:
        low, high = like.amin((1, 3, 4), keepdim=True), like.amax((1, 3, 4), keepdim=True)
        levels = (frames.to(low.dtype) - low) / (high - low)
        frames = (25 + 205 * levels).nan_to_num(0).clamp(0, 255).byte()
    return frames[0].expand(3, -1, -1, -1).movedim(0, -1).contiguous()


def annotate(pictures: Tensor, masks: Tensor, boxes: bool) -> Tensor:
    """Mark ``(T, H, W)`` masks on ``(T, H, W, 3)`` pictures, with boxes or else with outlines."""
    inside = masks.clone()
    if boxes:
        for frame in inside:
            for x0, y0, x1, y1 in connected_parts(frame.numpy()).boxes:
                top, left = max(0, y0 - _BOX_MARGIN), max(0, x0 - _BOX_MARGIN)
                frame[top : y1 + _BOX_MARGIN, left : x1 + _BOX_MARGIN] = True
    outline = (dilate(inside.float()) > 0) & ~inside
    return torch.where(outline[..., None], pictures.new_tensor(_MARK), pictures)


class Trails:
    """Draws each track's number, and where it has lately been."""

    def __init__(self) -> None:
        self.recent: deque[dict[int, list[float]]] = deque(maxlen=_TRAIL)

    def draw(self, pictures: Tensor, frames: list[Found]) -> Tensor:
        """On the next ``(T, H, W, 3)`` pictures."""
        drawn = []
        for picture, found in zip(pictures.numpy(), frames, strict=True):
            tracks, pen = (
                found["tracks"].tolist(),
                ImageDraw.Draw(image := Image.fromarray(picture)),
            )
            self.recent.append(dict(zip(tracks, found["centroids"].tolist(), strict=True)))
            for track, (x0, y0, x1, y1) in zip(tracks, found["boxes"].tolist(), strict=True):
                margin = _BOX_MARGIN + 1
                for x, y in (places[track] for places in self.recent if track in places):
                    if not (x0 - margin < x < x1 + margin and y0 - margin < y < y1 + margin):
                        pen.point((x, y), _TRACK)
                pen.text((x1 + margin + 1, max(0, y0 - 12)), str(track), _TRACK)
            drawn.append(np.asarray(image))
        return torch.from_numpy(np.stack(drawn))
