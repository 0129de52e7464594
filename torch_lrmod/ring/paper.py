"""The tensor ring model as published."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from ..background.clip import Clip
from ..frames import Frames
from ..functional.nct import match_patches
from ..functional.ring import ring_start
from ..functional.robust import weighted_mean
from ..functional.tv import tv_dual
from ..loop import Loop
from ..published import last_window, restore
from ..result import Parts
from ..schedule import Step
from ..solver import Solution, Solver
from ..steps import HalfShrink, Ring, TRCoreUpdate, TTVShrink
from ..values import Positive, check_count
from .admm import ADMMIteration, ADMMProblem, ADMMState
from .ranks import check_ranks, fit_ranks

_RANKS = (1, 3, 25, 1, 1)
_GROWTH = 1.2


class Grouping(NamedTuple):
    """NCT's ``s``, ``k``, ``p`` and ``b``, as :func:`match_patches` takes them."""

    patch: int = 12
    side: int = 2
    depth: int = 10
    search: int = 12


class PaperTensorRingTV(Solver):
    """Split a clip into background, dynamic background and objects by the paper's ADMM.

    :class:`ADMMIteration` gives the model, and ``docs/mathematics.md`` lists the repairs. It has no
    alignment, no model of the noise and no memory from one window to the next.

    Args:
        ranks: of the edges that lead into a group's modes (channels, mosaic rows, mosaic columns,
            frames of a cube, cubes), or one for all. The default is (1, 3, 25, 1, 1).
        weights: λ₁, λ₂ and λ₃, in units of ``1/√(max(H, W)·T)``.
        penalty: the first β. It grows by a fifth at each iteration.
        grouping: NCT's sizes.
        threshold: the mask is where both ``W`` and ``T`` exceed this, for a clip scaled to [0, 1].
        iterations, tolerance, window, features: as for :class:`TensorRingTV`.
    """

    def __init__(
        self,
        ranks: int | Sequence[int] | None = None,
        *,
        weights: tuple[float, float, float] = (0.2, 2.0, 20.0),
        penalty: float = 0.03,
        grouping: Grouping = Grouping(),  # noqa: B008 (immutable)
        threshold: float = 0.05,
        iterations: int = 10,
        tolerance: float | None = None,
        window: int = 50,
        features: bool = False,
    ) -> None:
        super().__init__(window, features)
        self.ranks = check_ranks(ranks, len(_RANKS))
        self.grouping = Grouping(*(check_count("grouping", size) for size in grouping))
        steps = TRCoreUpdate(1.0, nuclear=1.0), HalfShrink(weights[0]), HalfShrink(weights[1])
        iteration = ADMMIteration(*steps, TTVShrink(weights[2], steps=4), growth=_GROWTH)
        self.loop = Loop(iteration, iterations, tolerance)
        self.penalty = Positive(penalty, "penalty")
        self.threshold = Positive(threshold, "threshold")

    def solve(self, frames: Frames, step: Step, memory: Frames | None) -> Iterator[Solution]:
        memory, reported = last_window(frames, step, memory, self.window)
        clip = Clip.unit_range(memory, self.is_rgb(frames.video))
        values, weight = clip.read()
        weight = weight.expand_as(values[:, :1])
        values = clip.to_opponent(values.addcmul(1 - weight, weighted_mean(values, weight, 2)))
        groups = match_patches(values, *self.grouping)
        problem = ADMMProblem(values, weight, groups, 1 / math.sqrt(max(clip.size) * clip.length))
        fitted, convergence = self.loop(self.start(problem), problem)

        parts = [x[:, :, reported] for x in (fitted.background, fitted.objects, fitted.dynamic)]
        # Total variation spreads W beyond an object's outline, where T is 0.
        sizes = (x[:, :, reported].square().sum(1, True) for x in (fitted.objects, fitted.moving))
        energy = torch.minimum(*sizes)
        score = (energy + 1e-12).sqrt() / self.threshold() - 1
        background, objects, dynamic = (clip.from_opponent(x) for x in parts)
        whole = restore(clip, Parts(background, objects, dynamic, score), weight[:, :, reported])
        yield Solution(whole, None, fitted.ring.cores, convergence, memory)

    def start(self, problem: ADMMProblem) -> ADMMState:
        pixels, frames, _ = problem.groups
        sizes = problem.video.shape[1], *pixels.shape[2:], *frames.shape
        like = problem.video.new_empty(()).expand(pixels.shape[0] * pixels.shape[1], *sizes)
        cores = ring_start(like, fit_ranks(self.ranks, _RANKS, sizes))
        ring = Ring(tuple(core.unflatten(0, pixels.shape[:2]) for core in cores))
        zero = torch.zeros_like(problem.video)
        penalty = self.penalty() / _GROWTH + zero[:, :1, :1, :1, :1]
        return ADMMState(ring, problem.video, zero, zero, zero, zero, zero, tv_dual(zero), penalty)
