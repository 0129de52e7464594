"""Masks in CDnet's layout for submissions."""

from pathlib import Path

from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from ..io.write import save_mask
from .data.label_files import numbered
from .data.recording import Recording


def submitted_in(recording: Recording) -> str | None:
    """The subfolder for a video's masks, if it is one of CDnet's, which alone have categories."""
    collection, _, name = recording.name.partition("/")
    return f"{recording.group}/{name}" if collection == "cdnet" and recording.group else None


class Submission(Callback):
    """A witness that writes ``<folder>/<category>/<video>/bin000001.png`` for CDnet's videos."""

    folder: Path | None = None

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.folder = trainer.strategy.broadcast(self.folder)

    def __call__(self, recording: Recording, frames: range, masks: Tensor) -> None:
        if self.folder is not None and (place := submitted_in(recording)):
            folder = self.folder / place
            folder.mkdir(parents=True, exist_ok=True)
            numbers = numbered(recording.files[frames.start : frames.stop])
            for number, mask in zip(numbers, masks[0, 0], strict=True):
                save_mask(mask, folder / f"bin{number:06d}.png")
