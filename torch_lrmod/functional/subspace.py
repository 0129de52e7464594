"""Updates of a low-rank matrix held as ``basis @ coefficients``."""

from torch import Tensor

from .linalg import solve_gram


def project(basis: Tensor, matrix: Tensor) -> Tensor:
    """The coefficients ``(UᵀU)⁻¹UᵀM`` of a matrix's projection onto the span of a basis.

    Args:
        basis: ``(..., m, r)``.
        matrix: ``(..., m, n)``.

    >>> import torch
    >>> project(torch.ones(2, 1), torch.tensor([[1.0, 0.0], [3.0, 2.0]]))
    tensor([[2.0000, 1.0000]])
    """
    return solve_gram(basis.mT @ basis, basis.mT @ matrix)


def weighted_project(basis: Tensor, rows: Tensor, weight: Tensor, ridge: float) -> Tensor:
    """For each row ``y`` and its weights, the ``c`` that minimises ``Σ w(Uc − y)² + ridge·‖c‖²``.

    Args:
        basis: ``(..., m, r)``.
        rows, weight: ``(..., n, m)``.

    >>> import torch
    >>> rows, weight = torch.tensor([[1.0, 3.0, 9.0]]), torch.tensor([[1.0, 1.0, 0.0]])
    >>> weighted_project(torch.ones(3, 1), rows, weight, 0).round()
    tensor([[2.]])
    """
    products = (basis.mT.unsqueeze(-2) * basis.mT.unsqueeze(-3)).flatten(-3, -2)
    grams = (weight @ products.mT).unflatten(-1, (basis.shape[-1], -1))
    return solve_gram(grams, ((weight * rows) @ basis)[..., None], ridge)[..., 0]


def scaled_gradient_step(
    basis: Tensor, coefficients: Tensor, matrix: Tensor, step: Tensor | float
) -> Tensor:
    """``V − μ(UᵀU)⁻¹Uᵀ(UV − M)``. At ``μ = 1`` this is :func:`project`.

    Transpose and swap the factors to step the basis. Along directions that the basis does not span
    the coefficients stay as they are, so a static clip does not collapse them to zero.

    Args:
        basis: ``(..., m, r)``.
        coefficients: ``(..., r, n)``.
        matrix: ``(..., m, n)``.
    """
    gram = basis.mT @ basis
    return coefficients + step * solve_gram(gram, basis.mT @ matrix - gram @ coefficients)
