"""Carrying the background from one fit to the next: it stands for all samples that are gone."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..functional.cur import sample_exactly
from ..motion import affine
from ..motion.mosaic import View
from ..motion.warp import warp
from .clip import Clip
from .median import still_median
from .options import Options
from .scene import Scene
from .stopped import OBJECTS, TARGETS, Remembered, hold_stopped
from .window import Window


def remember(
    median: View, window: Window, last: Scene, count: int, options: Options
) -> tuple[View, Tensor]:
    """Average a median with the last background where they agree, and keep that under what stopped.

    With the result comes ``Remembered.covered``, as the last keyframe would see it, after ``count``
    more frames.
    """
    clip, canvases, shots = window.clip, window.canvases, window.path.shots
    usable = shots[:, 0] == 0
    if canvases is not None:
        # A travelling camera soon leaves the remembered view, whose border would be a seam.
        usable = usable & ((canvases.owner == 0) == (shots == 0)).all(1)
    usable = usable.view_as(window.moving)
    if not options.large_objects:  # a moving camera's background differs by specks like targets
        usable = usable & ~window.moving & (last.reference.moving == 0)
    if options.ask and not usable.any():
        return median, torch.zeros_like(clip.scale)

    seen, elapsed = median, last.history.elapsed + count
    if canvases is not None:
        to_canvas = affine.invert(canvases.poses[:, :1])
        known = warp(median.known[:, :, :1], to_canvas, clip.size, mask=True)
        seen = View(warp(median.images[:, :, :1], to_canvas, clip.size), known)
    remembered = last.remembered._replace(images=(last.remembered.images - clip.black) / clip.scale)
    stopped = OBJECTS if options.large_objects else TARGETS
    images, agrees, held = hold_stopped(seen, remembered, stopped, options.hold, clip.rgb)
    held = held * usable
    weight = held.add(agrees * usable, alpha=last.history.span / (last.history.span + elapsed))
    if canvases is not None:
        (total, *size), pose = median.images.shape[2:], canvases.poses[:, :1]
        images, weight = warp(images, pose, size), warp(weight, pose, size, mask=True)
        weight = F.pad(weight, (0, 0, 0, 0, 0, total - 1))
    covered = (remembered.covered + elapsed) * held
    return median._replace(images=median.images.lerp(images, weight)), covered


def prefer_first_frames(median: View, clip: Clip, options: Options) -> tuple[View, Tensor]:
    """What comes early and stays wins the first median, so the first frames serve as a memory.

    With the result comes 1 where they are held under such a thing.
    """
    first = sample_exactly(min(9, clip.length // 6 + 3, clip.length), 9, clip.video.device)
    early = still_median(clip.pick(first), options._replace(large_objects=False))
    # They may show a thing that then leaves, so the proof is stricter, and there is no grace.
    remembered = Remembered(*early, torch.full_like(clip.scale, max(0, options.hold - 1)))
    stricter = OBJECTS._replace(own_share=0.7)
    images, _, held = hold_stopped(median, remembered, stricter, options.hold, clip.rgb)
    return median._replace(images=median.images.lerp(images, held)), held
