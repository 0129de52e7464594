"""Training a prox without running the solver for every step."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from ...functional.filters import max_pool
from ...trees import map_tensors
from ...unrolled import Network
from ..labels import Example, Label
from ..simulator.draws import chance, seeded, whole
from .base import VideoData, place_of

_CELL = 4  # of the grid on which patches are placed


class Patch(NamedTuple):
    """A piece of one frame, or a batch of them, as the prox meets it."""

    cues: Tensor  # (B, cues, 1, S, S)
    score: Tensor  # before the prox
    labels: Tensor  # (B, 1, 1, 2S, 2S)


class Patches(LightningDataModule):
    """What the prox is given on another data module's clips, kept and used many times over.

    Only the prox learns, and on its own output, before any restraint or caution.
    A step then costs far less than solving a clip does, and a batch mixes
    many scenes. A third of the patches are on things, a third where the network is wrong at the
    time, and a third anywhere.

    Args:
        side: of a patch, in the prox's cells.
        per_clip: patches taken from a clip of 1,000,000 pixels. It grows as the square root.
        fresh: new clips for each epoch.
        keep: for how many epochs they are used.
        steps: in an epoch.
        carry: the chance that a clip is solved in two halves, the second from the first's state.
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
    ) -> None:
        super().__init__()
        self.source, self.task, self.side, self.per_clip = source, source.task, side, per_clip
        self.fresh, self.keep, self.steps, self.batch_size = fresh, keep, steps, batch_size
        self.carry = carry
        self.pool: dict[int, list[Patch]] = {}

    def trained_on(self) -> list[str]:
        return self.source.trained_on()

    def train_dataloader(self) -> Any:
        return _Batches(self)

    def val_dataloader(self) -> DataLoader[Any]:
        self.source.trainer = self.trainer
        return self.source.val_dataloader()

    def batches(self) -> Iterator[Patch]:
        assert self.trainer is not None
        self.source.trainer = self.trainer
        epoch, (rank, processes) = self.trainer.current_epoch, place_of(self)
        kept = range(max(0, epoch + 1 - self.keep), epoch + 1)
        self.pool = {age: self.pool[age] for age in kept if age in self.pool}
        for age in kept:
            if age not in self.pool:
                own = range(age * self.fresh, (age + 1) * self.fresh)
                numbers = [k * processes + rank for k in own]
                clips = zip(numbers, self.source.loader(numbers, 1), strict=True)
                self.pool[age] = [patch for clip in clips for patch in self._cut(*clip)]
        patches = [patch for age in kept for patch in self.pool[age]]
        with seeded(self.source.seed, epoch, rank, 2):
            order = torch.randint(len(patches), (self.steps, self.batch_size)).tolist()
        for chosen in order:
            yield map_tensors(lambda *x: torch.cat(x), *(patches[k] for k in chosen))

    def _cut(self, number: int, example: Example) -> Iterator[Patch]:
        assert self.trainer is not None
        module: Any = self.trainer.lightning_module
        with seeded(self.source.seed, number, 3):
            cues, score, revised = _witness(module.network, example, module.device, self.carry)
            size = [2 * side for side in cues.shape[-2:]]
            labels = _doubled(example.labels, size)
            count = round(self.per_clip * (example.labels.numel() / 1e6) ** 0.5)
            places = _places(labels, _doubled(revised, size), max(3, count), self.side)
        factor = module.network.prox.factor
        for t, y, x in places:
            yield Patch(
                _piece(cues, t, y, x, self.side, 0).half(),
                _piece(score, t, factor * y, factor * x, factor * self.side, 0).half(),
                _piece(labels, t, 2 * y, 2 * x, 2 * self.side, Label.IGNORED),
            )


class _Batches:
    def __init__(self, patches: Patches) -> None:
        self.patches = patches

    def __len__(self) -> int:
        return self.patches.steps

    def __iter__(self) -> Iterator[Patch]:
        return self.patches.batches()


@torch.no_grad()
def _witness(
    network: Network, example: Example, device: torch.device, carry: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The prox's cues, and the score before and after it, for every frame."""
    if network.prox is None:
        raise ValueError("Patches trains a prox, but the network has none; set prox: true")
    if not network.teaching_prox:
        raise ValueError("Patches trains a prox, but the network's is frozen")
    calls: list[tuple[Tensor, Tensor, Tensor]] = []
    video, state = example.video.to(device), None
    halves = video.chunk(2, 2) if video.shape[2] >= 16 and chance(carry) else [video]
    with network.prox.register_forward_hook(lambda _, given, out: calls.append((*given, out))):
        for half in halves:
            state = network(half, state=state).state
    cues, score, revised = map_tensors(lambda *x: torch.cat(x, 2).cpu(), *calls)
    return cues, score.clamp(-1e4, 1e4), revised


def _doubled(x: Tensor, size: list[int]) -> Tensor:
    """At twice the cues' resolution, which it mostly has but for an odd row or column."""
    rows, columns = (full - own for full, own in zip(size, x.shape[-2:], strict=True))
    if 0 <= rows <= 1 and 0 <= columns <= 1:
        return F.pad(x[0], (0, columns, 0, rows), mode="replicate")[None]
    return F.interpolate(x[0], size, mode="nearest-exact")[None]


def _places(labels: Tensor, score: Tensor, count: int, side: int) -> list[tuple[int, int, int]]:
    """The frame, top and left of each patch, in cells."""
    things = (labels == Label.OBJECT) | (labels == Label.BOX)
    alarms = score.sigmoid() * (labels == Label.BACKGROUND)
    counted, things, alarms, found = (
        max_pool(x[0, 0], 2 * _CELL).float()
        for x in ((labels != Label.IGNORED).byte(), things.byte(), alarms, score.sigmoid() * things)
    )
    places = []
    for weights in (things, alarms + things - found, counted):
        chosen = (weights + 1e-6 * counted + 1e-12).flatten().multinomial(count // 3, True)
        places += torch.stack(torch.unravel_index(chosen, weights.shape), 1).tolist()

    def start(cell: int, extent: int) -> int:
        return max(0, min(_CELL * cell - whole(side // 5, 4 * side // 5), extent // 2 - side))

    return [(t, start(y, labels.shape[3]), start(x, labels.shape[4])) for t, y, x in places]


def _piece(x: Tensor, t: int, top: int, left: int, side: int, fill: float) -> Tensor:
    piece = x[:, :, t : t + 1, top : top + side, left : left + side]
    return F.pad(piece, (0, side - piece.shape[-1], 0, side - piece.shape[-2]), value=fill)
