"""Moving objects by a tensor ring, total variation and l½."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, cast

from torch import Tensor, nn

from ..background.estimate import estimate_scene
from ..background.exposure import DARK
from ..background.options import Alignment, Options, check_align
from ..background.scene import Estimate, Registered
from ..blocks import blocks, concatenate, crop, overlap
from ..frames import Frames
from ..functional.filters import repeat_up, smooth_up
from ..functional.shrink import gate
from ..fusing import fused
from ..loop import Loop
from ..motion.align import Align
from ..motion.mosaic import Mosaic
from ..result import Parts, conceal
from ..schedule import Step
from ..solver import Solution, Solver
from ..steps import HalfShrink, TRCoreUpdate, TTVShrink
from ..values import Positive, check_count
from .iteration import RingIteration, RingProblem, RingState
from .light import CELL
from .model import RingModel
from .paper import PaperTensorRingTV
from .ranks import check_ranks, fit_ranks
from .working import Pooled, Working, working_factor

Scorer = Callable[[slice], Tensor]  # gives a run of frames their logits, at the working resolution

_RANKS = (1, 1, 4, 16)
_REACH = 4  # of total variation along time, in its few steps


class Evidence(NamedTuple):
    """What frames show, at the working resolution."""

    residual: Tensor  # less the whole background
    gains: Tensor  # of the light
    contrast: Tensor
    objects: Tensor  # positive on them
    guide: tuple[Tensor, Tensor]


class ObjectHead(nn.Module):
    """Turn the smoothed evidence into a logit."""

    def __init__(self) -> None:
        super().__init__()
        self.margin = Positive(0.15)
        self.steepness = Positive(4.0)

    def forward(self, objects: Tensor) -> Tensor:
        return (objects - self.margin()) * self.steepness()


class TensorRingTV(Solver):
    """Segment moving objects.

    Frames are split as ``L + S + W`` plus noise: a background ``L`` that is a mean image under a
    tensor ring of gains, a dynamic background ``S`` that is sparse in l½, and objects ``W`` that
    have little total variation. :class:`RingIteration` fits ``L`` and the noise on a few samples.
    Each frame then needs only its slice of the ring's time core, and the two shrinks.

    Args:
        ranks: of the ring's edges width-channel, channel-time, time-height and height-width, or
            one for all. The default is (1, 1, 4, 16), or less on a small clip.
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
        super().__init__(window, features)
        self.align, self.hold = check_align(align), check_count("hold", hold, least=0)
        self.tracker = Align(large_objects=True)
        self.ranks = check_ranks(ranks, len(_RANKS))
        steps = TRCoreUpdate(0.003), HalfShrink(2.0), TTVShrink(smoothness, 0.3, steps=1, sweeps=3)
        self.loop = Loop(RingIteration(*steps, threshold), iterations, tolerance)
        self.head = ObjectHead()

    @property
    def reach(self) -> int:
        return _REACH

    def stage(self, index: int) -> RingIteration:
        """Negative numbers count from the last that runs."""
        return cast(RingIteration, self.loop.stage(index % self.loop.iterations))

    def solve(self, frames: Frames, step: Step, memory: Any) -> Iterator[Solution]:
        scene, last, past = memory or (None, None, None)
        rgb = self.is_rgb(frames.video)
        options = Options(self.align, self.hold, self.window, rgb, large_objects=True)
        estimate = estimate_scene(frames, step, scene, self.tracker, options)
        model = self.fit(estimate, last)

        runs = blocks(step.length, model.variance, weight=4)
        found = (self.measure(estimate.frames.crop(run), model) for run in runs)
        evidence = self.smooth(concatenate(found, step.length))
        scorer, past = self.scorer(evidence, estimate.frames, model, step, past)
        memory = estimate.scene, model, past
        for parts in self.split(estimate, model, evidence, scorer, step):
            yield Solution(parts, estimate.poses, model.cores, model.convergence, memory)

    def fit(self, estimate: Estimate, last: RingModel | None) -> RingModel:
        """A new model if there are new samples, and otherwise the last."""
        if estimate.samples is None:
            assert last is not None
            return last._replace(pooled=Pooled.of(estimate)) if estimate.renewed else last
        pooled = Pooled.of(estimate)
        samples = Working.of(estimate.samples, pooled, CELL)
        ranks = fit_ranks(self.ranks, _RANKS, (1, *samples.residual.shape[2:]))
        problem, lamps = RingProblem.of(samples, estimate, first=last is None)
        start = self.stage(0).start(problem, lamps, ranks)
        settled = 2 * estimate.scene.history.span > self.window
        return self.iterate(start, problem, estimate.samples, pooled, last if settled else None)

    def iterate(
        self,
        start: RingState,
        problem: RingProblem,
        samples: Registered,
        pooled: Pooled,
        last: RingModel | None,
    ) -> RingModel:
        fitted, convergence = self.loop(start, problem)
        return RingModel.of(fitted, convergence, problem.samples, pooled, last)

    def measure(self, frames: Registered, model: RingModel) -> Evidence:
        working = Working.of(frames, model.pooled)
        residual, gains = model.subtract(working)
        contrast, objects = self.stage(-1).judge(residual, model.variance, working)
        return Evidence(residual, gains, contrast, objects, working.guide)

    def smooth(self, evidence: Evidence) -> Evidence:
        """Each stage's total variation goes on from where the last left off."""
        dual = None
        for index in range(self.loop.iterations):
            shrink = self.stage(index).smooth
            objects, dual = self.loop.call(shrink, evidence.objects, dual, guide=evidence.guide)
        return evidence._replace(objects=objects)

    def scorer(
        self, evidence: Evidence, frames: Registered, model: RingModel, step: Step, past: Any
    ) -> tuple[Scorer, Any]:
        """With it comes its ``past`` for the next step, of which only a network has need."""
        return lambda run: self.head(evidence.objects[:, :, run]), None

    def split(
        self,
        estimate: Estimate,
        model: RingModel,
        evidence: Evidence,
        scorer: Scorer,
        step: Step,
    ) -> Iterator[Parts]:
        """Score long runs of frames at the working resolution, and split short ones in full."""
        for run in blocks(step.length, model.variance, weight=12):
            if not overlap(run, step.reported):
                continue
            frames = estimate.frames.crop(run)
            found = scorer(run), evidence.gains[:, :, run], evidence.contrast[:, :, run]
            for part in frames.clip.blocks():
                span = slice(run.start + part.start, run.start + part.stop)
                if not overlap(span, step.reported):
                    continue
                score, *others = crop(found, part, frames.clip.length)
                own = frames.crop(part), estimate.mosaic, score
                parts = self.finish(*own, model.mean, *others) if step.parts else _scores(*own)
                yield parts.within(span, step.reported)

    @fused
    def finish(
        self,
        frames: Registered,
        mosaic: Mosaic,
        score: Tensor,
        mean: Tensor,
        gains: Tensor,
        contrast: Tensor,
    ) -> Parts:
        """Bring a run of frames back to full resolution."""
        clip, view = frames.clip, frames.view(mosaic)
        gain, offset, brightness, _ = frames.exposure
        factor, (values, weight) = working_factor(clip.size), clip.pixels()
        unit = brightness * clip.scale
        offset = clip.restore(offset).addcmul(clip.from_opponent(mean).add(gains, alpha=DARK), unit)
        gain = repeat_up(gains * unit, factor, values) + gain * clip.scale
        background = repeat_up(offset, factor, values).addcmul(gain, view.images)
        residual, weight = values - background, weight * view.known
        score = smooth_up(score, factor, values)
        inside = gate(score, self.stage(-1).gate_width) * weight
        share = self.stage(-1).dynamic_share(contrast)
        share = repeat_up(share, factor, values) * (weight - inside)
        return Parts(background, residual * inside, residual * share, conceal(score, weight))


@fused
def _scores(frames: Registered, mosaic: Mosaic, score: Tensor) -> Parts:
    """What :meth:`TensorRingTV.finish` gives as the score, without the parts."""
    clip = frames.clip
    weight = clip.weight() * mosaic.known_from(frames.placement, clip.size)
    return Parts.bare(conceal(smooth_up(score, working_factor(clip.size), clip.video), weight))
