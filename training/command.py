"""``lrmod train``."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from lightning import LightningDataModule
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.plugins import TorchCheckpointIO

from ..unrolled import saving
from .learner import Learner
from .migration import migrate_config, migrate_weights
from .stopping import CheckpointOnStop, WholeCheckpoints

CONFIGS = {path.stem: path for path in Path(__file__).with_name("configs").glob("*.yaml")}

_TRAINER = {
    "accelerator": "cuda" if torch.cuda.is_available() else "cpu",  # Apple's MPS is untested
    "default_root_dir": "lrmod-runs",
    "gradient_clip_val": 1.0,
    "log_every_n_steps": 10,
    "max_epochs": 10,
    "num_sanity_val_steps": 0,
    "use_distributed_sampler": False,  # the data modules share their videos out themselves
}


class _Training(LightningCLI):
    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_lightning_class_args(ModelCheckpoint, "checkpoint")
        parser.set_defaults({"checkpoint.save_on_train_epoch_end": True})
        parser.add_argument("--resume", type=str | None, help="a checkpoint to go on from")
        parser.add_argument("--validate_first", type=bool, default=False, help="before training")

    def before_instantiate_classes(self) -> None:
        migrate_weights(self.config["model"], self.config["resume"])


def train(arguments: Sequence[str]) -> None:
    """Fit as LightningCLI's arguments say. A shipped config may be given by its name."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "LightningCLI's args parameter")  # they are sys.argv's
        cli = _Training(
            Learner,
            LightningDataModule,
            subclass_mode_data=True,
            trainer_defaults=_TRAINER,
            seed_everything_default=0,
            parser_kwargs={"prog": "lrmod train", "description": f"Configs: {', '.join(CONFIGS)}"},
            args=[_located(*pair) for pair in zip(["", *arguments], arguments, strict=False)],
            run=False,
            auto_configure_optimizers=False,
        )
    if type(cli.trainer.strategy.checkpoint_io) is TorchCheckpointIO:
        cli.trainer.strategy.checkpoint_io = WholeCheckpoints()
    cli.trainer.callbacks.insert(0, CheckpointOnStop())  # type: ignore[attr-defined]
    options: dict[str, Any] = {"datamodule": cli.datamodule, "weights_only": True}
    if cli.config["validate_first"]:
        cli.trainer.validate(cli.model, **options)
    if cli.config["resume"] is not None:
        saving.read(Path(cli.config["resume"]))  # names a foreign, damaged or unsafe file
    cli.trainer.fit(cli.model, ckpt_path=cli.config["resume"], **options)
    folder = cli.trainer.log_dir
    for name, value in cli.trainer.callback_metrics.items():
        if name.startswith("val/") and cli.trainer.is_global_zero:
            print(f"{name}: {value:.4g}")
    if cli.trainer.is_global_zero and cli.trainer.checkpoint_callback:
        print(f"weights and logs written to {folder}")


def _located(before: str, argument: str) -> str:
    option, equals, name = argument.rpartition("=")
    if (option or before) not in ("--config", "-c"):
        return argument
    is_shipped = name in CONFIGS and not Path(name).is_file()
    return f"{option}{equals}{CONFIGS[name] if is_shipped else migrate_config(name)}"
