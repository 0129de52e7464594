"""The tensor ring solvers, unrolled."""

from typing import Any, Self

import torch
from torch import Tensor

from ..background.scene import Registered
from ..blocks import blocks, concatenate, crop
from ..functional.filters import smooth_up
from ..fusing import fused
from ..ring.iteration import RingIteration, RingProblem, RingState
from ..ring.light import CELL
from ..ring.model import RingModel
from ..ring.paper import PaperTensorRingTV
from ..ring.solver import Evidence, Scorer, TensorRingTV
from ..ring.working import Pooled, Working
from ..schedule import Step
from ..trees import map_tensors
from .cues import as_colour
from .network import Network
from .object_cues import REACH, Motion, habits, object_cues, sample_cues
from .object_prox import LearnedState, ObjectProx
from .prox import Prox
from .saving import Weights, load_shipped, saved_as


@saved_as("TensorRingTVNet.paper")
class PaperTensorRingTVNet(Network, PaperTensorRingTV):
    """The published ADMM, unrolled. The arguments are as for :class:`TensorRingTVNet`."""

    def __init__(
        self, stages: int = 10, *, tied: bool = False, gate_width: float = 0.0, **options: Any
    ) -> None:
        super().__init__(iterations=stages, **options)
        self.prox = None
        self.unroll(tied, gate_width=gate_width, **options)


@saved_as("TensorRingTVNet")
class TensorRingTVNet(Network, TensorRingTV):
    """:class:`TensorRingTV` as a network.

    Args:
        stages: how many iterations to stack.
        tied: they share their values, which then load into :class:`TensorRingTV`.
        prox: make each stage's sparse step an :class:`ObjectProx`, whose mask weights the refit
            that follows. The same one then scores the frames.
        gate_width: about 0.1 smooths the hard decisions, so that gradients pass through them.
        caution: taken off the score. Raise it for fewer false alarms.
        options: as for :class:`TensorRingTV`.
    """

    paper = PaperTensorRingTVNet

    def __init__(
        self,
        stages: int = 3,
        *,
        tied: bool = False,
        prox: bool = False,
        gate_width: float = 0.0,
        caution: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(iterations=stages, **options)
        self.prox: Prox | None = ObjectProx() if prox else None
        self.caution = caution
        self.unroll(tied, prox=prox, gate_width=gate_width, caution=caution, **options)

    @classmethod
    def pretrained(cls, weights: Weights = "prox", **options: Any) -> Self:
        """The trained network, frozen, as :meth:`RobustCURNet.pretrained` gives its own."""
        return load_shipped("ring", weights, options)

    def iterate(
        self,
        start: RingState,
        problem: RingProblem,
        samples: Registered,
        pooled: Pooled,
        last: RingModel | None,
    ) -> RingModel:
        if not isinstance(prox := self.prox, ObjectProx):
            return super().iterate(start, problem, samples, pooled, last)
        clip, cells, whole = samples.clip, problem.samples, Working.of(samples, pooled).residual
        median = clip.to_opponent(cells.background.images)

        def stage(iteration: RingIteration, state: LearnedState, _: object) -> LearnedState:
            usual = habits(state.ring, problem, state.taken, samples.moving)
            cues = sample_cues(state.ring, problem, median, usual, clip.rgb)
            before = self.head(state.ring.objects)
            after = self.consult(prox, clip.video, cues, before, final=False)
            # The order of events has shown a thing to be there, which one sample cannot gainsay.
            after = after.addcmul((before - after).relu(), problem.held)
            ring, *learned = prox.refit(state, before, after, cells, whole)
            objects = ring.objects + (after - before) * cells.weight / self.head.steepness()
            return LearnedState(iteration(ring._replace(objects=objects), problem), *learned)

        taken = self.head(start.objects).sigmoid().mean(2, keepdim=True)
        first = LearnedState(start, torch.zeros_like(whole[:, :, :1]), taken)
        (fitted, detail, taken), convergence = self.loop(first, problem, stage)
        model = RingModel.of(fitted, convergence, cells, pooled, last)
        usual = smooth_up(habits(fitted, problem, taken, samples.moving), CELL, whole)
        return model._replace(mean=model.mean + detail, habits=usual)

    def scorer(
        self, evidence: Evidence, frames: Registered, model: RingModel, step: Step, past: Any
    ) -> tuple[Scorer, Any]:
        if self.prox is None:
            return lambda run: self.head(evidence.objects[:, :, run]) - self.caution, None
        background, residual = (
            _background(frames, model),
            as_colour(evidence.residual, frames.clip.rgb),
        )
        motion = Motion(residual[:, :1], background[:, :1] + residual[:, :1], evidence.objects)
        if past is not None:
            motion = map_tensors(lambda *x: torch.cat(x, 2), past, motion)
        before = motion.luma.shape[2] - step.length
        own = frames.clip.video, residual, background, evidence.gains, evidence.contrast

        def score(run: slice) -> Tensor:
            near = slice(max(0, before + run.start - REACH), before + run.stop + REACH)
            within = slice(before + run.start - near.start, before + run.stop - near.start)
            nearby = Motion(*(x[:, :, near] for x in motion))
            return self.revise(*crop(own, run, step.length), model.habits, nearby, within)

        end = before + step.reported.stop
        return score, Motion(*(x[:, :, max(0, end - REACH) : end].clone() for x in motion))

    @fused
    def revise(self, video: Tensor, *seen: Any) -> Tensor:
        """``seen`` is the arguments of :func:`object_cues`."""
        *_, motion, frames = seen
        score = self.head(motion.objects[:, :, frames])
        return self.consult(self.prox, video, object_cues(*seen), score) - self.caution


def _background(frames: Registered, model: RingModel) -> Tensor:
    """As each frame sees it, in luma and chroma. A still camera's one serves for all."""

    def of(run: slice) -> Tensor:
        images = frames.clip.to_opponent(model.pooled.background(frames.crop(run)).images)
        return as_colour(images + model.mean, frames.clip.rgb)

    length = 1 if frames.placement is None else frames.clip.length
    return concatenate(map(of, blocks(length, model.variance, weight=4)), length)
