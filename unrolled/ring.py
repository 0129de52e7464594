"""The tensor ring solvers, unrolled."""

from typing import Any

import torch
from torch import Tensor

from ..functional.filters import blur, dilate, max_pool, smooth_up
from ..fusing import fused
from ..ring.iteration import RingProblem, RingState
from ..ring.paper import PaperTensorRingTV
from ..ring.solver import Scorer, TensorRingTV
from .network import Network, Pretrained
from .object_cues import OBJECT_CUES, ObjectCues, ObjectSurvey
from .prox import Prox

_LENIENCE = 1.6  # with the prox there to refuse clutter, the classic score can ask for less
_CALM = -3.0  # noise alone keeps the smoothed classic score below this


class PaperTensorRingTVNet(Network, PaperTensorRingTV):
    """The published ADMM, unrolled. The arguments are as for :class:`TensorRingTVNet`."""

    def __init__(
        self, stages: int = 10, *, tied: bool = False, gate_width: float = 0.0, **options: Any
    ) -> None:
        super().__init__(iterations=stages, **options)
        self.prox = None
        self.unroll(tied, gate_width=gate_width, **options)


class TensorRingTVNet(Pretrained, TensorRingTV):
    """:class:`TensorRingTV` as a network.

    Args:
        stages: how many iterations to stack.
        tied: they share their values, which then load into :class:`TensorRingTV`.
        prox: revise the score by a :class:`Prox`, at the working resolution.
        restraint: the weight, from 0 to 1, that the classic score keeps against the prox's. Alone,
            a prox is too sure of itself on scenes unlike those that it learned from. Any restraint
            also keeps it away from where the classic solver sees nothing stir.
        gate_width: about 0.1 smooths the hard decisions, so that gradients pass through them.
        caution: taken off the score. Raise it for fewer false alarms.
        options: as for :class:`TensorRingTV`.
    """

    paper = PaperTensorRingTVNet
    shipped_as = "ring"

    def __init__(
        self,
        stages: int = 3,
        *,
        tied: bool = False,
        prox: bool = False,
        restraint: float = 0.0,
        gate_width: float = 0.0,
        caution: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(iterations=stages, **options)
        self.prox = Prox(OBJECT_CUES, (16, 32, 32, 48), factor=1, firm=10.0) if prox else None
        self.restraint, self.caution = restraint, caution
        options |= {"prox": prox, "restraint": restraint, "caution": caution}
        self.unroll(tied, gate_width=gate_width, **options)

    def scorer(self, problem: RingProblem, fitted: RingState) -> Scorer:
        classic = super().scorer(problem, fitted)
        if self.prox is None:
            return lambda frames: classic(frames) - self.caution
        survey = ObjectSurvey.of(problem, fitted)
        return lambda frames: self.revise(survey.cues(frames), classic(frames))

    @fused
    def revise(self, cues: ObjectCues, score: Tensor) -> Tensor:
        assert self.prox is not None
        revised = self.prox(cues.channels(), score)
        if self.restraint:
            # In heavy noise the prox would mark a still thing for its shape alone.
            stir = smooth_up(dilate(max_pool(blur(blur(score), 2), 4), 2), 4, score) - _CALM
            revised = torch.minimum(revised.lerp(score + _LENIENCE, self.restraint), 4 * stir)
        return revised - self.caution
