"""What the tracker is shown of frames, and of the background."""

from collections.abc import Sequence

from torch import Tensor

from ..blocks import concatenate
from ..functional.filters import mean_pool
from ..motion.align import Align
from ..motion.follow import Keyframe
from ..motion.mosaic import View
from .clip import Clip


def pooled_luma(tracker: Align, clips: Sequence[Clip]) -> tuple[Tensor, Tensor]:
    """Of consecutive clips, with its weight."""
    factor = tracker.pooling(clips[0].size)
    runs = (clip.pick(run).pooled(factor, luma=True) for clip in clips for run in clip.blocks())
    if not all(clip.whole for clip in clips):
        runs = ((luma, weight.expand_as(luma)) for luma, weight in runs)
    luma, weight = concatenate(runs, sum(clip.length for clip in clips))
    return luma[:, 0], weight[:, 0]


def keyframe_of(tracker: Align, clip: Clip, view: View) -> Keyframe | None:
    factor, weight = tracker.pooling(clip.size), view.known.expand_as(view.images[:, :1])
    luma, weight = (mean_pool(x, factor)[:, 0] for x in (clip.luma(view.images) * weight, weight))
    return tracker.keyframe(luma, weight, clip.size)
