"""One model, trained on the same frames: as it is, after a median, and after the layer."""

import argparse
import logging
import time
import warnings
from collections.abc import Callable
from statistics import fmean
from typing import Any

import torch
from lightning import LightningModule, Trainer, seed_everything
from torch import Tensor, nn
from torch.utils.data import DataLoader, RandomSampler
from torch_lrmod.training import Label, Simulator, data
from torch_lrmod.training.report import table
from torch_lrmod.training.simulator import seeded
from torch_lrmod.unrolled import LowRankLayer, RobustCURNet

from torch_lrmod.boxes import connected_parts

LENGTH, KEY, SIDE, BATCH = 32, 16, 128, 4
Clip = tuple[Tensor, Tensor]  # (1, T, H, W), standardised; the key frame's labels, (H, W)


class Frames(nn.Module):
    """The frames as channels."""

    out_channels = LENGTH

    def forward(self, clips: Tensor) -> Tensor:
        return clips.flatten(1, 2)


class LessMedian(nn.Module):
    """The key frame, and what the temporal median leaves of it."""

    out_channels = 2

    def forward(self, clips: Tensor) -> Tensor:
        return torch.cat([clips[:, :, KEY], clips[:, :, KEY] - clips.median(2).values], 1)


FRONTS: dict[str, Callable[[], nn.Module]] = {
    "frames": Frames,
    "median": LessMedian,
    "layer": lambda: LowRankLayer(RobustCURNet(), in_channels=1, frames=KEY),
    "pretrained": lambda: LowRankLayer(RobustCURNet.pretrained(), in_channels=1, frames=KEY),
}


class Model(LightningModule):
    """A network behind a front end. Subclasses give its loss, and count its misses."""

    def __init__(self, front: Any) -> None:
        super().__init__()
        self.front = nn.Sequential(front, nn.BatchNorm2d(front.out_channels))

    def miss_rate(self, clips: list[Clip]) -> float:
        raise NotImplementedError

    def configure_optimizers(self) -> Any:
        optimiser = torch.optim.AdamW(self.parameters())
        steps = self.trainer.max_steps
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
        return [optimiser], [{"scheduler": schedule, "interval": "step"}]


def boxes_of(labels: Tensor, margin: int = 0) -> Tensor:
    """Each target's ``x0, y0, x1, y1`` in a frame's labels, as torchvision has them."""
    boxes = torch.tensor(connected_parts(_on_targets(labels).cpu().numpy()).boxes)
    return (boxes + margin * torch.tensor([-1.0, -1, 1, 1])).to(labels.device)


def compare(model: Callable[[Any], Model], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", help="a folder with drone/ and daub/; by default, simulation")
    parser.add_argument("--steps", type=int, default=250)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--clips", type=int, default=300, help="to train on, and to validate on")
    parser.add_argument("--fronts", nargs="+", choices=FRONTS, default=list(FRONTS))
    given = parser.parse_args()
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")
    source = _videos(given.data)
    train = _clips(source.draw, given.clips, seed=0)
    val = _clips(_val_draw(source), given.clips, seed=1)
    rows = []
    for name in given.fronts:
        misses, seconds = [], []
        for seed in range(given.seeds):
            seed_everything(seed, verbose=False)
            order = RandomSampler(
                train, True, BATCH * given.steps, torch.Generator().manual_seed(seed)
            )
            network, began = model(FRONTS[name]()), time.perf_counter()
            trainer = Trainer(max_steps=given.steps, gradient_clip_val=1, barebones=True, devices=1)
            trainer.fit(network, DataLoader(train, BATCH, sampler=order))  # type: ignore[arg-type]
            seconds.append((time.perf_counter() - began) / given.steps)
            with torch.no_grad():
                misses.append(network.eval().miss_rate(val))
        each = ", ".join(f"{miss:.3f}" for miss in misses)
        costs = f"{1000 * fmean(seconds):.0f}", f"{_kept_bytes(network.train(), train) / 1e6:.0f}"
        rows.append([name, f"{fmean(misses):.3f}", each, *costs])
    print(table(["front end", "missed", "each seed", "ms a step", "MB kept for backward"], rows))


def _videos(folder: str | None) -> data.VideoData:
    sampling = data.Sampling(LENGTH, (SIDE, SIDE))
    if folder is None:
        return data.Simulated(Simulator("targets", snr=(5, 40)), sampling)
    drone = data.Drone(f"{folder}/drone", sampling=sampling)
    return data.Mixture([drone, data.DAUB(f"{folder}/daub", sampling=sampling)], [4, 1])


def _on_targets(labels: Tensor) -> Tensor:
    return (labels == Label.OBJECT) | (labels == Label.BOX)


def _val_draw(source: data.VideoData) -> Callable[[], Any]:
    recordings = source.recordings("val")
    if not recordings:  # simulated scenes never repeat
        return source.draw
    plain = data.Sampling(LENGTH, (SIDE, SIDE), augment=False)
    return lambda: data.draw_clip(recordings[int(torch.randint(len(recordings), ()))], plain)


def _clips(draw: Callable[[], Any], count: int, seed: int) -> list[Clip]:
    """Clips whose key frame shows a target."""
    clips: list[Clip] = []
    with seeded(seed):
        while len(clips) < count:
            video, labels, _ = draw()
            if _on_targets(key := labels[0, 0, KEY]).any():
                clips.append(((video[0] - video.mean()) / (video.std() + 1e-3), key))
    return clips


def _kept_bytes(network: Model, clips: list[Clip]) -> int:
    kept: dict[int, Tensor] = {}

    def keep(x: Tensor) -> Tensor:
        kept[x.untyped_storage().data_ptr()] = x
        return x

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda x: x):
        network.training_step(torch.utils.data.default_collate(clips[:BATCH]))
    return sum(x.untyped_storage().nbytes() for x in kept.values())
