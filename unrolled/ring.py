"""The tensor ring solvers, unrolled."""

from typing import Any, Self

from torch import Tensor

from ..background.scene import Registered
from ..fusing import fused
from ..ring.model import RingModel
from ..ring.paper import PaperTensorRingTV
from ..ring.solver import Evidence, Scorer, TensorRingTV
from ..schedule import Step
from .format1.object_cues import OBJECT_CUES, ObjectContext, ObjectCues, as_colour
from .format1.restraint import restrain_objects
from .network import Network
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
        prox: revise the score by a :class:`Prox`, at the working resolution.
        restraint: the weight, from 0 to 1, that the classic score keeps against the prox's. Alone,
            a prox is too sure of itself on scenes unlike those that it learned from. Any restraint
            also keeps it away from where the classic solver sees nothing stir.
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

    @classmethod
    def pretrained(cls, weights: Weights = "prox", **options: Any) -> Self:
        """The trained network, frozen, as :meth:`RobustCURNet.pretrained` gives its own."""
        return load_shipped("ring", weights, options)

    def scorer(
        self, evidence: Evidence, frames: Registered, model: RingModel, step: Step, past: Any
    ) -> tuple[Scorer, Any]:
        classic, _ = super().scorer(evidence, frames, model, step, None)
        if self.prox is None:
            return lambda run: classic(run) - self.caution, None
        clip = frames.clip
        context = ObjectContext.of(evidence, past, clip.rgb, self.window)
        before = context.objects.shape[2] - step.length
        variance = as_colour(model.variance, clip.rgb)

        def score(run: slice) -> Tensor:
            background = clip.to_opponent(model.pooled.background(frames.crop(run)).images)
            background = as_colour(background + model.mean, clip.rgb)
            own = slice(before + run.start, before + run.stop)
            cues = context.cues(own, background, evidence.contrast[:, :, run], variance)
            return self.revise(cues, classic(run))

        return score, context.before(before + step.reported.stop)

    @fused
    def revise(self, cues: ObjectCues, score: Tensor) -> Tensor:
        assert self.prox is not None
        revised = self.prox(cues.channels(), score)
        if self.restraint:
            revised = restrain_objects(revised, score, self.restraint)
        return revised - self.caution
