"""Look for simple scenes in which a network does worse than its classic solver.

    python benchmarks/sweep.py objects    # by F
    python benchmarks/sweep.py targets    # by Pd

The scenes are discs that cross a still landscape, and owe nothing to the training simulator.
"""

import argparse
import random
from statistics import fmean
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_lrmod.training.report import table

from torch_lrmod.cli.models import build_solver
from torch_lrmod.synthetic import landscape

LENGTH, SIZE, NOISE = 48, (120, 160), 0.01
# The radius and the edge's width are in pixels, and the contrast is over the noise.
_BOTH = {"polarity": (1, -1), "number": (1, 3, 8)}
FACTORS = {
    "objects": {"radius": (4, 8, 14), "edge": (0.1, 1.5, 4), "contrast": (6, 12, 30)}
    | {"speed": (1.5, 3, 6), **_BOTH},
    "targets": {"radius": (0.6, 1.5, 3), "edge": (0.05, 0.5, 1), "contrast": (4, 8, 30)}
    | {"speed": (0.4, 1.5, 5), **_BOTH},
}


def scene(seed: int, case: dict[str, Any]) -> tuple[Tensor, Tensor, Tensor]:
    """A grey clip ``(T, H, W)``, where its discs are above half their height, and their centres."""
    draw, extent = torch.Generator().manual_seed(seed), torch.tensor(SIZE) - 9.0
    starts, angles = torch.rand(2, case["number"], 2, generator=draw)
    turn = 2 * torch.pi * angles[:, 0]
    velocity = case["speed"] * torch.stack([turn.sin(), turn.cos()], 1)
    path = starts * extent + torch.arange(LENGTH)[:, None, None] * velocity
    centres = (4 + (path % (2 * extent) - extent).abs()).round()  # they turn back at the sides
    down, across = (torch.arange(n) - centres[..., k, None] for k, n in enumerate(SIZE))
    distance = down[..., None].hypot(across[..., None, :]).amin(1)
    discs = ((case["radius"] - distance) / case["edge"]).sigmoid()
    discs = discs / discs.max()
    noise = torch.randn(discs.shape, generator=draw)
    video = landscape(SIZE, seed=seed)[0, 0] + NOISE * noise
    return video + NOISE * case["polarity"] * case["contrast"] * discs, discs > 0.5, centres.long()


def figure(task: str, mask: Tensor, truth: Tensor, centres: Tensor) -> float:
    if task == "objects":
        return (2 * (mask & truth).sum() / (mask.sum() + truth.sum())).item()
    near = F.max_pool2d(mask.float(), 5, 1, 2)
    return near[torch.arange(LENGTH)[:, None], *centres.unbind(2)].mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", choices=FACTORS)
    parser.add_argument("--model", default="learned", help="or the path of weights")
    parser.add_argument("--scenes", type=int, default=120)
    given = parser.parse_args()
    task, factors, runs = given.task, FACTORS[given.task], []
    solvers = [build_solver(task, model, {}) for model in (given.model, "classic")]
    for seed in range(given.scenes):
        pick = random.Random(seed).choice
        case = {name: pick(values) for name, values in factors.items()}
        video, *truth = scene(seed, case)
        runs.append((case, *(figure(task, x(video).mask[0, 0], *truth) for x in solvers)))

    def row(name: str, some: list[Any]) -> list[str]:
        return [name, *(f"{fmean(run[k] for run in some):.3f}" for k in (1, 2))]

    rows = [row("all", runs)] + [
        row(f"{name} {value}", some)
        for name, values in factors.items()
        for value in values
        if (some := [run for run in runs if run[0][name] == value])
    ]
    print(table(["scenes", "network", "classic"], rows), end="\n\n")
    worse = [run for run in runs if run[1] < run[2] - 0.05]
    print(f"The network is worse by over 0.05 in {len(worse)} of {len(runs)} scenes.")
    for case, network, classic in worse:
        print(f"{network:.2f} against {classic:.2f}: {case}")


if __name__ == "__main__":
    main()
