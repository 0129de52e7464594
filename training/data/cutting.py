"""Running a network on a clip, and cutting patches from what its prox is given."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...functional.filters import max_pool
from ...trees import map_tensors
from ...unrolled.network import Call
from ..labels import Example, Label
from ..simulator.draws import chance, seeded, whole
from ..supervision import labels_for
from .base import VideoData
from .clips import collate

_CELL = 8  # of the grid on which patches are placed


class Patch(NamedTuple):
    """A piece of one frame, or a batch of them, as the prox meets it."""

    cues: Tensor  # (B, cues, 1, S, S)
    score: Tensor  # before the prox
    labels: Tensor  # like the score


def stacked(patches: list[Patch]) -> Patch:
    return Patch._make(map(torch.cat, zip(*patches, strict=True)))


@dataclass
class Cutter:
    """Gives a clip's patches from its number: a batch from the frames, and one from the stages."""

    source: VideoData
    network: Any
    side: int
    per_clip: int
    carry: float

    def __call__(self, number: int) -> list[Patch]:
        device = next(self.network.parameters()).device
        example = map_tensors(lambda x: x.to(device), collate([self.source.numbered_clip(number)]))
        with seeded(self.source.seed, number, 3):
            calls = _witness(self.network, example.video, self.carry)
            count = max(3, round(self.per_clip * (example.labels.numel() / 1e6) ** 0.5))
            batches = [self._cut([call for call in calls if call.final], example, count)]
            if stages := [call for call in calls if not call.final]:
                # Stages with a prox of their own have a tiny one, which needs few.
                share = 3 if stages[0].prox is self.network.prox else 10
                batches.append(self._cut(stages, example, max(3, count // share)))
        return batches

    def _cut(self, calls: list[Call], example: Example, count: int) -> Patch:
        labels = torch.cat([labels_for(call, example) for call in calls], 2)
        revised = torch.cat([call.revised for call in calls], 2)
        frames = [
            pair
            for x in calls
            for pair in zip(x.cues.split(1, 2), x.score.split(1, 2), strict=True)
        ]
        size, ratio = calls[0].cues.shape[-2:], calls[0].prox.factor // calls[0].prox.stride
        side = self.side if 6 * min(size) >= 5 * self.side else 2 * self.side // 3
        patches = []
        for t, y, x in _places(labels.cpu(), revised.cpu(), count, ratio * side):
            (cues, score), y, x = frames[t], y // ratio, x // ratio
            window = ratio * y, ratio * x, ratio * side
            score = _piece(score.clamp(-1e4, 1e4), *window, 0).half()
            truth = _piece(labels[:, :, t : t + 1], *window, Label.IGNORED)
            cues = _piece(cues, y, x, side, 0).half()
            patches.append(Patch(cues.to(memory_format=torch.channels_last_3d), score, truth))
        return stacked(patches)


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
    return calls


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
    piece = x[..., top : top + side, left : left + side]
    return F.pad(piece, (0, side - piece.shape[-1], 0, side - piece.shape[-2]), value=fill)
