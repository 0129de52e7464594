"""Small targets by robust CUR."""

import math
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, cast

import torch
from torch import Tensor

from ..background.clip import Clip
from ..background.estimate import estimate_scene
from ..background.noise import noise_floor
from ..background.options import Alignment, Options, check_align
from ..background.scene import Estimate, Registered
from ..blocks import overlap
from ..frames import Frames
from ..functional.indexing import lattice, stride_for
from ..functional.linalg import solve_gram
from ..functional.robust import weighted_mean
from ..fusing import fused
from ..inputs import FEWEST_FRAMES, fit_rank
from ..loop import Convergence, Loop
from ..motion.align import Align
from ..motion.mosaic import Mosaic, View
from ..result import Parts, conceal
from ..schedule import Step
from ..solver import Solution, Solver
from ..steps import CURMerge, Factors, ProjectionUpdate, ReweightedShrink
from ..values import check_count
from .head import SpotHead
from .iteration import CURIteration, CURProblem, CURState, Strip
from .paper import PaperRobustCUR
from .spots import BackgroundFeatures, Polarity, SpotFeatures
from .start import broad_changes

_SAMPLED_PIXELS = 2000
_LEAST_SPREAD = 0.002  # of the scene's range


class CURModel(NamedTuple):
    """What a fit leaves for the frames."""

    basis: Tensor  # (B, C, pixels, rank), normalised
    rows: Tensor  # the basis of the sampled pixels, in units of their spread
    spread: Tensor  # of those pixels
    features: tuple[BackgroundFeatures, ...] | None  # a still camera's serve every frame
    convergence: Convergence


class _Block(NamedTuple):
    background: Tensor  # in the input's units
    residual: Tensor
    weight: Tensor
    features: SpotFeatures


