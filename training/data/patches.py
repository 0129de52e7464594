"""Training a prox without running the solver for every step."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from ..labels import Example
from ..simulator import Simulator
from ..simulator.draws import pick, seeded
from .base import VideoData, numbered_loader, place_of
from .cutting import Cutter, Patch, stacked
from .simulated import Simulated


class Patches(LightningDataModule):
    """What the prox is given on another data module's clips, kept and used many times over.

    A step on those costs far less than solving a clip does, and a batch mixes many scenes. They
    come from every stage, and from the network as it is at the time. A third are on things, a third
    where it is wrong, and a third anywhere. They are kept on the network's device. If the source
    has workers, as it does for a GPU, those cut each epoch's patches during the epoch before.

    Args:
        side: of a patch, in the prox's cues. From smaller frames it is two thirds of that.
        per_clip: patches taken from a clip of 1,000,000 pixels. It grows as the square root.
        fresh: new clips for each epoch.
        keep: for how many epochs they are used.
        steps: on patches, in an epoch.
        carry: the chance that a clip is solved in two calls. The others are cut short at random.
        whole: further steps in an epoch, each on a whole clip and through the whole network. Only
            these teach λ and the step sizes.
        replay: the share of clips that are simulated instead, so that fine-tuning on a few scenes
            does not make the network forget the rest.
    """

    def __init__(
        self,
        source: VideoData,
        side: int = 48,
        per_clip: int = 24,
        fresh: int = 100,
        keep: int = 10,
        steps: int = 1000,
        batch_size: int = 32,
        carry: float = 0.3,
        whole: int = 0,
        replay: float = 0.0,
    ) -> None:
        super().__init__()
        if replay:
            simulator, sampling = Simulator(source.task), replace(source.sampling, size=(128, 160))
            source = Simulated(simulator, sampling, footage=source, real=1 - replay, paste=0)
        self.source, self.task, self.side, self.per_clip = source, source.task, side, per_clip
        self.fresh, self.keep, self.steps, self.batch_size = fresh, keep, steps, batch_size
        self.carry, self.whole = carry, whole
        self.pool: dict[int, list[Patch]] = {}
        self.coming: dict[int, Iterator[list[Patch]]] = {}

    def trained_on(self) -> list[str]:
        return self.source.trained_on()

    def train_dataloader(self) -> Any:
        return _Batches(self)

    def val_dataloader(self) -> DataLoader[Any]:
        self.source.trainer = self.trainer
        return self.source.val_dataloader()

    def batches(self) -> Iterator[Patch | Example]:
        assert self.trainer is not None
        self.source.trainer, epoch = self.trainer, self.trainer.current_epoch
        kept = range(max(0, epoch + 1 - self.keep), epoch + 1)
        self.pool = {age: self.pool[age] for age in kept if age in self.pool}
        device = self.trainer.lightning_module.device
        for age in kept:
            if age not in self.pool:
                clips = self.coming.pop(age) if age in self.coming else self._cutting(age)
                # A copy, since each tensor from a worker holds a file open.
                batches = ([x.to(device, copy=True) for x in own] for clip in clips for own in clip)
                self.pool[age] = [patch for batch in batches for patch in _split(batch)]
        self.coming = (
            {} if epoch + 1 == self.trainer.max_epochs else {epoch + 1: self._cutting(epoch + 1)}
        )
        whole_clips = iter(self.source.loader(self._numbers(epoch)[self.fresh :], 1))
        for step, chosen in enumerate(self._draw(epoch)):
            yield stacked(chosen)
            due = (step + 1) * self.whole // self.steps - step * self.whole // self.steps
            yield from (next(whole_clips) for _ in range(due))

    def _cutting(self, epoch: int) -> Iterator[list[Patch]]:
        """Workers start on it at once. Without any, each clip is cut when it is asked for."""
        assert self.trainer is not None
        network: Any = self.trainer.lightning_module.network
        if workers := self.source.workers():
            network = copy.deepcopy(network).cpu()
        cut = Cutter(self.source, network, self.side, self.per_clip, self.carry)
        ahead = -(-self.fresh // workers) if workers else None
        numbers = self._numbers(epoch)[: self.fresh]
        return iter(
            numbered_loader(cut, numbers, None, workers, prefetch_factor=ahead, collate_fn=list)
        )

    def _numbers(self, epoch: int) -> list[int]:
        (rank, processes), count = place_of(self), self.fresh + self.whole
        return [k * processes + rank for k in range(epoch * count, (epoch + 1) * count)]

    def _draw(self, epoch: int) -> list[list[Patch]]:
        """An epoch's batches, each of one size."""
        patches = [patch for age in sorted(self.pool) for patch in self.pool[age]]
        sizes = {patch.cues.shape for patch in patches}
        alike = {size: [patch for patch in patches if patch.cues.shape == size] for size in sizes}
        with seeded(self.source.seed, epoch, place_of(self)[0], 2):
            groups = [alike[pick(patches).cues.shape] for _ in range(self.steps)]
            order = [torch.randint(len(group), (self.batch_size,)).tolist() for group in groups]
        return [[group[k] for k in chosen] for group, chosen in zip(groups, order, strict=True)]


def _split(batch: list[Tensor]) -> Iterator[Patch]:
    return map(Patch, *(x.split(1) for x in batch), strict=True)


class _Batches:
    def __init__(self, patches: Patches) -> None:
        self.patches = patches

    def __len__(self) -> int:
        return self.patches.steps + self.patches.whole

    def __iter__(self) -> Iterator[Patch | Example]:
        return self.patches.batches()
