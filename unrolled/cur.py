"""The robust CUR solvers, unrolled."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ..blocks import concatenate
from ..clip import Clip
from ..cur.paper import PaperRobustCUR
from ..cur.solver import RobustCUR
from ..functional.filters import repeat_up
from ..fusing import fused
from ..plate import View
from ..scene import Scene
from ..solver import Parts, conceal
from ..steps import Factors
from .network import Network, Pretrained
from .prox import Prox
from .spot_cues import SPOT_CUES, SpotCues, SpotSurvey, spot_detail

_VETO = 5.0  # the most that a restrained prox may take off the classic score


class PaperRobustCURNet(Network, PaperRobustCUR):
    """The published algorithm, unrolled. The arguments are as for :class:`RobustCURNet`."""

    def __init__(self, stages: int = 4, *, tied: bool = False, **options: Any) -> None:
        super().__init__(iterations=stages, **options)
        self.prox = None
        self.unroll(tied, **options)


class RobustCURNet(Pretrained, RobustCUR):
    """:class:`RobustCUR` as a network.

    Args:
        stages: how many iterations to stack.
        tied: they share their values, which then load into :class:`RobustCUR`.
        prox: revise the score by a :class:`Prox`, which sees the residual after the merge.
        restraint: by how many logits the prox must be surer in a scene with clutter, where the
            classic score is 0. Any restraint also keeps what that score is sure of.
        caution: taken off the score. Raise it for fewer false alarms.
        options: as for :class:`RobustCUR`.

    >>> video = torch.rand(12, 32, 32)
    >>> torch.equal(RobustCURNet(prox=True)(video).score, RobustCUR()(video).score)
    True
    """

    paper = PaperRobustCURNet
    shipped_as = "cur"

    def __init__(
        self,
        stages: int = 3,
        *,
        tied: bool = False,
        prox: bool = False,
        restraint: float = 0.0,
        caution: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(iterations=stages, **options)
        self.prox = Prox(SPOT_CUES, (16, 32, 32), factor=2, firm=1.0) if prox else None
        self.restraint, self.caution = restraint, caution
        self.unroll(tied, prox=prox, restraint=restraint, caution=caution, **options)

    def parts(self, scene: Scene, factors: Factors) -> Iterator[Parts]:
        if self.prox is None:
            for parts in super().parts(scene, factors):
                yield parts._replace(score=parts.score - self.caution)
            return
        # Dim targets show only over many frames, so the whole window is looked through first.
        clip, start = scene.clip, scene.reported.start
        runs = (
            self.glimpse(clip.crop(b), scene.plate.facing(b), factors.crop(b))
            for b in clip.blocks()
        )
        detail, present = concatenate(runs, clip.length)
        survey = SpotSurvey.of(detail, scene)
        for parts in super().parts(scene, factors):
            frames = slice(start, start + parts.score.shape[2])
            images = (clip.luma(x) / clip.scale for x in (parts.foreground, parts.background))
            score = self.revise(survey.cues(frames, *images), parts.score, present[:, :, frames])
            yield parts._replace(score=score)
            start = frames.stop

    @fused
    def glimpse(self, clip: Clip, view: View, factors: Factors) -> tuple[Tensor, Tensor]:
        _, residual, weight = self.subtract(clip, view, factors)
        return spot_detail(clip.luma(residual)) / clip.scale, weight > 0

    @fused
    def revise(self, cues: SpotCues, score: Tensor, present: Tensor) -> Tensor:
        assert self.prox is not None
        revised = self.prox(cues.channels(score), score)
        if self.restraint:
            doubt = (1 - score.clamp(min=-4) / 8) * (0.12 + 0.88 * cues.clutter())
            revised = torch.maximum(revised - self.restraint * doubt, score - _VETO)
        if (polarity := self.head.finder.polarity) != "both":
            wrong = cues.lean() * (1 if polarity == "bright" else -1) < 0
            revised = torch.where(repeat_up(wrong, 2, score), revised.minimum(score), revised)
        return conceal(revised - self.caution, present.to(score.dtype))
