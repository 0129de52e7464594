"""Small targets by robust CUR."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ..clip import lattice
from ..functional.cur import sample_evenly
from ..functional.filters import blur, erode, mean_pool, smooth_up
from ..functional.robust import weighted_mean
from ..inputs import fit_rank
from ..loop import Loop
from ..memory import Memory
from ..plate import sample_count
from ..scene import Scene
from ..scene_solver import Alignment, SceneSolver
from ..solver import Parts, Solution
from ..steps import CURMerge, Factors, ProjectionUpdate, ReweightedShrink
from ..values import check_count
from .head import Polarity, Sightings, SpotHead
from .iteration import CURIteration, CURProblem, CURState, Strip
from .paper import PaperRobustCUR

_SAMPLED_PIXELS = 2000
_LEAST_SPREAD = 0.002  # of the scene's range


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
        hold: for how many frames a target that stops is still reported.
        window: how many frames are solved at once.
        features: three channels are features, not RGB.

    >>> video = torch.zeros(20, 32, 32)
    >>> for t in range(20):
    ...     video[t, 16, 5 + t] = 1
    >>> RobustCUR()(video).mask[0, 0, 7].nonzero()
    tensor([[16, 12]])
    """

    def __init__(
        self,
        rank: int | None = None,
        *,
        iterations: int = 3,
        tolerance: float | None = None,
        threshold: float = 6.0,
        polarity: Polarity = "both",
        align: Alignment = "auto",
        hold: int = 600,
        window: int = 100,
        features: bool = False,
    ) -> None:
        super().__init__(align, Memory(hold, faint=0.03, strong=0.05), window, features)
        self.rank = None if rank is None else check_count("rank", rank)
        iteration = CURIteration(ReweightedShrink(4.0), ProjectionUpdate())
        self.loop = Loop(iteration, iterations, tolerance)
        self.merge = CURMerge()
        self.head = SpotHead(threshold, polarity)

    @staticmethod
    def paper(**options: Any) -> PaperRobustCUR:
        """The published model and settings. :class:`PaperRobustCUR` lists the options."""
        return PaperRobustCUR(**options)

    def split(self, scene: Scene) -> Solution:
        clip, plate, device = scene.clip, scene.plate, scene.clip.video.device
        stride = clip.stride_for(_SAMPLED_PIXELS)
        pixels = lattice(torch.arange(math.prod(clip.size), device=device).view(clip.size), stride)
        most = min(clip.length, pixels.numel())
        fitting = max(1, min(2, clip.length // 8))
        rank = fit_rank("rank", self.rank, fitting, most, f"{clip.length} frames of {clip.size}")
        frames = sample_evenly(clip.length, max(sample_count(clip), 3 * rank), device)

        # In units of each region's own spread, one cut-off suits calm sky and restless trees.
        columns, column_weight = plate.subtract(clip, frames)
        rows, row_weight = plate.subtract(clip, slice(0, clip.length), stride)
        spread = _spread(columns, column_weight, scene.noise)
        problem = CURProblem(
            Strip.of(columns / spread, column_weight),
            Strip.of(rows / lattice(spread, stride), row_weight),
        )
        start = CURState(problem.frames.start(rank), problem.pixels.start(rank))
        fitted, convergence = self.loop(start, problem)
        basis, coefficients = self.merge(fitted.frames, fitted.pixels, pixels.flatten())
        factors = Factors(basis * spread.flatten(3).mT, coefficients)
        parts = self.parts(scene, factors)
        return Solution(clip, parts, scene.poses, factors, convergence, scene.state(spread))

    def parts(self, scene: Scene, factors: Factors) -> Iterator[Parts]:
        """Split the frames a block at a time, scoring each once the next has been sighted."""
        reported, reach = scene.reported, self.head.reach
        earlier = slice(max(0, reported.start - reach), reported.start)
        later = slice(reported.stop, min(scene.clip.length, reported.stop + reach))
        first, *blocks = scene.clip.blocks(reported, least=reach)

        def peaks(frames: slice) -> Tensor | None:
            return self.sight(scene, factors, frames)[1].peaks if frames.stop > frames.start else None

        before, (parts, seen) = peaks(earlier), self.sight(scene, factors, first)
        beyond = peaks(later)
        for frames in blocks:
            next_parts, next_seen = self.sight(scene, factors, frames)
            after = next_seen.peaks
            if frames.stop == reported.stop and beyond is not None:
                after = torch.cat([after, beyond], 2)
            yield parts._replace(score=self.head.score(seen, before, after))
            before, parts, seen = seen.peaks, next_parts, next_seen
        yield parts._replace(score=self.head.score(seen, before, beyond))

    def sight(self, scene: Scene, factors: Factors, frames: slice) -> tuple[Parts, Sightings]:
        clip = scene.clip
        values, weight = clip.read(frames)
        weight = weight * scene.plate.sees(frames)
        background = scene.plate.render(frames) + factors.frames(frames, clip.size)
        residual = (values - background) * weight
        views = (clip.luma(x) if clip.rgb else x for x in (residual, background))
        return Parts(background, residual, None, weight, weight), self.head.sight(*views)


def _spread(residual: Tensor, weight: Tensor, remembered: Tensor | None) -> Tensor:
    """The residual's mean size around each pixel, leaving out anything as compact as a target."""
    spread = blur(erode(mean_pool(weighted_mean(residual.abs(), weight, 2), 4)))
    spread = smooth_up(spread, 4, residual) + _LEAST_SPREAD
    return spread if remembered is None else spread.lerp(remembered, remembered.sign() / 2)
