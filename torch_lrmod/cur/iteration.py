"""The iteration of robust CUR, on the sampled frames and the sampled pixels only."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..functional.linalg import cosine_basis
from ..steps import Factors


class Strip(NamedTuple):
    """Some columns or some rows of the matrix of pixels by frames."""

    values: Tensor  # (B, C, pixels, frames)
    weight: Tensor  # (B, 1, pixels, frames): 0 where a value is missing

    @classmethod
    def of(cls, video: Tensor, weight: Tensor) -> Strip:
        """From ``(B, C, T, ...)`` and its weight."""
        return cls(video.flatten(3).mT, weight.flatten(3).mT)

    def start(self, rank: int) -> Factors:
        """A zero matrix whose coefficients have full rank."""
        *batch, pixels, frames = self.values.shape
        coefficients = cosine_basis(rank, frames, self.values).expand(*batch, rank, frames)
        return Factors(self.values.new_zeros(*batch, rank, pixels).mT, coefficients)


class CURProblem(NamedTuple):
    frames: Strip  # Y[:, J]
    pixels: Strip  # Y[I, :]


class CURState(NamedTuple):
    frames: Factors
    pixels: Factors

    @property
    def estimate(self) -> Tensor:
        return self.pixels.basis @ self.pixels.coefficients


class CURIteration(nn.Module):
    """For each strip: ``S ← shrink(Y − UV)``, then ``U, V ← update(Y − S)``.

    Args:
        shrink: maps a residual to its sparse part, as :class:`ReweightedShrink` does.
        update: maps factors and a matrix to better factors, as :class:`ProjectionUpdate` does.
    """

    def __init__(self, shrink: nn.Module, update: nn.Module) -> None:
        super().__init__()
        self.shrink = shrink
        self.update = update

    def forward(self, state: CURState, problem: CURProblem) -> CURState:
        return CURState(
            self.fit(state.frames, problem.frames), self.fit(state.pixels, problem.pixels)
        )

    def fit(self, factors: Factors, strip: Strip) -> Factors:
        return self.update(factors, self.cleaned(factors, strip))

    def cleaned(self, factors: Factors, strip: Strip) -> Tensor:
        """``Y − S``. A missing value takes the model's, so it pulls in no direction."""
        low_rank = factors.images((-1, 1))[..., 0].mT  # laid out frame by frame, like the video
        residual = strip.values - low_rank
        return torch.addcmul(low_rank, residual - self.shrink(residual), strip.weight)
