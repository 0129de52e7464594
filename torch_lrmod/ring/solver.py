"""Moving objects by a tensor ring, total variation and l½."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..functional.filters import blur, repeat_up, smooth_up
from ..functional.ring import ring_start
from ..functional.shrink import gate
from ..functional.tv import tv_dual
from ..loop import Loop
from ..memory import Memory
from ..scene import Scene
from ..scene_solver import Alignment, SceneSolver
from ..solver import Parts, Solution
from ..steps import HalfShrink, Ring, TRCoreUpdate, TTVShrink
from ..values import Positive
from .iteration import RING_POOL, RingIteration, RingProblem, RingState
from .paper import PaperTensorRingTV
from .problem import pose_problem, working_factor
from .ranks import check_ranks, fit_ranks

_RANKS = (3, 3, 8, 4)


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

    The frames less the plate (the aligned temporal median) are split as ``L + S + W`` plus noise:
    a tensor ring ``L`` for changes of light, a dynamic background ``S`` that is sparse in l½, and
    objects ``W`` that have little total variation. :class:`RingIteration` gives the updates.

    Args:
        ranks: of the ring's edges width-channel, channel-time, time-height and height-width, or
            one for all. The default is (3, 3, 8, 4), or less on a small clip.
        iterations: how many to run; with a tolerance, the most.
        tolerance: see :class:`Loop`.
        threshold: an object's least contrast, in units of the local noise.
        smoothness: the weight of total variation. More gives fewer specks and rounder outlines.
        align, hold, window, features: as for :class:`RobustCUR`.

    >>> video = torch.zeros(20, 32, 64)
    >>> for t in range(20):
    ...     video[t, 10:22, 2 * t : 2 * t + 12] = 1
    >>> out = TensorRingTV()(video)
    >>> bool((out.mask[0, 0] == video).float().mean() > 0.98)
    True
    """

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
        super().__init__(align, Memory(hold, faint=0.035, strong=0.25), window, features)
        self.ranks = check_ranks(ranks, len(_RANKS))
        steps = TRCoreUpdate(0.003), HalfShrink(2.0), TTVShrink(smoothness, 0.3, steps=3)
        self.iteration = RingIteration(*steps, threshold)
        self.loop = Loop(self.iteration, iterations, tolerance)
        self.head = ObjectHead()

    @staticmethod
    def paper(**options: Any) -> PaperTensorRingTV:
        """The published model and settings. :class:`PaperTensorRingTV` lists the options."""
        return PaperTensorRingTV(**options)

    def split(self, scene: Scene) -> Solution:
        clip, factor = scene.clip, working_factor(scene.clip.size)
        problem, repair = pose_problem(scene, factor)
        fitted, convergence = self.loop(self.start(problem), problem)

        def parts(frames: slice) -> Parts:
            values, weight = clip.read(frames)
            objects = fitted.objects[:, :, frames]
            changes = smooth_up(clip.from_opponent(fitted.changes[:, :, frames]), RING_POOL, objects)
            background = scene.plate.render(frames) + repeat_up(changes, factor, values)
            background = background if repair is None else background + repair
            score = smooth_up(self.head(objects), factor, values)
            residual = values - background
            foreground = residual * gate(score, self.iteration.gate_width)
            share = self.iteration.dynamic_share(fitted.contrast[:, :, frames])
            dynamic = (residual - foreground) * repeat_up(share, factor, values)
            return Parts(background, foreground, dynamic, score, weight * scene.plate.sees(frames))

        state = scene.state((fitted.variance + 1e-12).sqrt())
        blocks = (parts(frames) for frames in clip.blocks(scene.reported))
        return Solution(clip, blocks, scene.poses, fitted.ring.cores, convergence, state)

    def start(self, problem: RingProblem) -> RingState:
        """The plate alone as background, and whatever departs from it as objects."""
        ring = Ring(ring_start(problem.coarse, fit_ranks(self.ranks, _RANKS, problem.coarse.shape[1:])))
        contrast = self.iteration.contrast(problem.residual, problem.variance, problem.empty, problem.rgb)
        objects = blur(self.iteration.evidence(contrast, problem))
        changes = torch.zeros_like(problem.coarse)
        return RingState(ring, changes, problem.variance, contrast, objects, tv_dual(objects))