class RobustCUR(Solver):
    """Find small moving targets, from one pixel to about 15 across.

    With ``Y`` the samples less their median, as pixels by frames, minimise
    ``½‖Y − UV − S‖² + λ·Σ log(|S| + ε)`` on whole frames and on a few pixels, and merge the two
    fits by CUR. Those few pixels then give any frame's ``V``, and :class:`SpotHead` scores what
    that background leaves.

    Args:
        rank: of the background's changes. The default is 3, or less on a very short clip.
        iterations: how many to run; with a tolerance, the most.
        tolerance: see :class:`Loop`.
        threshold: a target's least strength, in units of the local noise.
        polarity: ``"both"``, ``"bright"`` or ``"dark"``.
        align: follow the camera. ``"auto"`` asks the device whether it moves, and skips the work
            if not. ``True`` and ``False`` never wait for the host.
        hold: for how many frames a target that stops before a still camera is reported.
        window: from how many frames a fit takes its samples.
        features: three channels are features, not RGB.

    >>> video = torch.zeros(20, 32, 32)
    >>> for t in range(20):
    ...     video[t, 16, 5 + t] = 1
    >>> RobustCUR()(video).mask[0, 0, 7].nonzero()
    tensor([[16, 12]])
    """

    paper: ClassVar[Callable[..., Solver]] = PaperRobustCUR  # the published model and settings

    def __init__(
        self,
        rank: int | None = None,
        *,
        iterations: int = 3,
        tolerance: float | None = None,
        threshold: float = 6.2,
        polarity: Polarity = "both",
        align: Alignment = "auto",
        hold: int = 600,
        window: int = 100,
        features: bool = False,
    ) -> None:
        super().__init__(window, features)
        self.align, self.hold = check_align(align), check_count("hold", hold, least=0)
        self.tracker = Align()
        self.rank = None if rank is None else check_count("rank", rank)
        iteration = CURIteration(ReweightedShrink(4.0), ProjectionUpdate())
        self.loop = Loop(iteration, iterations, tolerance)
        self.merge = CURMerge()
        self.head = SpotHead(threshold, polarity)

    @property
    def reach(self) -> int:
        return self.head.reach

    def stage(self, index: int) -> CURIteration:
        return cast(CURIteration, self.loop.stage(index))

    def solve(self, frames: Frames, step: Step, memory: Any) -> Iterator[Solution]:
        scene, last, past = memory or (None, None, None)
        rgb = self.is_rgb(frames.video)
        options = Options(self.align, self.hold, self.window, rgb, large_objects=False)
        estimate = estimate_scene(frames, step, scene, self.tracker, options)
        model = self.fit(estimate, last)

        factors = Factors(model.basis, self.coefficients(estimate.frames, estimate.mosaic, model))
        for parts, later in self.split(estimate, model, factors, step.reported, past):
            memory = estimate.scene, model, later
            yield Solution(parts, estimate.poses, factors, model.convergence, memory)

    def fit(self, estimate: Estimate, last: CURModel | None) -> CURModel:
        """A new model if there are new samples, and otherwise the last."""
        samples, mosaic = estimate.samples, estimate.mosaic
        if samples is None:
            assert last is not None
            return last
        clip, stride = samples.clip, stride_for(samples.clip.size, _SAMPLED_PIXELS)
        span, pixels = (
            estimate.scene.history.span,
            math.prod(lattice(clip.video, stride).shape[-2:]),
        )
        # A stream's first few frames are no measure of the video.
        length = span if last is None and span >= FEWEST_FRAMES else self.window
        default, most = max(1, min(3, span // 8)), min(length, pixels)
        rank = fit_rank("rank", self.rank, default, most, f"{length} frames of {clip.size}")
        rank = min(rank, clip.length, span)
        middle = samples.crop(slice(clip.length // 2, clip.length // 2 + 1)).view(mosaic).images
        model = self.factorise(clip, *samples.subtract(mosaic), middle, stride, rank)
        if samples.placement is not None:
            return model
        return model._replace(features=self.head.finder.describe(_scored(clip, mosaic.images)))

    @fused
    def factorise(
        self,
        samples: Clip,
        columns: Tensor,
        column_weight: Tensor,
        background: Tensor,
        stride: int,
        rank: int,
    ) -> CURModel:
        """From whole frames with their weight, and from a lattice of their pixels."""
        rows, row_weight = lattice(columns, stride), lattice(column_weight, stride)
        size = columns.shape[-2], columns.shape[-1]
        numbers = torch.arange(math.prod(size), device=rows.device).view(size)
        indices = lattice(numbers, stride).flatten()
        raw = Strip.of(columns, column_weight), Strip.of(rows, row_weight)
        broad = broad_changes(self.stage(0).update, *raw, background, rank)
        # In units of each region's own spread, one cut-off suits calm sky and restless trees.
        left = (columns - broad.images(size)).abs()
        spread = noise_floor(weighted_mean(left, column_weight, 2)) + _LEAST_SPREAD
        problem = CURProblem(
            Strip.of(columns / spread, column_weight),
            Strip.of(rows / lattice(spread, stride), row_weight),
        )
        first = broad._replace(basis=broad.basis / spread.flatten(3).mT)
        start = CURState(first, first._replace(basis=first.basis.index_select(2, indices)))
        fitted, convergence = self.iterate(start, problem, samples)
        # Merged for unit coefficients, the fit serves for those of any frame.
        units = torch.eye(rank, dtype=rows.dtype, device=rows.device)
        basis, change = self.merge(fitted.frames, Factors(fitted.pixels.basis, units), indices)
        basis = (change.mT @ basis.mT).mul_(spread.flatten(3)).mT
        return CURModel(basis, fitted.pixels.basis, lattice(spread, stride), None, convergence)

    def iterate(
        self, start: CURState, problem: CURProblem, samples: Clip
    ) -> tuple[CURState, Convergence]:
        return self.loop(start, problem)

    @fused
    def coefficients(self, frames: Registered, mosaic: Mosaic, model: CURModel) -> Tensor:
        """Each frame's ``V``: the projection of its sampled pixels, less their sparse part."""
        rows, weight = frames.subtract(mosaic, stride_for(frames.clip.size, _SAMPLED_PIXELS))
        strip = Strip.of(rows / model.spread, weight)
        projection = solve_gram(model.rows.mT @ model.rows, model.rows.mT)
        coefficients = projection @ strip.values
        for index in range(self.loop.iterations):
            cleaned = self.stage(index).cleaned(Factors(model.rows, coefficients), strip)
            coefficients = projection @ cleaned
        return coefficients

    def split(
        self, estimate: Estimate, model: CURModel, factors: Factors, reported: slice, past: Any
    ) -> Iterator[tuple[Parts, Any]]:
        """Split the frames a block at a time, scoring each once those after it are measured.

        ``past`` is the peaks of the frames just before. Each block comes with its own last ones.
        """
        frames, barred = estimate.frames, estimate.scene.sensor.barred
        reach = self.head.reach
        # Blocks are cut from the whole step, so that every step has the same shapes to compile.
        runs = [run for run in frames.clip.blocks() if overlap(run, reported, reach)]
        waiting: list[tuple[slice, _Block]] = []
        trail = past if runs[0].start == 0 else None  # from `reach` frames before the first waiting
        for run in runs:
            own = frames.crop(run), estimate.mosaic, model.features, factors.crop(run)
            block = self.measure(*own, barred)
            waiting.append((run, block))
            peaks, neutral = block.features.peaks, self.head.neutral(block.features.peaks)
            ending = [neutral] if run == runs[-1] else []
            trail = torch.cat([neutral if trail is None else trail, peaks, *ending], 2)
            while waiting and (ending or run.stop >= waiting[0][0].stop + reach):
                ready, block = waiting.pop(0)
                count = ready.stop - ready.start
                path, trail = trail[:, :, : count + 2 * reach].clone(), trail[:, :, count:]
                if overlap(ready, reported):
                    score = self.score(block.features, path, block.weight)
                    parts = Parts(block.background, block.residual, None, score)
                    last = min(ready.stop, reported.stop) - ready.start
                    yield parts.within(ready, reported), path[:, :, last : last + reach]

    def subtract(
        self, frames: Registered, view: View, factors: Factors
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The background and what it leaves, both in the input's units, and the weight of that."""
        clip, exposure = frames.clip, frames.exposure
        values, weight = clip.pixels()
        weight = weight * view.known
        changes = Factors(factors.basis, factors.coefficients * clip.scale[..., 0])
        background = changes.images(clip.size).addcmul_(exposure.gain * clip.scale, view.images)
        background = background.add_(clip.restore(exposure.offset))
        return background, (values - background).mul_(weight), weight

    @fused
    def measure(
        self,
        frames: Registered,
        mosaic: Mosaic,
        still: tuple[BackgroundFeatures, ...] | None,
        factors: Factors,
        barred: Tensor,
    ) -> _Block:
        clip, view = frames.clip, frames.view(mosaic)
        background, residual, weight = self.subtract(frames, view, factors)
        if still is None or frames.placement is not None:
            still = self.head.finder.describe(_scored(clip, view.images), frames.moving)
        scored = _scored(clip, residual) * (1 / clip.scale)
        present = (weight.mean((3, 4), True) - barred).relu()
        features = self.head.measure(scored, still, frames.moving, present, weight)
        return _Block(background, residual, weight, features)

    @fused
    def score(self, features: SpotFeatures, path: Tensor, weight: Tensor) -> Tensor:
        return conceal(self.head.score(features, path), weight)


def _scored(clip: Clip, images: Tensor) -> Tensor:
    """RGB is scored on its luma, and features each on their own."""
    return clip.luma(images) if clip.rgb else images
