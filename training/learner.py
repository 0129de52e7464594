"""The Lightning module."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import torch
from lightning import LightningModule
from lightning.pytorch.utilities import rank_zero_warn
from natsort import natsorted
from torch import Tensor, nn

from ..cur.paper import PaperRobustCUR
from ..cur.solver import RobustCUR
from ..decomposer import Decomposer
from ..iterative import Iterative
from ..synthetic import Planted
from ..unrolled import Network, Prox, saving
from ..values import tether
from .data.cutting import Patch
from .data.recording import Recording
from .evaluation import HEADLINES, Verdict, Witness, by_collection, judge, summarise
from .labels import Example, Task
from .losses import ObjectLoss, RecoveryLoss, TargetLoss
from .muon import Muon
from .saved import SavedResults
from .supervision import labels_for

_LOSSES = {"targets": TargetLoss, "objects": ObjectLoss, "arrays": RecoveryLoss}


class Learner(LightningModule):
    """Train a network, and validate it or any other solver on whole videos.

    Args:
        network: what to train.
        weights: a file, or the name of shipped weights, to start from. Without ``network``, the
            saved network is trained. With it, a prox that the file lacks starts as a no-op.
        loss: by default :class:`TargetLoss` for small targets, :class:`ObjectLoss` for objects, and
            :class:`RecoveryLoss` for plain arrays.
        frozen: patterns for :meth:`Network.freeze`.
        learning_rate: for the logarithms of λ, step sizes and penalties. It warms up, then decays.
        prox_learning_rate: for the prox.
        stage_weight: the weight, over all, of a loss on each stage: on its prox's masks of the
            samples or, without those, on the network cut short there.
        epochs_per_stage: if positive, start with one stage, and add one after so many epochs.
        checkpointing: recompute each stage in the backward pass, to spare memory.
        muon: step the prox's kernels by :class:`Muon`, which learns more from the same steps.
    """

    def __init__(
        self,
        network: Iterative | SavedResults | None = None,
        weights: str | None = None,
        loss: nn.Module | None = None,
        frozen: Sequence[str] = (),
        learning_rate: float = 0.02,
        prox_learning_rate: float = 0.002,
        weight_decay: float = 0.02,
        stage_weight: float = 0.0,
        epochs_per_stage: int = 0,
        checkpointing: bool = False,
        muon: bool = False,
    ) -> None:
        super().__init__()
        self.network: Any = _started(network, weights)
        self.task = task_of(self.network)
        self.loss = loss or _LOSSES[self.task]()
        self.rates, self.weight_decay = (learning_rate, prox_learning_rate), weight_decay
        self.stage_weight, self.epochs_per_stage, self.muon = stage_weight, epochs_per_stage, muon
        if isinstance(self.network, Network):
            self.network.freeze(*frozen).loop.checkpointing = checkpointing
        self.verdicts: list[Verdict] = []  # of the last validation, from all processes
        self.witness: Witness | None = None

    def setup(self, stage: str) -> None:
        data: Any = getattr(self.trainer, "datamodule", None)
        if getattr(data, "task", self.task) != self.task:
            name = type(self.network).__name__
            raise ValueError(f"data: {name} finds {self.task}, but the data is not of those")
        if stage != "fit":
            return
        if not isinstance(self.network, Network):
            raise ValueError(
                "network: expected a network of torch_lrmod.unrolled, as RobustCURNet is"
            )
        self.network.train()
        if hasattr(data, "trained_on"):
            self.network.trained_on = tuple({*self.network.trained_on, *data.trained_on()})

    def forward(self, video: Tensor) -> Tensor:
        result = self.network(video)
        return result.low_rank if self.task == "arrays" else result.score

    def training_step(self, batch: Example | Patch | Planted) -> Tensor:
        loss = self.patch_loss(batch) if isinstance(batch, Patch) else self.whole_loss(batch)
        self.log("loss", loss, prog_bar=True, batch_size=len(batch[0]))
        zero = tether(self) if self.trainer.world_size > 1 else None
        return loss if zero is None else loss + zero

    def patch_loss(self, patch: Patch) -> Tensor:
        proxes = (x for x in self.network.prox.modules() if isinstance(x, Prox))
        prox = next(x for x in proxes if x.cues == patch.cues.shape[1])  # a stage may have its own
        return self.loss(prox(patch.cues, patch.score.float()), patch.labels)

    def whole_loss(self, example: Any) -> Tensor:
        def loss_at(stages: int) -> Tensor:
            with self.network.cut_to(stages):
                return self.loss(self(example[0]), example[1])

        depth = self._depth(self.current_epoch)
        with self.network.watch() as calls:
            loss = loss_at(depth)
        if not self.stage_weight:
            return loss
        earlier = [self.loss(x.revised, labels_for(x, example)) for x in calls if not x.final]
        earlier = earlier or [loss_at(stages) for stages in range(1, depth)]
        return loss + self.stage_weight * sum(earlier) / max(1, len(earlier))

    def _depth(self, epoch: int) -> int:
        stages = self.network.config["stages"]
        return min(stages, 1 + epoch // self.epochs_per_stage) if self.epochs_per_stage else stages

    def on_train_epoch_start(self) -> None:
        depth, loop = self._depth(self.current_epoch), self.network.loop
        if self.current_epoch and depth > self._depth(self.current_epoch - 1):
            pairs = zip(*(loop.stage(depth - k).parameters() for k in (1, 2)), strict=True)
            for new, learned in pairs:
                if new.requires_grad:
                    new.detach().copy_(learned.detach())

    def on_train_epoch_end(self) -> None:
        values = {f"values/{name}": value for name, value in self.network.values().items()}
        self.log_dict(values, sync_dist=True)

    def configure_optimizers(self) -> Any:
        learning = {name: x for name, x in self.named_parameters() if x.requires_grad}
        if not learning:
            raise ValueError("network: nothing in it can learn; call requires_grad_() on it")
        kinds = {name: self._kind(name, x) for name, x in learning.items()}
        rate, prox_rate = self.rates
        groups: dict[str, dict[str, Any]] = {
            "logarithm": {"lr": rate, "weight_decay": 0.0},  # decay would draw each λ towards 1
            "other": {"lr": prox_rate},
            **({"kernel": {"lr": prox_rate, "orthogonal": True}} if self.muon else {}),
        }
        for kind, group in groups.items():
            group["params"] = [x for name, x in learning.items() if kinds[name] == kind]
        optimiser = Muon(
            list(groups.values()), betas=(0.9, 0.98), weight_decay=self.weight_decay, foreach=True
        )
        steps = self.trainer.estimated_stepping_batches

        def share(step: int) -> float:
            return min((step + 1) / (0.03 * steps + 1), 1.0, max(0.0, 1.5 * (1 - step / steps)))

        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, share)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def _kind(self, name: str, value: Tensor) -> str:
        if name.endswith(".log"):
            return "logarithm"
        return "kernel" if self.muon and value.ndim == 4 and ".leave." not in name else "other"

    def on_validation_epoch_start(self) -> None:
        self.verdicts = []

    def validation_step(self, batch: list[Recording] | Planted) -> None:
        if isinstance(batch, Planted):
            digits = RecoveryLoss()(self(batch.observed), batch.low_rank) / math.log(10)
            self.log("val/log10_error", digits, batch_size=len(batch.observed), sync_dist=True)
        else:
            self.verdicts += [judge(self.network, one, self.device, self.witness) for one in batch]

    def on_validation_epoch_end(self) -> None:
        shares = [self.verdicts] * self.trainer.world_size
        if len(shares) > 1:
            torch.distributed.all_gather_object(shares, self.verdicts)
        self.verdicts = natsorted((x for share in shares for x in share), key=lambda x: x.name)
        for name, verdicts in by_collection(self.verdicts).items():
            figures = summarise(verdicts)["all"]
            headlines = {f"val/{name}/{key}": figures[key] for key in HEADLINES[verdicts[0].task]}
            self.log_dict(headlines, sync_dist=True)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[saving.KEY] = saving.describe(self.network)

    def on_train_end(self) -> None:
        folder = self.trainer.log_dir
        if not (folder and self.trainer.is_global_zero and self.trainer.checkpoint_callback):
            return
        if altered := saving.alterations(self.network):
            rank_zero_warn(f"only checkpoints are written, as weights cannot hold {altered[0]}")
            return
        Path(folder).mkdir(parents=True, exist_ok=True)
        saving.save(self.network, Path(folder, "weights.safetensors"))


def task_of(solver: nn.Module) -> Task | Literal["arrays"]:
    if isinstance(solver, Decomposer):
        return "arrays"
    if isinstance(solver, SavedResults):
        return solver.task
    return "targets" if isinstance(solver, RobustCUR | PaperRobustCUR) else "objects"


def _started(network: nn.Module | None, weights: str | None) -> nn.Module:
    if weights is None:
        if network is None:
            raise ValueError("network: give a network, or the weights of one, or both")
        return network
    saved = saving.load(weights).requires_grad_().train()
    if network is None:
        return saved
    missing, spare = network.load_state_dict(saved.state_dict(), strict=False)
    for name in spare + [name for name in missing if not name.startswith("prox.")]:
        raise ValueError(f"weights: {weights} does not fit this network, as {name} shows")
    if isinstance(network, Network):
        network.trained_on = saved.trained_on
    return network
