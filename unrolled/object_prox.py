"""The ring's learned sparse step, and the refit of the mean image that its mask weights."""

from typing import NamedTuple

from torch import Tensor

from ..functional.filters import dilate, repeat_up, smooth_up
from ..functional.indexing import every
from ..ring.iteration import RingState
from ..ring.light import CELL
from ..ring.working import Working
from ..values import Positive
from .object_cues import OBJECT_CUES
from .prox import Prox


class LearnedState(NamedTuple):
    ring: RingState
    detail: Tensor  # (B, C, 1, H, W): what the cells cannot hold of the mean image
    taken: Tensor  # on the cells: the share of the samples that the prox took for objects

    @property
    def estimate(self) -> Tensor:
        return self.ring.estimate


class ObjectProx(Prox):
    """One U-Net for the samples of every stage, and then for the frames.

    The classic refit trusts only samples near the background, so it cannot get a lingering object
    out of that. With ``c`` the samples that this prox clears, and ``c₀`` those that the classic
    score did::

        M ← M + μ·Σ max(c − c₀, 0)·(Z − L) / (Σ c + ε)
    """

    def __init__(self) -> None:
        super().__init__(OBJECT_CUES, (32, 48, 64, 64), factor=2, stride=2)
        self.step = Positive(1.0)  # μ
        self.prior = Positive(0.5)  # ε
        self.strictness = Positive(1.0)  # a sample is half cleared at minus this score

    def cleared(self, score: Tensor) -> Tensor:
        return (-2 * (dilate(score) + self.strictness())).sigmoid()

    def refit(
        self, state: LearnedState, before: Tensor, after: Tensor, samples: Working, whole: Tensor
    ) -> LearnedState:
        """From the samples' scores before and after the prox.

        ``whole`` is their residual at the working resolution, so that a ghost's outline goes too.
        """
        ring, weight = state.ring, samples.weight
        clear = self.cleared(after) * weight
        released = (clear - self.cleared(before)).relu()
        released = released * (self.step() / (clear.sum(2, keepdim=True) + self.prior()))
        light = samples.residual - ring.mean * weight - ring.residual
        mean = smooth_up(ring.mean, CELL, whole) + state.detail
        total, lit = (repeat_up(x.sum(2, True), CELL, whole) for x in (released, released * light))
        shift = (repeat_up(released, CELL, whole) * whole).sum(2, True) - lit - total * mean
        coarse = every(shift, CELL)
        ring = ring._replace(mean=ring.mean + coarse, residual=ring.residual - coarse * weight)
        detail = state.detail + (shift - smooth_up(coarse, CELL, whole))
        return LearnedState(ring, detail, after.sigmoid().mean(2, keepdim=True))
