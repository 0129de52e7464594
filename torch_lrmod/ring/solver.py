"""Moving objects by a tensor ring, total variation and l½."""

from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, cast

from torch import Tensor, nn

from ..blocks import blocks, crop, overlap
from ..clip import Clip
from ..functional.filters import repeat_up, smooth_up
from ..functional.shrink import gate
from ..fusing import fused
from ..loop import Loop
from ..memory import Memory, Stopped
from ..plate import View
from ..scene import Scene
from ..scene_solver import Alignment, SceneSolver
from ..solver import Parts, Solution, Solver, conceal
from ..steps import HalfShrink, TRCoreUpdate, TTVShrink
from ..values import Positive
from .iteration import RING_POOL, RingIteration, RingProblem, RingState
from .light import DARK
from .paper import PaperTensorRingTV
from .problem import Corrections, pose_problem, working_factor
from .ranks import check_ranks, fit_ranks

Scorer = Callable[[slice], Tensor]  # gives a run of frames their logits, at the working resolution

_RANKS = (3, 3, 8, 4)
_STOPPED = Stopped(
    faint=0.035, strong=0.25, own_share=0.35, drift=0.5, despite_motion=True, pixels=80_000
)


class ObjectHead(nn.Module):
    """Turn the smoothed evidence into a logit."""

    def __init__(self) -> None:
        super().__init__()
        self.margin = Positive(0.15)
        self.steepness = Positive(4.0)

    def forward(self, objects: Tensor) -> Tensor:
        return (objects - self.margin()) * self.steepness()


class TensorRingTV(SceneSolver):
    """Segment moving objects.

    The frames less the plate (the aligned temporal median, under each frame's own light) are split
    as ``L + S + W`` plus noise: a tensor ring ``L`` for slow changes, a dynamic background ``S``
    that is sparse in l½, and objects ``W`` that have little total variation.
    :class:`RingIteration` gives the updates.

    Args:
        ranks: of the ring's edges width-channel, channel-time, time-height and height-width, or
            one for all. The default is (3, 3, 8, 4), or less on a small clip.
        iterations: how many to run; with a tolerance, the most.
        tolerance: see :class:`Loop`.
        threshold: an object's least contrast, in units of the local noise.
        smoothness: the weight of total variation. More gives fewer specks and rounder outlines.
        align, hold, window, features: as for :class:`RobustCUR`.

    >>> import torch
    >>> video = torch.zeros(20, 32, 64)
    >>> for t in range(20):
    ...     video[t, 10:22, 2 * t : 2 * t + 12] = 1
    >>> from torch_lrmod import detections
    >>> detections(TensorRingTV()(video))[0][7]["centroids"]
    tensor([[19.5000, 15.5000]])
    """

    paper: ClassVar[Callable[..., Solver]] = PaperTensorRingTV  # the published model and settings
    sharp_pixels = 1 << 20  # the masks do not depend on it, and in colour it takes much memory
    finds_objects = True

    def __init__(
        self,
        ranks: int | Sequence[int] | None = None,
        *,
        iterations: int = 3,
        tolerance: float | None = None,
        threshold: float = 2.64,
        smoothness: float = 0.8,
        align: Alignment = "auto",
        hold: int = 1800,
        window: int = 100,
        features: bool = False,
    ) -> None:
        super().__init__(align, Memory(hold, _STOPPED), window, features)
        self.ranks = check_ranks(ranks, len(_RANKS))
        steps = TRCoreUpdate(0.003), HalfShrink(2.0), TTVShrink(smoothness, 0.3, steps=1, sweeps=4)
        self.loop = Loop(RingIteration(*steps, threshold), iterations, tolerance)
        self.head = ObjectHead()

    def stage(self, index: int) -> RingIteration:
        return cast(RingIteration, self.loop.stage(index))

    def split(self, scene: Scene) -> Solution:
        problem, corrections = pose_problem(scene)
        sizes = problem.coarse.shape[1:]
        start = self.stage(0).start(problem, fit_ranks(self.ranks, _RANKS, sizes))
        fitted, convergence = self.loop(start, problem)
        parts = self.parts(scene, fitted, corrections, self.scorer(problem, fitted))
        state = scene.state((fitted.variance + 1e-12).sqrt())
        return Solution(parts, scene.poses, fitted.ring.cores, convergence, state)

    def parts(
        self, scene: Scene, fitted: RingState, corrections: Corrections, scorer: Scorer
    ) -> Iterator[Parts]:
        """Score long runs of frames at the working resolution, and split short ones in full."""
        last = self.stage(self.loop.iterations - 1)
        for run in blocks(scene.clip.length, fitted.objects, weight=12):
            if not overlap(run, scene.reported):
                continue
            share = last.dynamic_share(fitted.contrast[:, :, run])
            found = fitted.changes[:, :, run], share, scorer(run)
            for part in scene.clip.crop(run).blocks():
                frames = slice(run.start + part.start, run.start + part.stop)
                if overlap(frames, scene.reported):
                    clip, view = scene.clip.crop(frames), scene.plate.facing(frames)
                    own = crop(corrections, frames, scene.clip.length)
                    parts = self.finish(clip, view, own, *(x[:, :, part] for x in found))
                    yield parts.within(frames, scene.reported)

    def scorer(self, problem: RingProblem, fitted: RingState) -> Scorer:
        return lambda frames: self.head(fitted.objects[:, :, frames])

    @fused
    def finish(
        self,
        clip: Clip,
        view: View,
        corrections: Corrections,
        changes: Tensor,
        share: Tensor,
        score: Tensor,
    ) -> Parts:
        """Bring a run of frames back to full resolution."""
        factor, (values, weight) = working_factor(clip.size), clip.pixels()
        last = self.stage(self.loop.iterations - 1)
        repair, light, exposure = corrections
        changes = clip.restore(clip.from_opponent(changes) * exposure + view.offset)
        light = light * (exposure * clip.scale)
        offset = smooth_up(changes, RING_POOL, score).add(light, alpha=DARK)
        gain = repeat_up(light, factor, values) + view.gain * clip.scale
        empty = view.images if repair is None else view.images + repair
        background = repeat_up(offset, factor, values).addcmul_(gain, empty)
        residual, weight = values - background, weight * view.known
        score = smooth_up(score, factor, values)
        inside = gate(score, last.gate_width) * weight
        share = repeat_up(share, factor, values) * (weight - inside)
        return Parts(background, residual * inside, residual * share, conceal(score, weight))
