"""CUR: a low-rank matrix from a few of its columns and a few of its rows.

Samples depend on shapes alone, so they repeat, compile and leave the random state untouched.
"""

import math

import torch
from torch import Tensor

from .subspace import project


def sample_evenly(size: int, count: int, device: torch.device | None = None) -> Tensor:
    """At most ``count`` distinct indices below ``size``, from the middles of equal parts.

    >>> sample_evenly(100, 4)
    tensor([12, 37, 62, 87])
    """
    return sample_exactly(size, min(count, size), device)


def sample_exactly(size: int, count: int, device: torch.device | None = None) -> Tensor:
    """``count`` evenly spaced indices below ``size``, repeated if there are too few."""
    return (2 * torch.arange(count, device=device) + 1) * size // (2 * count)


def sample_scattered(size: int, count: int, device: torch.device | None = None) -> Tensor:
    """At most ``count`` distinct indices below ``size``, one from each of as many equal parts.

    The golden ratio picks the place in each part, so pixels do not fall into a few image columns.

    >>> sample_scattered(100, 4)
    tensor([ 0, 40, 55, 96])
    """
    count = min(count, size)
    parts = torch.arange(count, device=device)
    starts, ends = parts * size // count, (parts + 1) * size // count
    places = parts.float() * ((math.sqrt(5) - 1) / 2) % 1
    return starts + (places * (ends - starts)).long()


def cur_merge(
    column_basis: Tensor, rows: Tensor, row_basis: Tensor, row_coefficients: Tensor
) -> Tensor:
    """The coefficients ``V`` for which ``U_C·V = X_C·pinv(X_C[I])·X_R``.

    Args:
        column_basis: ``U_C``, ``(..., m, r)``, the basis of the sampled columns.
        rows: ``I``, the indices of the sampled rows.
        row_basis: ``U_R``, ``(..., len(rows), r)``, the basis of the sampled rows.
        row_coefficients: ``V_R``, ``(..., r, n)``.
    """
    return project(column_basis.index_select(-2, rows), row_basis) @ row_coefficients
