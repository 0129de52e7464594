"""Small targets by robust CUR."""

import math
from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from ..blocks import overlap
from ..clip import ALL, Clip, lattice
from ..functional.cur import sample_evenly
from ..functional.filters import blur, erode, mean_pool, smooth_up
from ..functional.robust import weighted_mean
from ..fusing import fused
from ..inputs import fit_rank
from ..loop import Convergence, Loop
from ..memory import Memory, Stopped
from ..painting import sample_count
from ..plate import View
from ..scene import Scene
from ..scene_solver import Alignment, SceneSolver
from ..solver import Parts, Solution, Solver, conceal
from ..steps import CURMerge, Factors, ProjectionUpdate, ReweightedShrink
from ..values import check_count
from .head import SpotHead
from .iteration import CURIteration, CURProblem, CURState, Strip
from .paper import PaperRobustCUR
from .spots import Polarity, Scenery, Sightings

_SAMPLED_PIXELS = 2000
_STOPPED = Stopped(faint=0.02, strong=0.03, own_share=0.8, drift=2.0, despite_motion=False)
_LEAST_SPREAD = 0.002  # of the scene's range


class _Block(NamedTuple):
    background: Tensor  # in the input's units
    residual: Tensor
    weight: Tensor
    sightings: Sightings


class RobustCUR(SceneSolver):
    """Find small moving targets, from one pixel to about 15 across.

    With ``Y`` the frames less the plate (the aligned temporal median), as pixels by frames,
    minimise ``½‖Y − UV − S‖² + λ·Σ log(|S| + ε)`` on a few frames and on a few pixels, and merge
    the two fits by CUR. :class:`SpotHead` then scores what that background leaves.

    Args:
        rank: of the background's changes. The default is 2, or less on a very short clip.
        iterations: how many to run; with a tolerance, the most.
        tolerance: see :class:`Loop`.
        threshold: a target's least strength, in units of the local noise.
        polarity: ``"both"``, ``"bright"`` or ``"dark"``.
        align: follow the camera. ``"auto"`` asks the device whether it moves, and skips the work
            if not. ``True`` and ``False`` never wait for the host.
        hold: for how many frames a target that stops before a still camera is reported.
        window: how many frames are solved at once.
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
        super().__init__(align, Memory(hold, _STOPPED), window, features)
        self.rank = None if rank is None else check_count("rank", rank)
        iteration = CURIteration(ReweightedShrink(4.0), ProjectionUpdate())
        self.loop = Loop(iteration, iterations, tolerance)
        self.merge = CURMerge()
        self.head = SpotHead(threshold, polarity)

    def split(self, scene: Scene) -> Solution:
        clip, plate, device = scene.clip, scene.plate, scene.clip.video.device
        stride = clip.stride_for(_SAMPLED_PIXELS)
        pixels = math.prod(lattice(clip.video, stride).shape[-2:])
        fitting, most = max(1, min(2, clip.length // 8)), min(clip.length, pixels)
        rank = fit_rank("rank", self.rank, fitting, most, f"{clip.length} frames of {clip.size}")
        frames = sample_evenly(clip.length, max(sample_count(clip) * 2 // 3, 3 * rank), device)
        strips = plate.subtract(clip, frames), plate.subtract(clip, ALL, stride)
        factors, spread, convergence = self.fit(*strips, stride, rank, scene.noise)
        parts = self.parts(scene, factors)
        return Solution(parts, scene.poses, factors, convergence, scene.state(spread))

    @fused
    def fit(
        self,
        frames: tuple[Tensor, Tensor],
        pixels: tuple[Tensor, Tensor],
        stride: int,
        rank: int,
        remembered: Tensor | None,
    ) -> tuple[Factors, Tensor, Convergence]:
        """The background's changes and their spread, from a few frames and a lattice of pixels."""
        (columns, column_weight), (rows, row_weight) = frames, pixels
        size = columns.shape[-2:]
        indices = lattice(torch.arange(math.prod(size), device=rows.device).view(size), stride)
        # In units of each region's own spread, one cut-off suits calm sky and restless trees.
        spread = _spread(columns, column_weight, remembered)
        problem = CURProblem(
            Strip.of(columns / spread, column_weight),
            Strip.of(rows / lattice(spread, stride), row_weight),
        )
        start = CURState(problem.frames.start(rank), problem.pixels.start(rank))
        fitted, convergence = self.loop(start, problem)
        basis, coefficients = self.merge(fitted.frames, fitted.pixels, indices.flatten())
        return Factors(basis * spread.flatten(3).mT, coefficients), spread, convergence

    def parts(self, scene: Scene, factors: Factors) -> Iterator[Parts]:
        """Split the frames a block at a time, scoring each once those after it are sighted."""
        clip, reported, reach = scene.clip, scene.reported, self.head.reach
        runs = scene.blocks(reach)
        moving = scene.moving.view_as(clip.scale).to(clip.scale.dtype)
        waiting: list[tuple[slice, _Block]] = []
        trail = None  # the peaks from `reach` frames before the first waiting block
        still = scene.plate.maps is None  # then one survey serves every frame
        scenery = self.head.finder.survey(_scored(clip, scene.plate.images)) if still else None
        for frames in runs:
            view = scene.plate.facing(frames)
            block = self.sight(clip.crop(frames), view, factors.crop(frames), scenery, moving)
            waiting.append((frames, block))
            peaks, neutral = block.sightings.peaks, self.head.neutral(block.sightings.peaks)
            ending = [neutral] if frames == runs[-1] else []
            trail = torch.cat([neutral if trail is None else trail, peaks, *ending], 2)
            while waiting and (ending or frames.stop >= waiting[0][0].stop + reach):
                ready, block = waiting.pop(0)
                count = ready.stop - ready.start
                path, trail = trail.narrow_copy(2, 0, count + 2 * reach), trail[:, :, count:]
                if overlap(ready, reported):
                    score = self.score(block.sightings, path, block.weight)
                    parts = Parts(block.background, block.residual, None, score)
                    yield parts.within(ready, reported)

    def subtract(self, clip: Clip, view: View, factors: Factors) -> tuple[Tensor, Tensor, Tensor]:
        """The background and what it leaves, both in the input's units, and the weight of that."""
        values, weight = clip.pixels()
        weight = weight * view.known
        changes = Factors(factors.basis, factors.coefficients * clip.scale[..., 0])
        background = changes.images(clip.size).addcmul_(view.gain * clip.scale, view.images)
        background = background.add_(clip.restore(view.offset))
        return background, (values - background).mul_(weight), weight

    @fused
    def sight(
        self,
        clip: Clip,
        view: View,
        factors: Factors,
        scenery: tuple[Scenery, ...] | None,
        moving: Tensor,
    ) -> _Block:
        background, residual, weight = self.subtract(clip, view, factors)
        scenery = scenery or self.head.finder.survey(_scored(clip, view.images), moving)
        scored = _scored(clip, residual) * (1 / clip.scale)
        present = (weight.mean((3, 4), True) - clip.barred).relu()
        sightings = self.head.sight(scored, scenery, moving, present)
        return _Block(background, residual, weight, sightings)

    @fused
    def score(self, sightings: Sightings, path: Tensor, weight: Tensor) -> Tensor:
        return conceal(self.head.score(sightings, path), weight)


def _scored(clip: Clip, images: Tensor) -> Tensor:
    """RGB is scored on its luma, and features each on their own."""
    return clip.luma(images) if clip.rgb else images


def _spread(residual: Tensor, weight: Tensor, remembered: Tensor | None) -> Tensor:
    """The residual's mean size around each pixel, leaving out anything as compact as a target."""
    spread = blur(erode(mean_pool(weighted_mean(residual.abs(), weight, 2), 4)))
    spread = smooth_up(spread, 4, residual) + _LEAST_SPREAD
    return spread if remembered is None else spread.lerp(remembered, remembered.sign() / 2)
