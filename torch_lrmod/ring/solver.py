"""Moving objects by a tensor ring, total variation and l½."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, ClassVar, NamedTuple, cast

from torch import Tensor, nn

from ..background.estimator import Alignment, SceneEstimator, check_align
from ..background.exposure import DARK
from ..background.noise import unrest
from ..background.scene import Registered, Scene
from ..blocks import blocks, concatenate, crop, overlap
from ..frames import Frames
from ..functional.extremes import larger, smaller
from ..functional.filters import max_pool, repeat_up, smooth_up
from ..functional.indexing import every
from ..functional.ring import Cores
from ..functional.shrink import gate
from ..fusing import fused
from ..loop import Convergence, Loop
from ..motion.mosaic import Mosaic
from ..result import Parts, conceal
from ..schedule import Step
from ..solver import Solution, Solver
from ..steps import HalfShrink, TRCoreUpdate, TTVShrink
from ..values import Positive
from .iteration import RingIteration
from .light import CELL, Light, remove_light
from .paper import PaperTensorRingTV
from .ranks import check_ranks, fit_ranks
from .working import Pooled, Working, working_factor

Scorer = Callable[[slice], Tensor]  # gives a run of frames their logits, at the working resolution

_RANKS = (1, 1, 4, 16)
_REACH = 4


class RingModel(NamedTuple):
    """What a fit leaves for the frames, at the working resolution."""

    pooled: Pooled
    mean: Tensor  # as in RingState
    light: Light
    variance: Tensor
    unrest: tuple[Tensor, ...]  # of the last two fits
    cores: Cores
    convergence: Convergence


class Evidence(NamedTuple):
    """What single frames show, at the working resolution."""

    residual: Tensor  # less the whole background
    gains: Tensor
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
        self.align = check_align(align)
        self.scene = SceneEstimator(hold, large_objects=True)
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
        scene, model, context = memory or (None, None, None)
        given = frames, step, scene, self.align, self.window, self.is_rgb(frames.video)
        estimate = self.scene(*given)
        scene, registered, poses, samples, _ = estimate
        model = model if samples is None else self.fit(scene, samples, model)
        if estimate.renewed and samples is None:
            model = model._replace(pooled=Pooled.of(estimate.mosaic, registered))

        runs = blocks(step.length, model.variance, weight=4)
        found = (self.measure(registered.crop(run), model) for run in runs)
        evidence = self.smooth(concatenate(found, step.length))
        scorer, context = self.scorer(evidence, registered, model, step, context)
        for parts in self.split(
            registered, scene.reference.mosaic, model, evidence, scorer, step.reported
        ):
            yield Solution(parts, poses, model.cores, model.convergence, (scene, model, context))

    def fit(self, scene: Scene, samples: Registered, last: RingModel | None) -> RingModel:
        pooled = Pooled.of(scene.reference.mosaic, samples)
        working = Working.of(samples, pooled, CELL)
        held = every(max_pool(scene.remembered.covered, working_factor(samples.clip.size)), CELL)
        ranks = fit_ranks(self.ranks, _RANKS, (1, *working.residual.shape[2:]))
        fitted, convergence = self.loop(
            *self.stage(0).start(
                working, held.sign(), 1 - samples.moving if last is None else None, ranks
            )
        )
        # A crowd or a fidgeting person keeps changing too, but hardly for three windows.
        recent = unrest(fitted.residual, working.weight) / working.background.brightness.shape[1]
        recent = smooth_up(recent, 2, fitted.variance) * (2 * scene.history.span > self.window)
        earlier = (0 * recent,) * 2 if last is None else last.unrest
        variance = larger(fitted.variance, reduce(smaller, earlier, recent))
        like = pooled.background(samples.crop(slice(0, 1))).images
        return RingModel(
            pooled,
            smooth_up(fitted.mean, CELL, like),
            Light.of(fitted.ring, fitted.gains),
            smooth_up(variance, CELL, like),
            (*earlier[1:], recent),
            fitted.ring.cores,
            convergence,
        )

    def measure(self, frames: Registered, model: RingModel) -> Evidence:
        working = Working.of(frames, model.pooled)
        residual = working.residual.addcmul(model.mean, working.weight, value=-1)
        field = model.light.fit(working.gains(residual), working.weight)
        residual, gains = remove_light(residual, field, working)
        contrast, objects = self.stage(-1).judge(residual, model.variance, working)
        return Evidence(residual, gains, contrast, objects, working.guide)

    def smooth(self, evidence: Evidence) -> Evidence:
        """Each stage's TV goes on from where the last left off."""
        dual = None
        for index in range(self.loop.iterations):
            objects, dual = self.stage(index).smooth(evidence.objects, dual, guide=evidence.guide)
        return evidence._replace(objects=objects)

    def scorer(
        self, evidence: Evidence, frames: Registered, model: RingModel, step: Step, context: Any
    ) -> tuple[Scorer, Any]:
        """With it comes what it needs to know of these frames, in the next step."""
        return lambda run: self.head(evidence.objects[:, :, run]), None

    def split(
        self,
        frames: Registered,
        mosaic: Mosaic,
        model: RingModel,
        evidence: Evidence,
        scorer: Scorer,
        reported: slice,
    ) -> Iterator[Parts]:
        """Score long runs of frames at the working resolution, and split short ones in full."""
        for run in blocks(frames.clip.length, model.variance, weight=12):
            if not overlap(run, reported):
                continue
            share = self.stage(-1).dynamic_share(evidence.contrast[:, :, run])
            own, found = frames.crop(run), (evidence.gains[:, :, run], share, scorer(run))
            for part in own.clip.blocks():
                span = slice(run.start + part.start, run.start + part.stop)
                if overlap(span, reported):
                    parts = self.finish(
                        own.crop(part), mosaic, model.mean, *crop(found, part, own.clip.length)
                    )
                    yield parts.within(span, reported)

    @fused
    def finish(
        self,
        frames: Registered,
        mosaic: Mosaic,
        mean: Tensor,
        gains: Tensor,
        share: Tensor,
        score: Tensor,
    ) -> Parts:
        """Bring a run of frames back to full resolution."""
        clip, view, (gain, offset, brightness, _) = (
            frames.clip,
            frames.view(mosaic),
            frames.exposure,
        )
        factor, (values, weight) = working_factor(clip.size), clip.pixels()
        unit = brightness * clip.scale
        offset = clip.restore(offset).addcmul(clip.from_opponent(mean).add(gains, alpha=DARK), unit)
        gain = repeat_up(gains * unit, factor, values) + gain * clip.scale
        background = repeat_up(offset, factor, values).addcmul(gain, view.images)
        residual, weight = values - background, weight * view.known
        score = smooth_up(score, factor, values)
        inside = gate(score, self.stage(-1).gate_width) * weight
        share = repeat_up(share, factor, values) * (weight - inside)
        return Parts(background, residual * inside, residual * share, conceal(score, weight))
