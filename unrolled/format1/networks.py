"""Networks whose prox is a filter after the solver, blended with its score."""

import math
from typing import Any

from torch import Tensor

from ...background.scene import Registered
from ...fusing import fused
from ...ring.model import RingModel
from ...ring.solver import Evidence, Scorer
from ...schedule import Step
from ..cues import as_colour
from ..cur import RobustCURNet
from ..prox import Prox
from ..ring import TensorRingTVNet
from ..saving import saved_as
from ..spot_cues import SpotCues
from ..trails import Trails, extremes, grouped
from .object_cues import OBJECT_CUES, ObjectContext, ObjectCues
from .restraint import restrain_objects, restrain_targets


def _check(restraint: float) -> float:
    if not math.isfinite(restraint):
        raise ValueError(f"restraint: expected a finite number, got {restraint}")
    return restraint


@saved_as("TensorRingTVNet.format1")
class FilteredRingNet(TensorRingTVNet):
    """``restraint`` is the weight, from 0 to 1, that the classic score keeps against the prox's."""

    def __init__(
        self, stages: int = 3, *, prox: bool = True, restraint: float = 0.0, **options: Any
    ) -> None:
        super().__init__(stages, **options)
        self.prox = Prox(OBJECT_CUES, (16, 32, 32, 48), factor=1, firm=10.0) if prox else None
        self.restraint = _check(restraint)
        self.config |= {"prox": prox, "restraint": restraint}

    def scorer(
        self, evidence: Evidence, frames: Registered, model: RingModel, step: Step, past: Any
    ) -> tuple[Scorer, Any]:
        if self.prox is None:
            return super().scorer(evidence, frames, model, step, past)
        clip = frames.clip
        context = ObjectContext.of(evidence, past, clip.rgb, self.window)
        before = context.objects.shape[2] - step.length
        variance = as_colour(model.variance, clip.rgb)

        def score(run: slice) -> Tensor:
            background = clip.to_opponent(model.pooled.background(frames.crop(run)).images)
            background = as_colour(background + model.mean, clip.rgb)
            own = slice(before + run.start, before + run.stop)
            cues = context.cues(own, background, evidence.contrast[:, :, run], variance)
            return self.filter(frames.crop(run), cues, self.head(evidence.objects[:, :, run]))

        return score, context.before(before + step.reported.stop)

    @fused
    def filter(self, frames: Registered, cues: ObjectCues, score: Tensor) -> Tensor:
        revised = self.consult(self.prox, frames.clip.video, cues.channels(), score)
        if self.restraint:
            revised = restrain_objects(revised, score, self.restraint)
        return revised - self.caution


@saved_as("RobustCURNet.format1")
class FilteredCURNet(RobustCURNet):
    """``restraint`` is by how many logits the prox must be surer in a scene with clutter."""

    def __init__(
        self, stages: int = 3, *, prox: bool = True, restraint: float = 0.0, **options: Any
    ) -> None:
        super().__init__(stages, **options)
        self.prox = Prox(18, (16, 32, 32), factor=2, firm=1.0) if prox else None
        self.restraint = _check(restraint)
        self.config |= {"prox": prox, "restraint": restraint}

    def recalled(self, length: int) -> int:
        return max(self.reach, 40 - length)

    def trace(self, frames: slice, detail: Tensor) -> Trails:
        """Two kinds, of groups that do not tilt."""
        kinds = grouped(detail), grouped(grouped(detail), 2)
        sums = (extremes(x, range(x.shape[2]), 1, lambda own: lambda _: own) for x in kinds)
        return Trails(tuple(sums), (0, 0))

    def restrain(self, revised: Tensor, score: Tensor, cues: SpotCues, present: Tensor) -> Tensor:
        if self.restraint:
            revised = restrain_targets(revised, score, cues.clutter(), self.restraint)
        return super().restrain(revised, score, cues, present)
