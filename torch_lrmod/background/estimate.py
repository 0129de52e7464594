"""What both default solvers do with a step's frames, before their own models come in."""

import torch
from torch import Tensor

from ..frames import Frames, chain
from ..motion import affine
from ..motion.align import Align
from ..motion.mosaic import Mosaic, Placement, View
from ..motion.warp import warp
from ..schedule import Step
from .live import follow
from .median import canvas_medians, still_median
from .memory import prefer_first_frames, remember
from .options import Options
from .samples import History
from .scene import Estimate, Reference, Registered, Scene
from .stopped import Remembered
from .tracking import keyframe_of
from .window import Window


def estimate_scene(
    frames: Frames, step: Step, last: Scene | None, tracker: Align, options: Options
) -> Estimate:
    """Register the frames on the background, which a fit first makes anew from its samples."""
    count = step.reported.stop
    if last is not None and not step.refit:
        return follow(frames, count, last, tracker, options)

    window = Window.of(frames, last, tracker, options)
    (background, covered), key = _background(window, count, last, options), slice(count - 1, count)
    clip, path, canvases, span = window.clip, window.path, window.canvases, window.candidates.span
    sampled, moving = window.trajectory.pick(window.chosen), window.moving.to(clip.scale)
    mosaic, placement, of_samples, of_key = Mosaic(*background), None, None, None
    if canvases is not None:
        mosaic = Mosaic.warpable(*background, options.sharp(clip.size))
        placement, of_samples = canvases.place(path), canvases.place_nearest(sampled, clip.size)
        of_key = Placement(placement.maps[:, key], placement.canvas[:, key])
        covered = covered.expand(-1, -1, -1, *clip.size) * (path.shots[:, key] == 0).view_as(moving)
        covered = warp(covered, path.poses[:, key], clip.size, mask=True)

    poses = path.poses if last is None else affine.compose(last.history.origin, path.poses)
    samples = Registered.of(window.sample_clip, of_samples, mosaic, moving)
    view, keyframe = mosaic.view(of_key, clip.size), None
    if options.align:
        keyframe = keyframe_of(tracker, clip, View(view.images, view.known * ~window.overlays))
    recent = (chain([frames.pick(key)]),)
    scene = Scene(
        clip.black,
        clip.scale,
        window.sensor,
        Reference(mosaic, of_key, poses[:, key], keyframe, moving),
        samples.usual_misfit(),
        Remembered(clip.restore(view.images), view.known, covered),
        History(window.samples, sampled.relative_to(path.pick(key)), span, poses[:, key], recent),
    )
    own = Registered.of(clip.pick(slice(-frames.length, None)), placement, mosaic, moving)
    return Estimate(scene, own, poses, samples, renewed=True)


def _background(
    window: Window, count: int, last: Scene | None, options: Options
) -> tuple[View, Tensor]:
    """The samples' median, set right by what came before, and ``Remembered.covered``."""
    still, covered = None, torch.zeros_like(window.clip.scale)
    if window.canvases is None or not (options.ask and window.travels.all()):
        still = still_median(window.sample_clip, options)
        if last is None and options.large_objects:
            still, held = prefer_first_frames(still, window.clip, options)
            covered = held * ~window.travels * count
    if window.canvases is None:
        assert still is not None
        median = still
    else:  # a still camera's clip is untouched, whatever its company
        median = canvas_medians(window, options)
        median = median if still is None else median.or_still(still, ~window.travels)
    if last is None:
        return median, covered
    return remember(median, window, last, count, options)
