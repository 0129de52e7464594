"""Between fits: registering frames as they come, and keeping a background under them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..blocks import concatenate
from ..frames import Frames
from ..functional.filters import mean_pool
from ..motion import affine
from ..motion.align import Align
from ..motion.canvases import canvas_size
from ..motion.follow import Keyframe
from ..motion.mosaic import Mosaic, Placement, View
from ..motion.warp import warp
from .clip import Clip
from .scene import Estimate, Reference, Registered, Scene

_UNSETTLED = 1.3  # a frame whose misfit is within this of the usual one has not moved
_RENEWAL = 8  # frames from one look at whether the camera has left the background to the next


def follow(
    tracker: Align, scene: Scene, frames: Frames, count: int, rgb: bool, ask: bool
) -> Estimate:
    """Set frames against the scene as it stands. The first ``count`` will be reported."""
    clip = scene.sensor.mask(Clip.of(frames, rgb, ask, scene.black, scene.scale))
    mosaic, placement, pose, keyframe, moving = scene.reference
    poses, registered = pose.expand(-1, clip.length, -1, -1), None
    if keyframe is not None:
        doubtful = moving.new_ones((), dtype=torch.bool)
        if not (ask and moving.all()):
            registered = Registered.of(
                clip, placement and placement.repeated(clip.length), mosaic, moving
            )
            doubtful = (registered.exposure.misfit > _UNSETTLED * scene.misfit).flatten(1)
        if not ask or doubtful.any() or moving.any():
            found = tracker.follow(
                *pooled_luma(tracker, [clip]),
                clip.size,
                keyframe,
                moving.flatten() > 0,
                doubtful,
                ask,
            )
            if not ask or placement is not None or found.moved().any():
                moving = torch.maximum(moving, found.moved().any(1).to(moving).view_as(moving))
                placement, registered = Placement.beside(placement, found), None
                poses = affine.compose(pose, found.poses)
    registered = registered or Registered.of(clip, placement, mosaic, moving)

    before, history = scene.history.elapsed, scene.history.extended(frames.pick(slice(0, count)))
    estimate = Estimate(scene._replace(history=history), registered, poses, None, renewed=False)
    if keyframe is None or history.elapsed // _RENEWAL == before // _RENEWAL:
        return estimate
    # After a cut, most of a frame differs. A fit will tell more; until then the frame has to do.
    last = registered.crop(slice(count - 1, count))
    cut = last.exposure.misfit > 3 * scene.misfit + 0.03
    if ask and placement is None and not cut.any():
        return estimate
    reference = _renew(tracker, last, scene.reference, poses[:, count - 1 : count], cut)
    assert reference.placement is not None
    maps = affine.compose(
        affine.compose(reference.placement.maps, affine.invert(reference.pose)), poses
    )
    placement = reference.placement.repeated(clip.length)._replace(maps=maps)
    registered = Registered.of(clip, placement, reference.mosaic, moving)
    return Estimate(estimate.scene._replace(reference=reference), registered, poses, None, True)


def _renew(
    tracker: Align, frame: Registered, old: Reference, pose: Tensor, cut: Tensor
) -> Reference:
    """Centre a canvas on a frame, and take from that frame whatever the mosaic lacks."""
    clip, size = frame.clip, canvas_size(frame.clip.size)
    placement = frame.placement or Placement.still(clip.scale, 1)
    shift = placement.maps[..., 2].round()  # by whole pixels, which blurs nothing
    kept = old.mosaic.view(placement._replace(maps=affine.translation(shift)), size)
    maps = affine.compose(affine.translation(-shift), placement.maps)

    values, weight = clip.read()
    values = torch.where(cut, values, frame.exposure.undo(values))
    seen = warp(weight.expand_as(values[:, :1]), affine.invert(maps), size, mask=True)
    known = kept.known * ~cut
    fresh = seen * (1 - known) * torch.maximum(frame.moving, cut)
    images = kept.images.lerp(warp(values, affine.invert(maps), size), fresh)
    mosaic = Mosaic.warpable(images, known + fresh, tracker.sharp_for(clip.size))
    placement = Placement(maps, 0 * placement.canvas)
    keyframe = keyframe_of(tracker, clip, mosaic.view(placement, clip.size))
    return Reference(mosaic, placement, pose, keyframe, frame.moving)


def pooled_luma(tracker: Align, clips: Sequence[Clip]) -> tuple[Tensor, Tensor]:
    """What the tracker sees of consecutive clips, and its weight."""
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
