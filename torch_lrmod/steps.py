"""The steps that both solvers are made of. Any module with the same call can stand in for one."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from . import functional as ops
from .functional.ring import Cores
from .functional.tv import Dual
from .values import Positive, check_count


class Factors(NamedTuple):
    """A low-rank matrix of pixels by frames, ``basis @ coefficients``."""

    basis: Tensor  # (..., pixels, rank)
    coefficients: Tensor  # (..., rank, frames)

    def crop(self, frames: slice) -> Factors:
        return Factors(self.basis, self.coefficients[..., frames])

    def images(self, size: tuple[int, int]) -> Tensor:
        """The matrix as ``(..., frames, *size)``."""
        if self.basis.shape[-1] > 3:
            return (self.coefficients.mT @ self.basis.mT).unflatten(-1, size)
        # At so low a rank a sum of products is as fast, and the compiler can fuse it.
        columns, rows = self.coefficients[..., None].unbind(-3), self.basis.mT.split(1, -2)
        images = columns[0] * rows[0]
        for column, row in zip(columns[1:], rows[1:], strict=True):
            images = images.addcmul_(column, row)
        return images.unflatten(-1, size)


class Ring(NamedTuple):
    """A tensor ring, with the multipliers of the penalty on its cores."""

    cores: Cores
    multipliers: Cores = ()  # for each core (B, 3, rank, size, rank); empty stands for zero


class ProjectionUpdate(nn.Module):
    """One descent step on ``½‖UV − M‖²``.

    ``U ← U − μ(UV − M)Vᵀ(VVᵀ)⁻¹``, then the projection ``V ← (UᵀU)⁻¹UᵀM``.

    Args:
        step: μ.
        projected: if false, ``V`` takes a step of μ too, as in a plain factorisation.
    """

    def __init__(self, step: float = 1.0, *, projected: bool = True) -> None:
        super().__init__()
        self.step = Positive(step, "step")
        self.projected = projected

    def forward(self, factors: Factors, matrix: Tensor) -> Factors:
        basis, coefficients = factors
        step = self.step()
        basis = ops.scaled_gradient_step(coefficients.mT, basis.mT, matrix.mT, step).mT
        step = 1.0 if self.projected else step
        return Factors(basis, ops.scaled_gradient_step(basis, coefficients, matrix, step))


class CURMerge(nn.Module):
    """``X = X_C·pinv(X_C[I])·X_R``, in factors, from the fits to sampled frames and pixels."""

    def forward(self, of_frames: Factors, of_pixels: Factors, pixels: Tensor) -> Factors:
        return Factors(of_frames.basis, ops.cur_merge(of_frames.basis, pixels, *of_pixels))


class ReweightedShrink(nn.Module):
    """The sparse part of a residual: soft shrinkage at ``λ²/(|x| + ε)``.

    Args:
        cutoff: λ, below which a residual is not sparse.
        reweighted: if false, plain l1: soft shrinkage at λ.
    """

    def __init__(self, cutoff: float, *, reweighted: bool = True) -> None:
        super().__init__()
        self.cutoff = Positive(cutoff, "cutoff")
        self.reweighted = reweighted

    def forward(self, residual: Tensor) -> Tensor:
        shrink = ops.reweighted_shrink if self.reweighted else ops.soft_shrink
        return shrink(residual, self.cutoff())


class TRCoreUpdate(nn.Module):
    """One sweep over the cores on ``(β/2)‖ring − M‖² + w·Σ‖unfolding of a core‖_*``.

    With a copy ``Gᵢ`` and a multiplier ``Yᵢ`` for each of a core's three unfoldings::

        Gᵢ = SVT(U − Yᵢ/μ, w/μ)
        U  = (Σᵢ(μGᵢ + Yᵢ) + βMQ)(βQᵀQ + 3μI)⁻¹
        Yᵢ += μ(Gᵢ − U)

    Args:
        coupling: μ.
        nuclear: w. Without it each copy is the core itself, which leaves damped alternating least
            squares, and nothing waits for the host.
    """

    def __init__(self, coupling: float, nuclear: float | None = None) -> None:
        super().__init__()
        self.coupling = Positive(coupling, "coupling")
        self.nuclear = None if nuclear is None else Positive(nuclear, "nuclear")

    def forward(self, ring: Ring, tensor: Tensor, penalty: Tensor | float = 1.0) -> Ring:
        coupling = self.coupling()
        pull = 3 * coupling / penalty
        if self.nuclear is None:
            return Ring(ops.ring_sweep(tensor, ring.cores, ring.cores, pull))
        threshold = self.nuclear() / coupling
        multipliers = ring.multipliers or [torch.stack([0 * u] * 3, 1) for u in ring.cores]
        targets = []  # Gᵢ + Yᵢ/μ
        for core, multiplier in zip(ring.cores, multipliers, strict=True):
            scaled = multiplier / coupling
            copies = [ops.shrink_unfolding(core - scaled[:, i], i, threshold) for i in range(3)]
            targets.append(torch.stack(copies, 1) + scaled)
        cores = ops.ring_sweep(tensor, ring.cores, [target.mean(1) for target in targets], pull)
        gaps = (target - core[:, None] for target, core in zip(targets, cores, strict=True))
        return Ring(cores, tuple(coupling * gap for gap in gaps))


class TTVShrink(nn.Module):
    """Minimise ``λ(‖∇_x W‖₁ + ‖∇_y W‖₁ + τ‖∇_t W‖₁) + (β/2)‖W − x‖²``, from a warm dual.

    Args:
        weight: λ.
        temporal: τ.
        steps: dual steps in each call.
        sweeps: visits to height and width in each step, for its one to time.

    A call's optional ``guide`` holds a factor on λ for each difference along height and width.
    """

    def __init__(
        self, weight: float, temporal: float = 1.0, steps: int = 8, sweeps: int = 1
    ) -> None:
        super().__init__()
        self.weight = Positive(weight, "weight")
        self.temporal = Positive(temporal, "temporal")
        self.steps = check_count("steps", steps)
        self.sweeps = check_count("sweeps", sweeps)

    def forward(
        self,
        x: Tensor,
        dual: Dual | None = None,
        penalty: Tensor | float = 1.0,
        guide: tuple[Tensor | float, Tensor | float] = (1.0, 1.0),
    ) -> tuple[Tensor, Dual]:
        weight = self.weight() / penalty
        weights = weight * self.temporal(), weight, weight
        return ops.tv_prox(x, weights, self.steps, dual, sweeps=self.sweeps, guide=guide)


class HalfShrink(nn.Module):
    """Minimise ``λ|S|^½ + (β/2)(S − x)²`` for each element.

    Args:
        weight: λ.
        gate_width: 0 gives the exact minimiser. To learn λ, smooth its jump with about 0.1.
    """

    def __init__(self, weight: float, gate_width: float = 0.0) -> None:
        super().__init__()
        self.weight = Positive(weight, "weight")
        self.gate_width = gate_width

    def forward(self, x: Tensor, penalty: Tensor | float = 1.0) -> Tensor:
        return ops.half_shrink(x, 2 * self.weight() / penalty, self.gate_width)
