"""Small linear algebra whose gradients stay finite at deficient rank."""

import math
from typing import Any

import torch
from torch import Tensor


def solve_gram(gram: Tensor, rhs: Tensor, damping: Tensor | float = 1e-10) -> Tensor:
    """Solve ``(gram + ridge·I) x = rhs`` for a positive semi-definite ``gram``.

    The ridge is ``damping`` plus what rounding may have taken from the smallest eigenvalue. Every
    solve in the package goes through here, and none waits for the host.

    Args:
        gram: ``(..., n, n)``.
        rhs: ``(..., n, k)``.
    """
    trace = gram.diagonal(dim1=-2, dim2=-1).sum(-1)[..., None, None]
    ridge = damping + 8 * torch.finfo(gram.dtype).eps * trace
    identity = torch.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device)
    # The right-hand side is often a whole image, where a product is much faster than a solve.
    if torch.compiler.is_exporting():
        return eliminate(gram + ridge * identity) @ rhs
    return matmul(torch.linalg.inv_ex(gram + ridge * identity).inverse, rhs)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """``a @ b``. On a GPU, torch's own would need a C compiler for an inner size of 1."""
    return a * b if a.shape[-1] == 1 else a @ b


def eliminate(matrix: Tensor) -> Tensor:
    """The inverse of a positive definite matrix, by Gauss-Jordan steps: ONNX has no other."""
    size = matrix.shape[-1]
    identity = torch.eye(size, dtype=matrix.dtype, device=matrix.device)
    both = torch.cat([matrix, identity.expand_as(matrix)], -1)
    for k in range(size):
        column = both[..., k, None]
        row = both[..., k, None, :] / column[..., k, None, :]
        both = torch.where(identity[:, k, None] > 0, row, both - column * row)
    return both[..., size:]


def cosine_basis(count: int, size: int, like: Tensor) -> Tensor:
    """The first ``count`` DCT vectors, ``(count, size)``: a start that needs no random numbers."""
    frequency = torch.arange(count, dtype=like.dtype, device=like.device)[:, None]
    position = torch.arange(size, dtype=like.dtype, device=like.device) + 0.5
    return torch.cos(frequency * position * (math.pi / size))


def singular_value_shrink(matrix: Tensor, threshold: Tensor | float) -> Tensor:
    """Minimise ``½‖Y − matrix‖² + threshold·‖Y‖_*``. On a GPU this waits for the host.

    >>> singular_value_shrink(torch.tensor([[3.0, 0.0], [0.0, 0.5]]), 1.0)
    tensor([[2., 0.],
            [0., 0.]])
    """
    if matrix.shape[-2] > matrix.shape[-1]:
        return singular_value_shrink(matrix.mT, threshold).mT
    scaled = matrix.double() / threshold  # the Gram matrix squares the condition number
    return _ShrinkFactor.apply(scaled @ scaled.mT).to(matrix.dtype) @ matrix


class _ShrinkFactor(torch.autograd.Function):
    """``max(0, 1 − G^(−½))`` of a Gram matrix.

    The backward pass of ``eigh`` divides by gaps between eigenvalues. This one uses the function's
    divided differences (Daleckii and Krein), which have a limit where a gap closes.
    """

    @staticmethod
    def forward(ctx: Any, gram: Tensor) -> Tensor:
        values, vectors = torch.linalg.eigh(gram)
        factors = 1 - values.clamp(min=1).rsqrt()
        ctx.save_for_backward(values, vectors, factors)
        return (vectors * factors[..., None, :]) @ vectors.mT

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        values, vectors, factors = ctx.saved_tensors
        gaps = values[..., None] - values[..., None, :]
        slopes = torch.where(values > 1, 0.5 * values.clamp(min=1) ** -1.5, 0)
        differences = torch.where(
            gaps.abs() > 1e-8 * values.clamp(min=1)[..., None],
            (factors[..., None] - factors[..., None, :]) / gaps,
            slopes[..., None],
        )
        return vectors @ (differences * (vectors.mT @ grad @ vectors)) @ vectors.mT
