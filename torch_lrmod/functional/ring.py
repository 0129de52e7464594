"""Tensor rings of any order, with a rank per edge.

Core ``k`` is shaped ``(B, ranks[k], sizes[k], ranks[k + 1])``, and the last edge is the first.
"""

import math
from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor

from .linalg import cosine_basis, matmul, singular_value_shrink, solve_gram

Cores = tuple[Tensor, ...]


def ring_start(tensor: Tensor, ranks: Sequence[int]) -> Cores:
    """A ring of zeros from which to fit ``(B, *sizes)``: only its first core is zero.

    The others are smooth, of full rank and of about unit size.
    """
    batch, *sizes = tensor.shape
    if len(ranks) != len(sizes):
        raise ValueError(f"ranks: expected one for each of {len(sizes)} modes, got {tuple(ranks)}")
    cores = []
    for left, size, right in zip(ranks, sizes, (*ranks[1:], ranks[0]), strict=True):
        # A frequency off the DCT's grid keeps the slices distinct where they outnumber the size.
        waves = cosine_basis(left * right, size + 1, tensor)[:, :size].reshape(left, right, size)
        phases = torch.arange(left * right, device=tensor.device).reshape(left, right, 1) ** 2
        waves = waves + 0.1 * torch.sin(phases.to(tensor.dtype))
        cores.append((waves.mT / math.sqrt(right)).expand(batch, left, size, right))
    return (torch.zeros_like(cores[0]), *cores[1:])


def ring_contract(cores: Sequence[Tensor]) -> Tensor:
    """The tensor ``X[i, j, …] = trace(U₁[:, i, :]·U₂[:, j, :]·…)``, shaped ``(B, *sizes)``.

    >>> ring_contract([torch.ones(1, 2, size, 2) for size in (3, 4, 5)]).shape
    torch.Size([1, 3, 4, 5])
    """
    split = _cheapest_split(cores)
    flat = torch.einsum("zapb,zbqa->zpq", _chain(cores[:split]), _chain(cores[split:]))
    return flat.reshape(-1, *(core.shape[2] for core in cores))


def ring_sweep(
    tensor: Tensor, cores: Sequence[Tensor], anchors: Sequence[Tensor], pull: Tensor | float
) -> Cores:
    """Update each core in turn to minimise ``‖ring − tensor‖² + pull·‖core − anchor‖²``.

    That is ``U = (pull·A + MQ)(QᵀQ + pull·I)⁻¹``, where ``Q`` unfolds the other cores. ``Q`` is
    never formed: the tensor is read twice, once against each arc of the ring, and ``QᵀQ`` is a
    product of the cores' own Gram matrices.
    """
    cores = list(cores)
    order, split = len(cores), _cheapest_split(cores)
    matrix = tensor.reshape(len(tensor), math.prod(tensor.shape[1 : split + 1]), -1)
    transfers = [_transfer(core) for core in cores]
    for first, last in ((0, split), (split, order)):
        rest = _chain(cores[last:] + cores[:first])
        arc = torch.einsum("zpq,zbqa->zapb", matrix.mT if first else matrix, rest)
        for k in range(first, last):
            rhs = _peel(arc, cores[first:k], cores[k + 1 : last])
            gram = _gram(transfers[k + 1 :] + transfers[:k], cores[k])
            anchor = anchors[k].mT.flatten(1, 2)
            change = solve_gram(gram, rhs.mT.flatten(1, 2) - matmul(gram, anchor), pull)
            cores[k] = (anchor + change).unflatten(1, (cores[k].shape[1], -1)).mT
            transfers[k] = _transfer(cores[k])
    return tuple(cores)


def shrink_unfolding(core: Tensor, mode: int, threshold: Tensor | float) -> Tensor:
    """The prox of ``threshold`` times the nuclear norm of a core's unfolding 0, 1 or 2."""
    moved = core.movedim(mode + 1, 1)
    shrunk = singular_value_shrink(moved.flatten(2), threshold)
    return shrunk.reshape(moved.shape).movedim(1, mode + 1)


def _chain(cores: Sequence[Tensor]) -> Tensor:
    """Neighbouring cores as one."""
    return reduce(lambda a, b: torch.einsum("zapb,zbqc->zapqc", a, b).flatten(2, 3), cores)


def _peel(arc: Tensor, before: Sequence[Tensor], after: Sequence[Tensor]) -> Tensor:
    """Contract an arc's share of the tensor with all of that arc's cores but one."""
    for core in before:
        arc = torch.einsum("zapqb,zapc->zcqb", arc.unflatten(2, (core.shape[2], -1)), core)
    for core in reversed(after):
        arc = torch.einsum("zapqb,zcqb->zapc", arc.unflatten(2, (-1, core.shape[2])), core)
    return arc


def _transfer(core: Tensor) -> Tensor:
    return torch.einsum("zapb,zcpd->zacbd", core, core).flatten(3).flatten(1, 2)


def _gram(transfers: Sequence[Tensor], core: Tensor) -> Tensor:
    _, left, _, right = core.shape
    product = reduce(matmul, transfers).reshape(-1, right, right, left, left)
    return product.permute(0, 3, 1, 4, 2).reshape(-1, left * right, left * right)


def _cheapest_split(cores: Sequence[Tensor]) -> int:
    """Where to cut the ring into two arcs."""
    sizes = [core.shape[2] for core in cores]

    def cost(split: int) -> float:
        rows, columns = math.prod(sizes[:split]), math.prod(sizes[split:])
        # Writing an element of an arc costs about as much as 64 multiplications.
        return cores[split].shape[1] * (rows * columns + 64 * (rows + columns))

    costs = [cost(split) for split in range(1, len(cores))]
    return 1 + costs.index(min(costs))
