"""One model, trained on the same frames: as it is, after a median, and after the layer."""

import argparse
import logging
import warnings
from collections.abc import Callable
from statistics import fmean
from typing import Any

import torch
from lightning import LightningModule, Trainer, seed_everything
from torch import Tensor, nn
from torch.utils.data import DataLoader, RandomSampler
from torch_lrmod.training import Label, Simulator, data
from torch_lrmod.training.labels import Task
from torch_lrmod.training.report import table
from torch_lrmod.training.simulator import seeded
from torch_lrmod.unrolled import LowRankLayer, RobustCURNet, TensorRingTVNet

from torch_lrmod import RobustCUR, TensorRingTV
from torch_lrmod.boxes import connected_parts

LENGTH, KEY, SIDE, BATCH = 32, 16, 128, 4
CHANNELS = {"targets": 1, "objects": 3}
Clip = tuple[Tensor, Tensor]  # (C, T, H, W), standardised; the key frame's labels, (H, W)


class Frames(nn.Module):
    """The frames as channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.out_channels = channels * LENGTH

    def forward(self, clips: Tensor) -> Tensor:
        return clips.flatten(1, 2)


class LessMedian(nn.Module):
    """The key frame, and what the temporal median leaves of it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.out_channels = 2 * channels

    def forward(self, clips: Tensor) -> Tensor:
        return torch.cat([clips[:, :, KEY], clips[:, :, KEY] - clips.median(2).values], 1)


def fronts(task: Task) -> dict[str, Callable[[], nn.Module]]:
    channels, targets = CHANNELS[task], task == "targets"
    classic, network = (RobustCUR, RobustCURNet) if targets else (TensorRingTV, TensorRingTVNet)
    return {
        "frames": lambda: Frames(channels),
        "median": lambda: LessMedian(channels),
        "layer": lambda: LowRankLayer(classic(), channels, frames=KEY),
        "learning": lambda: LowRankLayer(network(), channels, frames=KEY),
        "pretrained": lambda: LowRankLayer(network.pretrained(), channels, frames=KEY),
    }


class Model(LightningModule):
    """A network behind a front end. Subclasses give its loss, and count its misses."""

    task: Task = "targets"

    def __init__(self, front: nn.Module, channels: int) -> None:
        super().__init__()
        self.front = nn.Sequential(front, nn.BatchNorm2d(channels))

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


def compare(model: type[Model], description: str | None) -> None:
    choices = fronts(model.task)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", help="a folder with the public sets; by default, simulation")
    parser.add_argument("--steps", type=int, default=250)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--clips", type=int, default=300, help="to train on, and to validate on")
    usual = [name for name in choices if name != "learning"]  # which takes ten times as long
    parser.add_argument("--fronts", nargs="+", choices=choices, default=usual)
    given = parser.parse_args()
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")
    source = _videos(given.data, model.task)
    draws = source.draw, _val_draw(source)
    sets = [_clips(draw, given.clips, seed, model.task) for seed, draw in enumerate(draws)]
    rows = []
    for name in given.fronts:
        front, misses = choices[name](), []
        learns = any(value.requires_grad for value in front.parameters())
        # A front end that does not learn is run once on each clip.
        train, val = sets if learns else ([(front(x[None])[0], y) for x, y in s] for s in sets)
        for seed in range(given.seeds):
            seed_everything(seed, verbose=False)
            order = RandomSampler(
                train, True, BATCH * given.steps, torch.Generator().manual_seed(seed)
            )
            network = model(choices[name]() if learns else nn.Identity(), front.out_channels)
            trainer = Trainer(max_steps=given.steps, gradient_clip_val=1, barebones=True, devices=1)
            trainer.fit(network, DataLoader(train, BATCH, sampler=order))
            with torch.no_grad():
                misses.append(network.eval().miss_rate(val))
        rows.append([name, f"{fmean(misses):.3f}", ", ".join(f"{miss:.3f}" for miss in misses)])
    print(table(["front end", "missed", "each seed"], rows))


def _videos(folder: str | None, task: Task) -> data.VideoData:
    sampling = data.Sampling(LENGTH, (SIDE, SIDE), in_memory=True)
    if folder is None:
        return data.Simulated(Simulator(task, snr=(5, 40)), sampling)
    kinds, shares = (data.Drone, data.DAUB), (4, 1)
    if task == "objects":
        kinds, shares = (data.CDnet, data.UCSD, data.SBI), (1, 2, 1)
    parts = [kind(f"{folder}/{kind.__name__.lower()}", sampling=sampling) for kind in kinds]
    return data.Mixture(parts, shares)


def _on_targets(labels: Tensor) -> Tensor:
    return (labels == Label.OBJECT) | (labels == Label.BOX)


def _val_draw(source: data.VideoData) -> Callable[[], Any]:
    recordings = source.recordings("val")
    if not recordings:  # simulated scenes never repeat
        return source.draw
    plain = data.Sampling(LENGTH, (SIDE, SIDE), augment=False, in_memory=True)
    return lambda: data.draw_clip(recordings[int(torch.randint(len(recordings), ()))], plain)


def _clips(draw: Callable[[], Any], count: int, seed: int, task: Task) -> list[Clip]:
    """Clips of the full size, whose key frame shows something to find."""
    clips: list[Clip] = []
    with seeded(seed):
        while len(clips) < count:
            video, labels, _ = draw()
            if video.shape[2:] == (LENGTH, SIDE, SIDE) and _on_targets(labels[0, 0, KEY]).any():
                video = (video[0] - video.mean()) / (video.std() + 1e-3)
                clips.append((video.expand(CHANNELS[task], -1, -1, -1), labels[0, 0, KEY]))
    return clips
