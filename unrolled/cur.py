"""The robust CUR solvers, unrolled."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor

from ..background.clip import Clip
from ..background.scene import Estimate, Registered
from ..blocks import concatenate
from ..cur.iteration import CURIteration, CURProblem, CURState, Strip
from ..cur.paper import PaperRobustCUR
from ..cur.solver import CURModel, RobustCUR
from ..functional.filters import repeat_up
from ..fusing import fused
from ..loop import Convergence
from ..motion.mosaic import Mosaic
from ..result import Parts, conceal
from ..steps import Factors
from .cues import squash
from .network import Network
from .prox import Prox, trim
from .saving import Weights, load_shipped, saved_as
from .spot_cues import SpotContext, SpotCues, prewhiten, spot_detail
from .spot_prox import SpotProx
from .tiles import CONTEXT, Tiles, tile_count
from .trails import SPAN, Trails

# A sample's score before the prox. A pixel that is at all likelier to be a target is best left out.
_RARE = -4.0


@saved_as("RobustCURNet.paper")
class PaperRobustCURNet(Network, PaperRobustCUR):
    """The published algorithm, unrolled. The arguments are as for :class:`RobustCURNet`."""

    def __init__(self, stages: int = 4, *, tied: bool = False, **options: Any) -> None:
        super().__init__(iterations=stages, **options)
        self.prox = None
        self.unroll(tied, **options)


@saved_as("RobustCURNet")
class RobustCURNet(Network, RobustCUR):
    """:class:`RobustCUR` as a network.

    Args:
        stages: how many iterations to stack.
        tied: they share their values, which then load into :class:`RobustCUR`.
        prox: add a :class:`SpotProx`. In each stage its mask keeps targets out of the refit, and
            after the merge it scores the frames.
        coverage: the share of each frame that the prox revises: the tiles where a target is most
            likely. At 1/32 it sees about half of the pixels, with context. A prox that is being
            trained sees whole frames.
        caution: taken off the score. Raise it for fewer false alarms.
        options: as for :class:`RobustCUR`.

    >>> video = torch.rand(12, 32, 32)
    >>> torch.equal(RobustCURNet(prox=True)(video).score, RobustCUR()(video).score)
    True
    """

    paper = PaperRobustCURNet

    def __init__(
        self,
        stages: int = 3,
        *,
        tied: bool = False,
        prox: bool = False,
        coverage: float = 1.0,
        caution: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(iterations=stages, **options)
        self.prox: Prox | None = SpotProx() if prox else None
        if not 0 < coverage <= 1:
            raise ValueError(f"coverage: expected above 0 and at most 1, got {coverage}")
        self.coverage, self.caution = coverage, caution
        self.unroll(tied, prox=prox, coverage=coverage, caution=caution, **options)

    @classmethod
    def pretrained(cls, weights: Weights = "prox", **options: Any) -> Self:
        """The trained network, frozen. ``requires_grad_()`` frees it for fine-tuning.

        Args:
            weights: ``"prox"`` is the most accurate. ``"scalars"`` has learned only the classic
                solver's own values, and is as fast as that.
            options: those that leave the weights as they are, such as ``caution`` or ``align``.
        """
        return load_shipped("cur", weights, options)

    def iterate(
        self, start: CURState, problem: CURProblem, samples: Clip
    ) -> tuple[CURState, Convergence]:
        if not isinstance(prox := self.prox, SpotProx):
            return super().iterate(start, problem, samples)

        def stage(iteration: CURIteration, state: CURState, _: object) -> CURState:
            values, weight = problem.frames
            residual = (values.mT - state.frames.images((-1, 1))[..., 0]) * weight.mT
            cues = squash(samples.luma(residual.unflatten(3, samples.size)) / 2)
            prior = torch.full_like(cues, _RARE)
            raised = self.consult(prox.samples, samples.video, cues, prior, final=False) - prior
            # Unlike a ReLU, this has a slope at 0, where an untrained prox stands.
            clear = 1 - torch.where(raised < 0, 0, raised).tanh().flatten(3).mT
            return iteration(state, problem._replace(frames=Strip(values, weight * clear)))

        return self.loop(start, problem, stage)

    def split(
        self, estimate: Estimate, model: CURModel, factors: Factors, reported: slice, past: Any
    ) -> Iterator[tuple[Parts, Any]]:
        (peaks, earlier), frames = past or (None, None), estimate.frames
        classic = super().split(estimate, model, factors, reported, peaks)
        if self.prox is None:
            for parts, peaks in classic:
                yield parts._replace(score=parts.score - self.caution), (peaks, None)
            return
        # Dim targets show only over many frames, so the whole step is looked through first.
        clip, start = frames.clip, reported.start
        runs = (
            self.detail(frames.crop(b), estimate.mosaic, factors.crop(b)) for b in clip.blocks()
        )
        # Outside the fused function, whose code for a boolean image is slow.
        detail, present = concatenate(((x, weight.bool()) for x, weight in runs), clip.length)
        places = estimate.poses[..., 2]
        if earlier is not None:
            kept = self.recalled(clip.length)
            detail = torch.cat([earlier[0][:, :, -kept:] / clip.scale, detail], 2)
            places = torch.cat([earlier[1][:, -kept:], places], 1)
        before = detail.shape[2] - clip.length
        trace = partial(self.trace, slice(before + reported.start, before + reported.stop))
        path = None if frames.placement is None else places
        context = SpotContext.of(detail, path, frames.moving, trace)
        last = slice(max(0, before + reported.stop - self.recalled(0)), before + reported.stop)
        earlier = detail[:, :, last] * clip.scale, places[:, last]
        for parts, peaks in classic:
            run = slice(start, start + parts.score.shape[2])
            images = (clip.luma(x) / clip.scale for x in (parts.foreground, parts.background))
            cues = context.cues(slice(before + run.start, before + run.stop), *images)
            revised = self.examine(frames.crop(run).clip.video, cues, parts.score)
            score = self.restrain(revised, parts.score, cues, present[:, :, run].to(revised))
            yield parts._replace(score=score), (peaks, earlier)
            start = run.stop

    def recalled(self, length: int) -> int:
        """How many earlier frames join a step of this length."""
        return max(SPAN // 2, SPAN - length)

    def trace(self, frames: slice, detail: Tensor) -> Trails:
        return Trails.of(prewhiten(detail), frames)

    @fused
    def detail(self, frames: Registered, mosaic: Mosaic, factors: Factors) -> tuple[Tensor, Tensor]:
        _, residual, weight = self.subtract(frames, frames.view(mosaic), factors)
        return spot_detail(frames.clip.luma(residual)) / frames.clip.scale, weight

    def examine(self, video: Tensor, cues: SpotCues, score: Tensor) -> Tensor:
        """The prox's score, or the classic one where the prox does not look."""
        size = score.shape[-2], score.shape[-1]
        if (count := tile_count(size, 1 if self.teaching_prox else self.coverage)) is None:
            return self.revise(video, cues, score)
        tiles = Tiles.choose(cues.promise(score), count, size)
        classic = tiles.cut(score, 1)
        revised = self.revise_tiles(cues.on(tiles), classic)
        return tiles.add(score, revised - trim(classic, CONTEXT))

    @fused
    def revise(self, video: Tensor, cues: SpotCues, score: Tensor) -> Tensor:
        return self.consult(self.prox, video, cues.channels(score), score)

    @fused
    def revise_tiles(self, cues: SpotCues, score: Tensor) -> Tensor:
        assert self.prox is not None
        return self.prox(cues.channels(score), score, margin=CONTEXT // 2)

    @fused
    def restrain(self, revised: Tensor, score: Tensor, cues: SpotCues, present: Tensor) -> Tensor:
        if (polarity := self.head.finder.polarity) != "both":
            wrong = cues.lean() * (1 if polarity == "bright" else -1) < 0
            revised = torch.where(repeat_up(wrong, 2, score), revised.minimum(score), revised)
        return conceal(revised - self.caution, present)
