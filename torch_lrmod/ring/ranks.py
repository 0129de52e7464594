"""Checking a ring's ranks against the tensor that it is to fit."""

import math
from collections.abc import Sequence

from ..inputs import fit_rank
from ..values import check_count


def check_ranks(ranks: int | Sequence[int] | None, order: int) -> tuple[int, ...] | None:
    if ranks is None:
        return None
    ranks = tuple(ranks) if isinstance(ranks, Sequence) else (ranks,) * order
    if len(ranks) != order:
        raise ValueError(f"ranks: expected one number or {order}, got {len(ranks)}")
    return tuple(check_count("ranks", rank) for rank in ranks)


def fit_ranks(
    ranks: Sequence[int] | None,
    defaults: Sequence[int],
    sizes: Sequence[int],
    of: str = "this clip",
) -> tuple[int, ...]:
    """Explicit ranks, checked, or the defaults, shrunk to fit. The first mode is the channels.

    No edge needs more than the rank of the squarest unfolding. Channels are left out of that, so
    that grey and RGB get the same ring.
    """
    shape = tuple(sizes[1:])
    most = max(min(math.prod(shape[:k]), math.prod(shape[k:])) for k in range(1, len(shape)))
    wanted = [None] * len(defaults) if ranks is None else ranks
    return tuple(
        fit_rank("ranks", rank, default, most, f"{of}, whose ring is of size {shape}")
        for rank, default in zip(wanted, defaults, strict=True)
    )
