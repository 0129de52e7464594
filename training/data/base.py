"""What all the data modules share."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import torch
from lightning import LightningDataModule
from lightning.pytorch.utilities import suggested_max_num_workers
from torch.utils.data import DataLoader, Dataset

from ..labels import Example, Task
from ..simulator.draws import pick, seeded
from .clips import Sampling, collate, draw_clip
from .recording import Recording

Split = Literal["train", "val", "all"]

_MOST_WORKERS = 16  # by default, for each GPU: every one holds a few batches in memory


class VideoData(LightningDataModule):
    """Random clips to train on, and whole videos of other scenes to validate on.

    Each process takes its own share of both, so no video is counted twice.

    Args:
        sampling: how training clips are drawn.
    """

    task: Task

    def __init__(self, sampling: Sampling | None = None) -> None:
        super().__init__()
        self.sampling = sampling or Sampling()
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", 0))

    def recordings(self, split: Split) -> list[Recording]:
        raise NotImplementedError

    def draw(self) -> Example:
        """One training clip, from torch's global random state."""
        return draw_clip(pick(self._training), self.sampling)

    def trained_on(self) -> list[str]:
        """The names of the videos that training clips come from."""
        return [recording.name for recording in self.recordings("train")]

    def numbered_clip(self, number: int) -> Example:
        with seeded(self.seed, number, 1):  # the 1 keeps these apart from validation scenes
            return self.draw()

    @cached_property
    def _training(self) -> list[Recording]:
        if not (recordings := self.recordings("train")):
            raise ValueError(
                f"{type(self).__name__}: every video is in `val`; none is left to train"
            )
        return recordings

    def train_dataloader(self) -> DataLoader[Any]:
        rank, processes = place_of(self)
        count = -(-self.sampling.clips // processes)
        return self.loader(EpochNumbers(count, rank, processes), self.sampling.batch_size)

    def loader(self, numbers: Iterable[int], batch_size: int) -> DataLoader[Any]:
        """Batches of the clips of these numbers, which do not depend on the count of workers."""
        options = {"pin_memory": self._device == "cuda", "collate_fn": collate}
        return numbered_loader(self.numbered_clip, numbers, batch_size, self.workers(), **options)

    @property
    def _device(self) -> str:
        return "cpu" if self.trainer is None else self.trainer.strategy.root_device.type

    def workers(self) -> int:
        """How many processes are to draw clips. If any, what they share is loaded first."""
        spare = 0  # where the network trains on the cores
        if self.trainer is not None and self._device != "cpu":
            spare = min(_MOST_WORKERS, suggested_max_num_workers(self.trainer.num_devices))
        if count := spare if self.sampling.workers is None else self.sampling.workers:
            self.load()
        return count

    def load(self) -> None:
        """Read now what is kept in memory, or each worker would do so anew in each epoch."""
        for recording in self.recordings("train"):
            recording.footage.count()
            if self.sampling.in_memory:
                _ = recording.whole

    def val_dataloader(self) -> DataLoader[Any]:
        return share_out(self.recordings("val"), *place_of(self))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"trainer": None}  # workers need the videos, not the model


class Folder(VideoData):
    """A data set on disk, split by scene. Subclasses provide :meth:`find`.

    Args:
        root: its folder. Environment variables in it are expanded.
        val: the names of the videos to validate on. The rest train.
    """

    default_val: tuple[str, ...] = ()

    def __init__(
        self, root: str | Path, val: list[str] | None = None, sampling: Sampling | None = None
    ) -> None:
        super().__init__(sampling)
        self.root = Path(os.path.expandvars(root)).expanduser()
        self.val = val

    def find(self) -> list[Recording]:
        raise NotImplementedError

    @cached_property
    def _all(self) -> list[Recording]:
        if not self.root.is_dir():
            raise FileNotFoundError(f"{self.root}: no such folder")
        if not (recordings := self.find()):
            raise ValueError(
                f"{self.root}: it holds no video in the layout of {type(self).__name__}"
            )
        return recordings

    def recordings(self, split: Split) -> list[Recording]:
        names = [recording.name.rpartition("/")[2] for recording in self._all]
        for name in set(self.val or ()) - set(names):
            raise ValueError(f"val: {self.root} holds no video named {name!r}")
        val = self.default_val if self.val is None else self.val
        splits = ["val" if name in val else "train" for name in names]
        return [one for one, own in zip(self._all, splits, strict=True) if split in (own, "all")]


class Mixture(VideoData):
    """Several data modules as one. Each draws its own clips, and all validate.

    Args:
        shares: how often each is drawn from. By default, equally.
        sampling: its batch size, clips and workers are used.
    """

    def __init__(
        self,
        parts: list[VideoData],
        shares: list[float] | None = None,
        sampling: Sampling | None = None,
    ) -> None:
        super().__init__(sampling)
        self.parts, self.shares = parts, [1.0] * len(parts) if shares is None else shares
        if len(tasks := {part.task for part in parts}) != 1:
            raise ValueError(f"parts: expected some, all of one task, got {sorted(tasks)}")
        if len(self.shares) != len(parts) or min(self.shares) <= 0:
            raise ValueError(f"shares: expected {len(parts)} positive numbers, got {shares}")
        self.task = parts[0].task

    def recordings(self, split: Split) -> list[Recording]:
        return [recording for part in self.parts for recording in part.recordings(split)]

    def trained_on(self) -> list[str]:
        return [name for part in self.parts for name in part.trained_on()]

    def load(self) -> None:
        for part in self.parts:
            part.load()

    def draw(self) -> Example:
        return self.parts[int(torch.tensor(self.shares).float().multinomial(1))].draw()


class EpochNumbers:
    """A sampler of numbers that no other epoch or process gets, so a resumed run goes on alike."""

    def __init__(self, count: int, rank: int, processes: int) -> None:
        self.count, self.rank, self.processes, self.epoch = count, rank, processes, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Any:
        own = range(self.epoch * self.count, (self.epoch + 1) * self.count)
        return (number * self.processes + self.rank for number in own)


class _Numbered(Dataset[Any]):
    def __init__(self, make: Callable[[int], Any]) -> None:
        self.make = make

    def __getitem__(self, number: int) -> Any:
        return self.make(number)


def numbered_loader(
    make: Callable[[int], Any],
    numbers: Iterable[int],
    batch_size: int | None = None,
    workers: int = 0,
    **options: Any,
) -> DataLoader[Any]:
    """Of what a function makes of each number."""
    # Forked workers share the videos in memory. Others are each sent their own, in every epoch.
    context = "fork" if workers and sys.platform == "linux" else None
    options |= {"num_workers": workers, "multiprocessing_context": context}
    return DataLoader(_Numbered(make), batch_size, sampler=numbers, **options)


def share_out(recordings: Sequence[Recording], rank: int, processes: int) -> DataLoader[Any]:
    """This process's labelled videos, each in a list. Empty lists make the shares equally long."""
    labelled = [recording for recording in recordings if recording.is_labelled]
    turns = [labelled[at + rank : at + rank + 1] for at in range(0, len(labelled), processes)]
    return numbered_loader(turns.__getitem__, range(len(turns)), collate_fn=list)


def place_of(data: LightningDataModule) -> tuple[int, int]:
    """This process's rank, and how many there are."""
    return (data.trainer.global_rank, data.trainer.world_size) if data.trainer else (0, 1)
