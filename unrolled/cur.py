"""The robust CUR solvers, unrolled."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ..blocks import concatenate
from ..clip import Clip
from ..cur.paper import PaperRobustCUR
from ..cur.solver import RobustCUR
from ..functional.extremes import larger
from ..functional.filters import repeat_up
from ..fusing import fused
from ..plate import View
from ..scene import Scene
from ..solver import Parts, conceal
from ..steps import Factors
from .network import Network, Pretrained
from .prox import Prox, trim
from .spot_cues import SPOT_CUES, SpotCues, SpotSurvey, spot_detail
from .tiles import CONTEXT, Tiles, tile_count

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
        coverage: the share of each frame that the prox revises: the tiles where a target is most
            likely. At 1/32 it costs about a third of what it does at 1. A prox that is being
            trained sees whole frames.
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
        coverage: float = 1.0,
        caution: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(iterations=stages, **options)
        self.prox = Prox(SPOT_CUES, (16, 32, 32), factor=2, firm=1.0) if prox else None
        if not 0 < coverage <= 1:
            raise ValueError(f"coverage: expected above 0 and at most 1, got {coverage}")
        self.restraint, self.coverage, self.caution = restraint, coverage, caution
        self.unroll(
            tied, prox=prox, restraint=restraint, coverage=coverage, caution=caution, **options
        )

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
        # Outside the fused function, whose code for a boolean image is slow.
        detail, present = concatenate(((x, weight.bool()) for x, weight in runs), clip.length)
        survey = SpotSurvey.of(detail, scene)
        for parts in super().parts(scene, factors):
            frames = slice(start, start + parts.score.shape[2])
            images = (clip.luma(x) / clip.scale for x in (parts.foreground, parts.background))
            cues = survey.cues(frames, *images)
            revised = self.consult(cues, parts.score)
            score = self.restrain(revised, parts.score, cues, present[:, :, frames].to(revised))
            yield parts._replace(score=score)
            start = frames.stop

    @fused
    def glimpse(self, clip: Clip, view: View, factors: Factors) -> tuple[Tensor, Tensor]:
        _, residual, weight = self.subtract(clip, view, factors)
        return spot_detail(clip.luma(residual)) / clip.scale, weight

    def consult(self, cues: SpotCues, score: Tensor) -> Tensor:
        """The prox's score, or the classic one where the prox does not look."""
        size = score.shape[-2], score.shape[-1]
        if (count := tile_count(size, 1 if self.teaching_prox else self.coverage)) is None:
            return self.revise(cues, score)
        tiles = Tiles.choose(cues.promise(score), count, size)
        classic = tiles.cut(score, 1)
        revised = self.revise(cues.on(tiles), classic, margin=CONTEXT // 2)
        return tiles.add(score, revised - trim(classic, CONTEXT))

    @fused
    def revise(self, cues: SpotCues, score: Tensor, margin: int = 0) -> Tensor:
        assert self.prox is not None
        return self.prox(cues.channels(score), score, margin=margin)

    @fused
    def restrain(self, revised: Tensor, score: Tensor, cues: SpotCues, present: Tensor) -> Tensor:
        if self.restraint:
            doubt = score.clamp(min=-4).sub_(8).mul_((0.12 + 0.88 * cues.clutter()) / -8)
            revised = larger(revised.sub(doubt, alpha=self.restraint), score - _VETO)
        if (polarity := self.head.finder.polarity) != "both":
            wrong = cues.lean() * (1 if polarity == "bright" else -1) < 0
            revised = torch.where(repeat_up(wrong, 2, score), revised.minimum(score), revised)
        return conceal(revised - self.caution, present)
