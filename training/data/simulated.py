"""Simulated scenes as data modules."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

from torch import Tensor

from ..labels import Example
from ..simulator import DIM_TARGETS, Simulator
from ..simulator.draws import chance, happens
from .base import Split, VideoData
from .clips import Sampling, lingering
from .infrared import NUDT_GUARD
from .recording import Recording


class Simulated(VideoData):
    """Endless new scenes to train on, and a few fixed ones to validate on.

    Args:
        scenes: how many validate.
        footage: real clips to draw too, under the simulator's lamps and fog. It validates as well.
        real: the share of those.
        paste: the chance that the simulator adds its things to one.
        linger: the chance that everything in a clip stays from its middle on.
    """

    name = "simulated"

    def __init__(
        self,
        simulator: Simulator,
        sampling: Sampling | None = None,
        scenes: int = 0,
        footage: VideoData | None = None,
        real: float = 0.4,
        paste: float = 0.5,
        linger: float = 0.0,
    ) -> None:
        super().__init__(sampling)
        self.simulator, self.task, self.scenes = simulator, simulator.task, scenes
        self.footage, self.real, self.paste, self.linger = footage, real, paste, linger
        if footage is not None and footage.task != self.task:
            raise ValueError(f"footage: expected a set of {self.task}, got one of {footage.task}")

    def draw(self) -> Example:
        return lingering(self._clip()) if happens(self.linger) else self._clip()

    def _clip(self) -> Example:
        if self.footage is None or not chance(self.real):
            return self.simulator.draw(self.sampling.length, self.sampling.size)
        clip = self.footage.draw()
        return self.simulator.disturb(self.simulator.paste(clip) if chance(self.paste) else clip)

    def load(self) -> None:
        material = self.simulator.pieces
        _ = self.simulator.stills, material.clips, material.objects, material.targets
        if self.footage is not None:
            self.footage.load()

    def trained_on(self) -> list[str]:
        real = [] if self.footage is None else self.footage.trained_on()
        return [f"simulated {self.task}", *self.simulator.pieces.trained_on(), *real]

    def recordings(self, split: Split) -> list[Recording]:
        draw = partial(_scene, self.simulator, self.sampling.length, self.sampling.size)
        return ([] if self.footage is None else self.footage.recordings(split)) + [
            _Scene(f"{self.name}/{k}", self.task, Path(), guard=NUDT_GUARD, draw=partial(draw, k))
            for k in range(0 if split == "train" else self.scenes)
        ]


class DimTargets(Simulated):
    """Targets of SNR 1 to 3 on a sensor that jitters, judged by NUDT-MIRSDT's protocol."""

    name = "dim"

    def __init__(self, sampling: Sampling | None = None, scenes: int = 40) -> None:
        super().__init__(DIM_TARGETS, sampling or Sampling(100, (224, 256)), scenes)


@lru_cache(maxsize=1)
def _scene(simulator: Simulator, length: int, size: tuple[int, int], seed: int) -> Example:
    return simulator(length, size, seed)


@dataclass(kw_only=True)
class _Scene(Recording):
    draw: Callable[[], Example]

    @cached_property
    def boxes(self) -> Tensor | None:
        return self.draw().boxes

    @property
    def is_labelled(self) -> bool:
        return True

    def inputs(self) -> list[Path]:
        return []

    def runs(self) -> Iterator[Tensor]:
        yield self.draw().video

    def labels(self, frames: range, size: tuple[int, int]) -> Tensor:
        return self.draw().labels[:, :, frames.start : frames.stop]
