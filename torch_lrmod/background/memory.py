"""Carrying the background from one fit to the next: it stands for all samples that are gone."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..functional.cur import sample_exactly
from ..motion import affine
from ..motion.canvases import Canvases
from ..motion.mosaic import View
from ..motion.warp import warp
from .clip import Clip
from .median import still_median
from .stopped import OBJECTS, Remembered, Stopped, hold_stopped


def remember(
    fresh: View,
    canvases: Canvases | None,
    clip: Clip,
    remembered: Remembered,
    usable: Tensor,
    stopped: Stopped,
    hold: int,
    elapsed: int,
) -> tuple[View, Tensor]:
    """Average a median with the last background where they agree, and keep that under what stopped.

    Only the clips for which it is ``usable`` change. With the result comes ``Remembered.covered``,
    as the last keyframe would see it.
    """
    seen = fresh
    if canvases is not None:
        to_canvas, first = affine.invert(canvases.poses[:, :1]), (x[:, :, :1] for x in fresh)
        seen = View(*(warp(x, to_canvas, clip.size, mask=k > 0) for k, x in enumerate(first)))
    remembered = remembered._replace(images=(remembered.images - clip.black) / clip.scale)
    images, agrees, held = hold_stopped(seen, remembered, stopped, hold, clip.rgb)
    held = held * usable
    weight = held.add(agrees * usable, alpha=remembered.span / (remembered.span + elapsed))
    if canvases is not None:
        (count, *size), pose = fresh.images.shape[2:], canvases.poses[:, :1]
        images, weight = warp(images, pose, size), warp(weight, pose, size, mask=True)
        weight = F.pad(weight, (0, 0, 0, 0, 0, count - 1))
    covered = (remembered.covered + elapsed) * held
    return fresh._replace(images=fresh.images.lerp(images, weight)), covered


def prefer_first_frames(median: View, clip: Clip, hold: int) -> tuple[View, Tensor]:
    """What comes early and stays wins the first median, so the first frames serve as a memory.

    With the result comes 1 where they are held under such a thing.
    """
    first = sample_exactly(min(9, clip.length // 6 + 3, clip.length), 9, clip.video.device)
    early = still_median(clip.pick(first), large_objects=False)
    # They may show a thing that then leaves, so the proof is stricter, and there is no grace.
    remembered = Remembered(*early, torch.full_like(clip.scale, max(0, hold - 1)), span=0)
    images, _, held = hold_stopped(
        median, remembered, OBJECTS._replace(own_share=0.7), hold, clip.rgb
    )
    return median._replace(images=median.images.lerp(images, held)), held
