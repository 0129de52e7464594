"""The tensor ring paper's iteration: ADMM on exact constraints."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..blocks import framewise
from ..functional.nct import PatchGroups, nct_map
from ..functional.ring import ring_contract
from ..functional.tv import Dual
from ..steps import Ring
from ..trees import map_tensors
from ..values import Positive


class ADMMProblem(NamedTuple):
    video: Tensor  # Z
    weight: Tensor  # 0 where missing
    groups: PatchGroups
    unit: float  # 1/√(max(H, W)·T), of which the paper's λs are multiples


class ADMMState(NamedTuple):
    ring: Ring  # one for each group: cores are (B, groups, rank, size, rank)
    background: Tensor  # L
    moving: Tensor  # T
    dynamic: Tensor  # S
    objects: Tensor  # W
    video_multiplier: Tensor  # Λ₁
    moving_multiplier: Tensor  # Λ₂
    dual: Dual
    penalty: Tensor  # the last β, (B, 1, 1, 1, 1)

    @property
    def estimate(self) -> Tensor:
        return self.objects


class ADMMIteration(nn.Module):
    """One round on ``Σ‖U‖_* + λ₁|T|^½ + λ₂|S|^½ + λ₃·TV(W)`` with ``Z = L + T``, ``T = S + W``.

    ::

        β *= growth
        L = the rings after one sweep towards NCT(Z − T + Λ₁/β), put back together
        T = prox at 2β of (Z − L + S + W)/2 + (Λ₁ − Λ₂)/2β
        S = prox at β of T − W + Λ₂/β
        W = prox at β of T − S + Λ₂/β
        Λ₁ += β(Z − L − T),  Λ₂ += β(T − S − W)

    Args:
        update: as :class:`TRCoreUpdate`.
        sparse, sparser: for ``T`` and ``S``, as :class:`HalfShrink`.
        smooth: as :class:`TTVShrink`.
    """

    def __init__(
        self,
        update: nn.Module,
        sparse: nn.Module,
        sparser: nn.Module,
        smooth: nn.Module,
        growth: float,
    ) -> None:
        super().__init__()
        self.update = update
        self.sparse = sparse
        self.sparser = sparser
        self.smooth = smooth
        self.growth = Positive(growth, "growth")

    def forward(self, state: ADMMState, problem: ADMMProblem) -> ADMMState:
        penalty = (state.penalty * self.growth()).clamp(max=1e4)
        video = state.background.lerp(problem.video, problem.weight)
        first, second = state.video_multiplier / penalty, state.moving_multiplier / penalty
        ring, background = self.fit(
            state.ring, video - state.moving + first, problem.groups, penalty
        )

        scaled = penalty / problem.unit
        both = (video - background + state.dynamic + state.objects + first - second) / 2
        moving = framewise(self.sparse, both, 2 * scaled)
        dynamic = framewise(self.sparser, moving - state.objects + second, scaled)
        objects, dual = self.smooth(moving - dynamic + second, state.dual, scaled)
        return ADMMState(
            ring,
            background,
            moving,
            dynamic,
            objects,
            penalty * (first + video - background - moving),
            penalty * (second + moving - dynamic - objects),
            dual,
            penalty,
        )

    def fit(
        self, ring: Ring, video: Tensor, groups: PatchGroups, penalty: Tensor
    ) -> tuple[Ring, Tensor]:
        rings = []

        def refit(tensors: Tensor, run: slice) -> Tensor:
            batch, own = tensors.shape[:2], map_tensors(lambda x: x[:, run].flatten(0, 1), ring)
            each = penalty.view(-1, 1, 1).repeat_interleave(batch[1], 0)
            own = self.update(own, tensors.flatten(0, 1), each)
            rings.append(map_tensors(lambda x: x.unflatten(0, batch), own))
            return ring_contract(own.cores).unflatten(0, batch)

        background = nct_map(refit, video, groups)
        return map_tensors(lambda *x: torch.cat(x, 1), *rings), background
