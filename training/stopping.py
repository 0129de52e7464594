"""A run of ``lrmod train`` that is stopped leaves a whole checkpoint."""

import io
import signal
from contextlib import ExitStack
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins import TorchCheckpointIO

from ..files import write_whole
from ..interrupts import handling, interrupt


class CheckpointOnStop(Callback):
    """At Ctrl-C or SIGTERM, finish the step, save, and stop. A second signal does not wait."""

    def __init__(self) -> None:
        self.handlers = ExitStack()
        self.signal: int | None = None
        self.must_wait = self.must_save = False

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.must_wait = trainer.world_size > 1  # processes can only agree on it after a step
        self.handlers.enter_context(handling(self.receive, signal.SIGINT, signal.SIGTERM))

    def receive(self, number: int, frame: FrameType | None) -> None:
        repeated, self.signal = self.signal is not None, number
        self.must_save = not self.must_wait
        if repeated or not self.must_wait:
            interrupt(number)

    def on_train_batch_start(self, *arguments: Any) -> None:
        self.must_wait = True

    def on_train_batch_end(self, trainer: Trainer, *arguments: Any) -> None:
        self.must_wait = trainer.world_size > 1
        if trainer.strategy.reduce_boolean_decision(self.signal is not None, all=False):
            self.must_save = True
            interrupt(self.signal or signal.SIGTERM)

    def on_exception(self, trainer: Trainer, *arguments: Any) -> None:
        self.handlers.close()
        # A signal to the whole group may end a reading process first, which raises here too.
        stopped = self.must_save or (self.signal is not None and trainer.world_size == 1)
        if stopped and (folder := getattr(trainer.checkpoint_callback, "dirpath", None)):
            path = f"{folder}/interrupted.ckpt"
            trainer.save_checkpoint(path)
            trainer.print(f"to go on, add --resume {path}")

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.handlers.close()


class WholeCheckpoints(TorchCheckpointIO):
    """Lightning copies a local checkpoint in from the temporary folder, which can tear it."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, **options: Any) -> None:  # type: ignore[override]
        if "://" in str(path):
            return super().save_checkpoint(checkpoint, path, **options)
        torch.save(checkpoint, content := io.BytesIO())
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        return write_whole(Path(path), content.getvalue())
