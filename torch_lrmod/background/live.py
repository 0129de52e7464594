"""Between fits: registering frames as they come, and keeping a background under them."""

import torch
from torch import Tensor

from ..frames import Frames
from ..motion import affine
from ..motion.align import Align
from ..motion.canvases import canvas_size
from ..motion.mosaic import Mosaic, Placement
from ..motion.warp import warp
from .clip import Clip
from .options import Options
from .scene import Estimate, Reference, Registered, Scene
from .tracking import keyframe_of, pooled_luma

_UNSETTLED = 1.3  # a frame whose misfit is within this of the usual one has not moved
_RENEWAL = 8  # frames from one look at whether the camera has left the background to the next


def follow(frames: Frames, count: int, scene: Scene, tracker: Align, options: Options) -> Estimate:
    """Set frames against the scene as it stands. The first ``count`` will be reported."""
    clip = scene.sensor.mask(Clip.of(frames, options.rgb, options.ask, scene.black, scene.scale))
    registered, poses = _register(clip, scene, tracker, options.ask)
    before, history = scene.history.elapsed, scene.history.extended(frames.pick(slice(0, count)))
    scene, key = scene._replace(history=history), slice(count - 1, count)
    unchanged = Estimate(scene, registered, poses, None, renewed=False)
    if scene.reference.keyframe is None or history.elapsed // _RENEWAL == before // _RENEWAL:
        return unchanged

    frame = registered.crop(key)
    cut = frame.exposure.misfit > 3 * scene.misfit + 0.03  # most of the frame differs
    if options.ask and frame.placement is None and not cut.any():
        return unchanged
    # The scene after a cut has a range of its own: the last may have been a lens cap's.
    own = Clip.robust(frames.pick(key), clip.rgb, options.ask)
    black, scale = torch.where(cut, own.black, clip.black), torch.where(cut, own.scale, clip.scale)
    clip, scene = clip._replace(black=black, scale=scale), scene._replace(black=black, scale=scale)
    frame = frame._replace(clip=clip.pick(key))
    mosaic, placement = _extend(scene.reference.mosaic, frame, cut, options.sharp(clip.size))
    keyframe = keyframe_of(tracker, clip, mosaic.view(placement, clip.size))
    reference = Reference(mosaic, placement, poses[:, key], keyframe, frame.moving)
    placement = placement.moved_by(affine.compose(affine.invert(reference.pose), poses))
    registered = Registered.of(clip, placement, mosaic, frame.moving)
    return Estimate(scene._replace(reference=reference), registered, poses, None, renewed=True)


def _register(clip: Clip, scene: Scene, tracker: Align, ask: bool) -> tuple[Registered, Tensor]:
    """The frames, and their poses against the video's first."""
    mosaic, placement, pose, keyframe, moving = scene.reference
    doubtful = moving.new_ones((), dtype=torch.bool)
    if keyframe is None or not (ask and moving.all()):
        rest = affine.identity(pose, len(pose), clip.length)
        at_rest = Registered.of(clip, placement and placement.moved_by(rest), mosaic, moving)
        unmoved = at_rest, pose.expand_as(rest)
        doubtful = (at_rest.exposure.misfit > _UNSETTLED * scene.misfit).flatten(1)
        if keyframe is None or (ask and not (doubtful.any() or moving.any())):
            return unmoved

    luma = pooled_luma(tracker, [clip])
    found = tracker.follow(*luma, clip.size, keyframe, moving.flatten() > 0, doubtful, ask)
    moving = torch.maximum(moving, found.moved().any(1).to(moving).view_as(moving))
    if ask and not moving.any():
        return unmoved
    placement = (placement or Placement.still(pose)).moved_by(found.poses)
    return Registered.of(clip, placement, mosaic, moving), affine.compose(pose, found.poses)


def _extend(old: Mosaic, frame: Registered, cut: Tensor, sharp: bool) -> tuple[Mosaic, Placement]:
    """Centre a canvas on a frame, and take from that frame whatever the mosaic lacks.

    After a ``cut`` that is everything. The next fit does better.
    """
    clip, size = frame.clip, canvas_size(frame.clip.size)
    maps, canvas = frame.placement or Placement.still(clip.scale)
    shift = maps[..., 2].round()  # by whole pixels, which blurs nothing
    kept = old.view(Placement(affine.translation(shift), canvas), size)
    maps = affine.compose(affine.translation(-shift), maps)

    values, weight = clip.read()
    values, to_frame = torch.where(cut, values, frame.exposure.undo(values)), affine.invert(maps)
    seen = warp(weight.expand_as(values[:, :1]), to_frame, size, mask=True)
    known = kept.known * ~cut
    fresh = seen * (1 - known) * torch.maximum(frame.moving, cut)
    images = kept.images.lerp(warp(values, to_frame, size), fresh)
    return Mosaic.warpable(images, known + fresh, sharp), Placement(maps, 0 * canvas)
