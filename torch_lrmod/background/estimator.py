"""The part of a fit that both default solvers share, up to where their iterations start."""

from typing import Literal

import torch
from torch import Tensor, nn

from ..frames import Frames, chain
from ..motion import affine
from ..motion.align import Align
from ..motion.canvases import Canvases
from ..motion.mosaic import Mosaic, Placement, View
from ..motion.trajectory import Trajectory
from ..motion.warp import warp
from ..schedule import Step
from ..values import check_count
from .clip import Clip
from .live import follow, keyframe_of, pooled_luma
from .median import canvas_medians, still_median
from .memory import prefer_first_frames, remember
from .samples import Candidates, History
from .scene import Estimate, Reference, Registered, Scene
from .sensor import Sensor, find_blinking, find_overlays
from .stopped import OBJECTS, TARGETS, Remembered

Alignment = bool | Literal["auto"]

_FRAMES_PER_CANVAS = 12  # when shapes must be fixed: enough for a pan of 2% of the frame per frame


def check_align(align: Alignment) -> Alignment:
    if align not in (True, False, "auto"):
        raise ValueError(f"align: expected True, False or 'auto', got {align!r}")
    return align


class SceneEstimator(nn.Module):
    """Normalise, follow the camera, choose samples, and start the background from their median.

    Args:
        hold: for how many frames a thing that stops stays in the foreground.
        large_objects: they may mislead registration, and win a median.
    """

    def __init__(self, hold: int, large_objects: bool) -> None:
        super().__init__()
        self.hold = check_count("hold", hold, least=0)
        self.large_objects = large_objects
        self.tracker = Align(large_objects=large_objects)

    def forward(
        self,
        frames: Frames,
        step: Step,
        last: Scene | None,
        align: Alignment,
        window: int,
        rgb: bool,
    ) -> Estimate:
        ask, count = _asks(align), step.reported.stop
        if last is not None and not step.refit:
            return follow(self.tracker, last, frames, count, rgb, ask)

        history = None if last is None else last.history
        candidates = Candidates.gather(history, frames, window)
        clip, own = Clip.robust(candidates.frames, rgb, ask), slice(-frames.length, None)
        overlays = find_overlays(clip)
        trajectory = self.track(clip, candidates, history, overlays.suspected, align)
        path = trajectory.pick(own)
        same_shots = trajectory.shots >= path.shots[:, :1]
        moving = (trajectory.moved() & same_shots).any(1).view_as(clip.scale)
        blinking = (
            None if self.large_objects else find_blinking(clip, last and last.sensor.blinking)
        )
        sensor = Sensor.of(overlays.certain, blinking, moving, bool(align), ask)
        chosen = candidates.choose(same_shots)
        samples, sampled = candidates.frames.pick(chosen), trajectory.pick(chosen)
        clip, sample_clip = sensor.mask(clip), sensor.mask(clip.with_frames(samples))

        travels = moving | (path.shots[:, -1] > path.shots[:, 0]).view_as(moving)
        canvases = None
        if align and (not ask or travels.any()):
            canvases = Canvases.plan(
                path, clip.size, None if ask else 2 + frames.length // _FRAMES_PER_CANVAS
            )
        start, covered = None, torch.zeros_like(clip.scale)
        if canvases is None or not (ask and travels.all()):
            start = still_median(sample_clip, self.large_objects, ask)
            if last is None and self.large_objects:
                start, held = prefer_first_frames(start, clip, self.hold)
                covered = held * ~travels * count
        if canvases is not None:
            moved = canvas_medians(clip, trajectory, candidates, canvases, self.large_objects, ask)
            start = moved if start is None else moved.or_still(start, ~travels)
        assert start is not None
        if last is not None:
            usable = self.can_remember(path, canvases, moving)
            stopped, elapsed = (
                OBJECTS if self.large_objects else TARGETS,
                last.history.elapsed + count,
            )
            start, covered = remember(
                start, canvases, clip, last.remembered, usable, stopped, self.hold, elapsed
            )

        key, moving = slice(count - 1, count), moving.to(clip.scale)
        placement = on_samples = on_key = None
        if canvases is None:
            mosaic = Mosaic(*start)
        else:
            mosaic = Mosaic.warpable(*start, self.tracker.sharp_for(clip.size))
            placement, on_samples = canvases.place(path), canvases.place_nearest(sampled, clip.size)
            on_key = Placement(*(x[:, key] for x in placement))
            covered = covered.expand(-1, -1, -1, *clip.size) * (path.shots[:, key] == 0).view_as(
                moving
            )
            covered = warp(covered, path.poses[:, key], clip.size, mask=True)
        poses = path.poses if last is None else affine.compose(last.history.origin, path.poses)
        view, registered = (
            mosaic.view(on_key, clip.size),
            Registered.of(sample_clip, on_samples, mosaic, moving),
        )
        keyframe = None
        if align:
            keyframe = keyframe_of(
                self.tracker, clip, View(view.images, view.known * ~overlays.suspected)
            )
        scene = Scene(
            clip.black,
            clip.scale,
            sensor,
            Reference(mosaic, on_key, poses[:, key], keyframe, moving),
            registered.usual_misfit(),
            Remembered(clip.restore(view.images), view.known, covered, candidates.span),
            History(
                samples,
                sampled.relative_to(path.pick(key)),
                candidates.span,
                poses[:, key],
                (chain([frames.pick(key)]),),
            ),
        )
        own_frames = Registered.of(clip.pick(own), placement, mosaic, moving)
        return Estimate(scene, own_frames, poses, registered, renewed=True)

    def track(
        self,
        clip: Clip,
        candidates: Candidates,
        history: History | None,
        overlays: Tensor,
        align: Alignment,
    ) -> Trajectory:
        """The candidates' poses and shots, from the last keyframe."""
        if not align:
            return Trajectory.still(clip.scale, clip.length)
        ask, runs = _asks(align), [clip.pick(slice(candidates.old, None))]
        if history is not None:
            earlier = history.recent[:1] if candidates.joined else history.recent
            runs.insert(0, Clip.of(chain(earlier), clip.rgb, ask, clip.black, clip.scale))
        luma = pooled_luma(self.tracker, [run.without(overlays, ask) for run in runs])
        return candidates.trajectory(history, self.tracker(*luma, clip.size, ask=ask))

    def can_remember(self, path: Trajectory, canvases: Canvases | None, moving: Tensor) -> Tensor:
        usable = path.shots[:, 0] == 0
        if (
            canvases is not None
        ):  # a camera that travels leaves the old view, whose border is a seam
            usable = usable & ((canvases.owner == 0) == (path.shots == 0)).all(1)
        # From one fit to the next, a moving camera's backgrounds differ by specks like targets.
        return usable.view_as(moving) & (~moving | self.large_objects)


def _asks(align: Alignment) -> bool:
    """Whether the host may wait for the device's answers, to skip needless work."""
    return align == "auto" and not torch.compiler.is_compiling()
