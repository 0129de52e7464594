"""Corrupted arrays with their low-rank parts, for the decompositions to learn from."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from ...inputs import as_tensor
from ...synthetic import Planted, planted_matrix, planted_ring
from ...values import check_count
from ..simulator.draws import seeded, whole
from .base import EpochNumbers, numbered_loader, place_of


class PairData(LightningDataModule):
    """Subclasses provide :meth:`draw` and :meth:`held_out`.

    Args:
        steps: batches in an epoch.
    """

    task = "arrays"

    def __init__(self, batch_size: int, steps: int) -> None:
        super().__init__()
        self.batch_size, self.steps = (
            check_count("batch_size", batch_size),
            check_count("steps", steps),
        )
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", 0))

    def draw(self) -> Planted:
        """A training batch, from torch's global random state."""
        raise NotImplementedError

    def held_out(self) -> list[Planted]:
        raise NotImplementedError

    def numbered_batch(self, number: int) -> Planted:
        with seeded(self.seed, number):
            return self.draw()

    def train_dataloader(self) -> DataLoader[Any]:
        numbers = EpochNumbers(self.steps, *place_of(self))
        return numbered_loader(self.numbered_batch, numbers)

    def val_dataloader(self) -> DataLoader[Any]:
        batches = self.held_out()
        return numbered_loader(batches.__getitem__, range(len(batches)))


class PlantedProblems(PairData):
    """Endless new problems, from :func:`planted_matrix` or, with more modes, :func:`planted_ring`.

    Args:
        shape: of one array.
        rank: of a matrix, or of a ring's edges.
        condition: for matrices only.
    """

    def __init__(
        self,
        shape: Sequence[int] = (100, 100),
        rank: int | tuple[int, ...] = 3,
        outliers: float = 0.2,
        condition: float = 1.0,
        missing: float = 0.0,
        noise: float = 0.0,
        batch_size: int = 8,
        steps: int = 100,
    ) -> None:
        super().__init__(batch_size, steps)
        self.shape, self.rank, self.outliers = tuple(shape), rank, outliers
        self.condition, self.missing, self.noise = condition, missing, noise

    def planted(self, seed: int) -> Planted:
        shape = self.batch_size, *self.shape
        options: dict[str, Any] = {"missing": self.missing, "noise": self.noise, "seed": seed}
        if len(self.shape) == 2 and isinstance(self.rank, int):
            return planted_matrix(
                shape, self.rank, self.outliers, condition=self.condition, **options
            )
        return planted_ring(shape, self.rank, self.outliers, **options)

    def draw(self) -> Planted:
        return _single(self.planted(whole(100, 2**31 - 2)))

    def held_out(self) -> list[Planted]:
        return [_single(self.planted(seed)) for seed in range(4)]


class OwnPairs(PairData):
    """Your own arrays ``(N, ...)`` and their low-rank parts, as two ``.npy`` files of one shape.

    Args:
        val: the share, from the end, that validates.
    """

    def __init__(
        self,
        observed: str | Path,
        low_rank: str | Path,
        val: float = 0.1,
        batch_size: int = 8,
        steps: int = 100,
    ) -> None:
        super().__init__(batch_size, steps)
        self.paths = [Path(os.path.expandvars(x)).expanduser() for x in (observed, low_rank)]
        if not 0 <= val < 1:
            raise ValueError(f"val: expected a share of at least 0 and below 1, got {val}")
        self.val = val

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        observed, low_rank = arrays = [np.load(path, mmap_mode="r") for path in self.paths]
        if observed.shape != low_rank.shape or observed.ndim < 3 or not observed.size:
            raise ValueError(
                f"{self.paths[0]}: expected it and {self.paths[1].name} to be (N, n1, n2, ...) "
                f"alike, got {observed.shape} and {low_rank.shape}"
            )
        return arrays

    @property
    def _training(self) -> int:
        return max(1, round(len(self._arrays[0]) * (1 - self.val)))

    def _read(self, numbers: Any) -> Planted:
        pair = Planted(
            *(as_tensor(p.name, x[numbers]) for p, x in zip(self.paths, self._arrays, strict=True))
        )
        if not pair.low_rank.isfinite().all():
            raise ValueError(f"{self.paths[1]}: a low-rank part must be whole, but it holds NaN")
        return pair if pair.observed.dtype == torch.float64 else _single(pair)

    def draw(self) -> Planted:
        return self._read(torch.randint(self._training, (self.batch_size,)).tolist())

    def held_out(self) -> list[Planted]:
        starts = range(self._training, len(self._arrays[0]), self.batch_size)
        return [self._read(slice(start, start + self.batch_size)) for start in starts]


def _single(pair: Planted) -> Planted:
    return Planted(*(x.float() for x in pair))
