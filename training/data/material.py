"""Cutting the simulator's material from data sets."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor
from torchvision.ops import masks_to_boxes
from torchvision.transforms.v2.functional import resized_crop

from ...boxes import connected_parts
from ...functional.filters import dilate, fill_holes
from ..labels import Label
from ..simulator.material import Material
from ..simulator.scenes import unit_range
from .base import VideoData
from .recording import Recording

_STILLS = 3  # from each video
_LONGEST = 250  # frames from each video
_OBJECT_SIDE, _TARGET_RADIUS = 128, 12


class RealMaterial(Material):
    """Material from the training videos of some data sets. It is read once, and kept in memory.

    Args:
        stills: to set scenes in.
        clips: dynamic backgrounds, in which nothing is foreground.
        things: to cut out: one object in each video, as in DAVIS, or targets, as in IRSTD-1k.
    """

    def __init__(
        self,
        stills: Sequence[VideoData] = (),
        clips: Sequence[VideoData] = (),
        things: Sequence[VideoData] = (),
    ) -> None:
        self.sources = {"stills": stills, "clips": clips, "things": things}

    def _recordings(self, use: str) -> list[Recording]:
        return [one for source in self.sources[use] for one in source.recordings("train")]

    def trained_on(self) -> list[str]:
        return [name for use in self.sources.values() for x in use for name in x.trained_on()]

    @cached_property
    def stills(self) -> list[Tensor]:
        return [
            unit_range(one.read(range(frame, frame + 1)).video)[0, :, 0]
            for one in self._recordings("stills")
            for frame in range(one.length)[:: -(-one.length // _STILLS)]
        ]

    @cached_property
    def clips(self) -> list[Tensor]:
        return [_bytes(_start(one)[0]) for one in self._recordings("clips")]

    @cached_property
    def objects(self) -> list[Tensor]:
        found = (_start(one) for one in self._recordings("things") if one.task == "objects")
        return [_cut_object(video, mask) for video, mask in found if mask.any()]

    @cached_property
    def targets(self) -> list[Tensor]:
        found = (_start(one) for one in self._recordings("things") if one.task == "targets")
        return [spot for video, mask in found for spot in _cut_targets(video[0, 0], mask[0])]


def _start(recording: Recording) -> tuple[Tensor, Tensor]:
    """The frames from the first labelled one, in [0, 1], and their masks."""
    first = min(recording.masks, default=0)
    video, labels, _ = recording.read(range(first, min(first + _LONGEST, recording.length)))
    return unit_range(video)[0], labels[0, 0] == Label.OBJECT


def _bytes(video: Tensor) -> Tensor:
    return (255 * video).round().byte()


def _cut_object(video: Tensor, masks: Tensor) -> Tensor:
    shown = masks.flatten(1).any(1)
    layers = torch.cat([video.expand(3, -1, -1, -1), masks[None]])[:, shown]
    # A box jumps when a limb swings out, and the object must not jump with it.
    boxes = ndimage.gaussian_filter1d(masks_to_boxes(masks[shown]).numpy(), 4, axis=0)
    sides = 1.15 * (boxes[:, 2:] - boxes[:, :2]).max(1) + 4
    corners = (boxes[:, :2] + boxes[:, 2:] - sides[:, None]) / 2
    squares = np.column_stack([corners, sides]).round().astype(int).tolist()
    cut = [
        resized_crop(frame, top, left, side, side, [_OBJECT_SIDE] * 2)
        for frame, (left, top, side) in zip(layers.unbind(1), squares, strict=True)
    ]
    return _bytes(torch.stack(cut, 1).clamp(0, 1))


def _cut_targets(image: Tensor, mask: Tensor) -> Iterator[Tensor]:
    around = dilate(mask[None, None, None].float(), 2)
    light = (image - fill_holes(image[None, None, None], 1 - around))[0, 0, 0]
    padded, side = F.pad(light, (_TARGET_RADIUS,) * 4), 2 * _TARGET_RADIUS + 1
    for x0, y0, x1, y1 in connected_parts(mask.numpy()).boxes:
        peak = light[y0:y1, x0:x1].max()
        if max(x1 - x0, y1 - y0) < side - 6 and peak > 0.03:
            top, left = (y0 + y1 - 1) // 2, (x0 + x1 - 1) // 2
            yield padded[top : top + side, left : left + side] / peak
