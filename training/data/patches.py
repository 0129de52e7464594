"""Training a prox without running the solver for every step."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from ...functional.filters import max_pool
from ...trees import map_tensors
from ...unrolled.network import Call
from ..labels import Example, Label
from ..simulator import Simulator
from ..simulator.draws import chance, pick, seeded, whole
from ..supervision import labels_for
from .base import VideoData, place_of
from .simulated import Simulated

_CELL = 8  # of the grid on which patches are placed


class Patch(NamedTuple):
    """A piece of one frame, or a batch of them, as the prox meets it."""

    cues: Tensor  # (B, cues, 1, S, S)
    score: Tensor  # before the prox
    labels: Tensor  # like the score


class Patches(LightningDataModule):
    """What the prox is given on another data module's clips, kept and used many times over.

    A step on those costs far less than solving a clip does, and a batch mixes many scenes. They
    come from every stage, and from the network as it is at the time. A third are on things, a third
    where it is wrong, and a third anywhere.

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
        for age in kept:
            if age not in self.pool:
                numbers = self._numbers(age)[: self.fresh]
                clips = zip(numbers, self.source.loader(numbers, 1), strict=True)
                self.pool[age] = [patch for clip in clips for patch in self._cut(*clip)]
        whole_clips = iter(self.source.loader(self._numbers(epoch)[self.fresh :], 1))
        for step, chosen in enumerate(self._draw(epoch)):
            yield map_tensors(lambda *x: torch.cat(x), *chosen)
            due = (step + 1) * self.whole // self.steps - step * self.whole // self.steps
            yield from (next(whole_clips) for _ in range(due))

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

    def _cut(self, number: int, example: Example) -> list[Patch]:
        assert self.trainer is not None
        module: Any = self.trainer.lightning_module
        example = map_tensors(lambda x: x.to(module.device), example)
        with seeded(self.source.seed, number, 3):
            calls = _witness(module.network, example.video, self.carry)
            count = max(3, round(self.per_clip * (example.labels.numel() / 1e6) ** 0.5))
            patches = self._from([call for call in calls if call.final], example, count)
            if stages := [call for call in calls if not call.final]:
                patches += self._from(stages, example, max(3, count // 3))
        return patches

    def _from(self, calls: list[Call], example: Example, count: int) -> list[Patch]:
        labels = torch.cat([labels_for(call, example) for call in calls], 2).cpu()
        revised = torch.cat([call.revised for call in calls], 2).cpu()
        frames = [
            pair
            for x in calls
            for pair in zip(x.cues.split(1, 2), x.score.split(1, 2), strict=True)
        ]
        size, ratio = calls[0].cues.shape[-2:], calls[0].prox.factor // calls[0].prox.stride
        side = self.side if 6 * min(size) >= 5 * self.side else 2 * self.side // 3
        patches = []
        for t, y, x in _places(labels, revised, count, ratio * side):
            (cues, score), y, x = frames[t], y // ratio, x // ratio
            window = ratio * y, ratio * x, ratio * side
            score = _piece(score.clamp(-1e4, 1e4), *window, 0).half()
            truth = _piece(labels[:, :, t : t + 1], *window, Label.IGNORED)
            cues = _piece(cues, y, x, side, 0).half()
            patches.append(Patch(cues.to(memory_format=torch.channels_last_3d), score, truth))
        return patches


class _Batches:
    def __init__(self, patches: Patches) -> None:
        self.patches = patches

    def __len__(self) -> int:
        return self.patches.steps + self.patches.whole

    def __iter__(self) -> Iterator[Patch | Example]:
        return self.patches.batches()


@torch.no_grad()
def _witness(network: Any, video: Tensor, carry: float) -> list[Call]:
    """Every use of the prox on a clip."""
    if network.prox is None:
        raise ValueError("Patches trains a prox, but the network has none; set prox: true")
    if not network.teaching_prox:
        raise ValueError("Patches trains a prox, but the network's is frozen")
    length, window, state = video.shape[2], network.window, None
    pieces = [video[:, :, : max(8, whole(length // 2, length + length // 4))]]
    if length >= 16 and chance(carry):
        if chance(0.7):  # the second fit has samples of its own alone, as in a long video
            pieces, network.window = list(video.chunk(2, 2)), min(window, -(-length // 2))
        else:  # the last frames are too few for a fit, as on a live camera
            pieces = list(video.tensor_split([2 * length // 3], 2))
    try:
        with network.watch() as calls:
            for piece in pieces:
                state = network(piece, state=state).state
    finally:
        network.window = window
    return [call for call in calls if call.prox is network.prox]


def _places(labels: Tensor, score: Tensor, count: int, side: int) -> list[tuple[int, int, int]]:
    """The frame, top and left of each patch."""
    things = (labels == Label.OBJECT) | (labels == Label.BOX)
    alarms = score.sigmoid() * (labels == Label.BACKGROUND)
    counted, things, alarms, found = (
        max_pool(x[0, 0], _CELL).float()
        for x in ((labels != Label.IGNORED).byte(), things.byte(), alarms, score.sigmoid() * things)
    )
    places = []
    for weights in (things, alarms + things - found, counted):
        chosen = (weights + 1e-6 * counted + 1e-12).flatten().multinomial(count // 3, True)
        places += torch.stack(torch.unravel_index(chosen, weights.shape), 1).tolist()

    def start(cell: int, extent: int) -> int:
        return max(0, min(_CELL * cell - whole(side // 5, 4 * side // 5), extent - side))

    return [(t, start(y, labels.shape[3]), start(x, labels.shape[4])) for t, y, x in places]


def _piece(x: Tensor, top: int, left: int, side: int, fill: float) -> Tensor:
    piece = x[..., top : top + side, left : left + side].cpu()
    return F.pad(piece, (0, side - piece.shape[-1], 0, side - piece.shape[-2]), value=fill)
