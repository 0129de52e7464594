"""The frames that a fit can draw on: normalised, located, and sampled."""

from typing import NamedTuple, Self

from torch import Tensor

from ..frames import Frames, chain
from ..motion.align import Align
from ..motion.canvases import Canvases
from ..motion.trajectory import Trajectory
from .clip import Clip
from .options import Options
from .samples import Candidates
from .scene import Scene
from .sensor import Sensor, find_blinking, find_overlays
from .tracking import pooled_luma

_FRAMES_PER_CANVAS = 12  # when shapes must be fixed: enough for a pan of 2% of the frame per frame


class Window(NamedTuple):
    """Poses and shots are counted from the last fit's keyframe, or from the first frame."""

    candidates: Candidates
    clip: Clip  # of all the candidates; the step's own frames come last
    trajectory: Trajectory
    path: Trajectory  # of the step's own frames
    chosen: Tensor  # (B, K): the samples' numbers
    samples: Frames
    sensor: Sensor
    overlays: Tensor  # what is not to be registered on
    moving: Tensor  # (B, 1, 1, 1, 1), boolean
    travels: Tensor  # likewise: it moves, or there is a cut, so that one image will not do
    canvases: Canvases | None

    @classmethod
    def of(cls, frames: Frames, last: Scene | None, tracker: Align, options: Options) -> Self:
        history = None if last is None else last.history
        candidates = Candidates.gather(history, frames, options.window)
        clip = Clip.robust(candidates.frames, options.rgb, options.ask)
        suspected, overlays = find_overlays(clip)
        if options.align:
            runs = [clip.pick(slice(candidates.old, None))]
            if history is not None:
                earlier = chain(history.recent[:1] if candidates.joined else history.recent)
                runs.insert(0, Clip.of(earlier, clip.rgb, options.ask, clip.black, clip.scale))
            luma = pooled_luma(tracker, [run.without(suspected, options.ask) for run in runs])
            trajectory = candidates.trajectory(history, tracker(*luma, clip.size, ask=options.ask))
        else:
            trajectory = Trajectory.still(clip.scale, clip.length)

        path = trajectory.pick(slice(-frames.length, None))
        same_shots = trajectory.shots >= path.shots[:, :1]
        moving = (trajectory.moved() & same_shots).any(1).view_as(clip.scale)
        travels = moving | (path.shots[:, -1] > path.shots[:, 0]).view_as(moving)
        canvases = None
        if options.align and (not options.ask or travels.any()):
            count = None if options.ask else 2 + frames.length // _FRAMES_PER_CANVAS
            canvases = Canvases.plan(path, clip.size, count)

        blinking = None
        if not options.large_objects:
            blinking = find_blinking(clip, None if last is None else last.sensor.blinking)
        sensor = Sensor.of(overlays, blinking, moving, options)
        chosen = candidates.choose(same_shots)
        samples = candidates.frames.pick(chosen)
        located = trajectory, path, chosen, samples, sensor, suspected, moving, travels, canvases
        return cls(candidates, sensor.mask(clip), *located)

    @property
    def sample_clip(self) -> Clip:
        return self.sensor.mask(self.clip.with_frames(self.samples))
