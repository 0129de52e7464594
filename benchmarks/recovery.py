"""Planted low-rank plus sparse problems, beside the peers. It needs the `bench` extra.

matrices   the share recovered, for sizes from 50x50 to 100,000x200, and what pyrpca recovers
speed      the time for 1000x1000 of rank 5 with 10% outliers, and pyrpca's
rings      the share recovered and the time, and the error and time of tensorly's robust_pca
noise      the error under dense noise, over that of a plain fit to the same data without outliers
"""

import argparse
import time
from collections.abc import Callable
from statistics import fmean, median
from typing import Any

import pyrpca
import tensorly.decomposition
import torch
from torch import Tensor
from torch_lrmod.training.report import table

from torch_lrmod import RobustPCA, RobustTensorRing
from torch_lrmod.synthetic import planted_matrix, planted_ring

FIRST_SEED = 1000
BOUNDS = {torch.float32: 1e-5, torch.float64: 1e-9}
MATRICES = [  # shape, rank, outliers, condition, missing
    ((50, 50), 3, 0.05, 1, 0),
    ((50, 50), 2, 0.15, 50, 0.3),
    ((60, 400), 5, 0.15, 20, 0),
    ((200, 200), 10, 0.3, 50, 0),
    ((200, 200), 10, 0.2, 50, 0.3),
    ((1000, 1000), 10, 0.3, 50, 0.3),
    ((100_000, 200), 10, 0.1, 50, 0),
]
RINGS = [((50, 50, 50), 3), ((30, 40, 50), (2, 3, 4)), ((20,) * 4, 2), ((20,) * 4, 3)]


def error(found: Any, truth: Tensor) -> float:
    return ((torch.as_tensor(found) - truth).norm() / truth.norm()).item()


def timed(run: Callable[[Any], Any], given: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return run(given), time.perf_counter() - start


def convex(matrix: Tensor) -> Any:
    """It has no notion of a missing entry, so those are outliers of 0."""
    weight = max(matrix.shape) ** -0.5
    return pyrpca.rpca_pcp_ialm(matrix.nan_to_num().numpy(), weight, verbose=False)[0]


def matrices(seeds: range) -> None:
    rows = []
    for shape, rank, outliers, condition, missing in MATRICES:
        small, counts = shape[0] < 1000, [0] * 4
        own = seeds if shape[0] <= 1000 else seeds[:2]
        for seed in own:
            observed, truth = planted_matrix(
                shape, rank, outliers, condition=condition, missing=missing, seed=seed
            )
            runs = (rank, torch.float32), (None, torch.float32), (None, torch.float64)
            for k, (given, dtype) in enumerate(runs):
                counts[k] += (
                    error(RobustPCA(given)(observed.to(dtype)).low_rank, truth) < BOUNDS[dtype]
                )
            counts[3] += small and error(convex(observed), truth) < 1e-4
        shares = [f"{count}/{len(own)}" for count in counts[: 4 if small else 3]]
        rows.append(
            ["{}x{}".format(*shape), *map(str, (rank, outliers, condition, missing)), *shares]
        )
    header = ["size", "rank", "outliers", "condition", "missing"]
    print(table([*header, "rank given", "rank found", "float64", "pyrpca"], rows))


def speed(seeds: range) -> None:
    problems = [planted_matrix((1000, 1000), 5, seed=seed) for seed in seeds]
    found, peer = timed(convex, problems[0].observed)
    rows = [["pyrpca", f"{error(found, problems[0].low_rank):.0e}", f"{peer:.2f}", "1"]]
    for rank in (5, None):
        for dtype in BOUNDS:
            runs = [timed(RobustPCA(rank), observed.to(dtype)) for observed, _ in problems]
            worst = max(error(x.low_rank, y) for (x, _), (_, y) in zip(runs, problems, strict=True))
            usual = median(seconds for _, seconds in runs)
            rows.append(
                [f"rank={rank}, {dtype}", f"{worst:.0e}", f"{usual:.3f}", f"{peer / usual:.0f}"]
            )
    print(table(["", "worst error", "seconds", "times pyrpca's speed"], rows))


def rings(seeds: range) -> None:
    rows = []
    for shape, ranks in RINGS:
        problems = [planted_ring((1, *shape), ranks, seed=seed) for seed in seeds]
        runs = [timed(RobustTensorRing(ranks), observed.float()) for observed, _ in problems]
        count = sum(
            error(x.low_rank, y) < 1e-5 for (x, _), (_, y) in zip(runs, problems, strict=True)
        )
        observed, truth = problems[0]

        def peer(tensor: Any) -> Any:
            return tensorly.decomposition.robust_pca(tensor, reg_E=0.05, verbose=0)[0]

        found, seconds = timed(peer, observed[0].numpy())
        mean = fmean(seconds for _, seconds in runs)
        ours = f"{count}/{len(seeds)}", f"{mean:.3f}"
        theirs = f"{error(found, truth[0]):.0e}", f"{seconds:.1f}", f"{seconds / mean:.0f}"
        rows.append(["x".join(map(str, shape)), str(ranks), *ours, *theirs])
    header = ["size", "ranks", "recovered", "mean seconds"]
    print(table([*header, "tensorly's error", "its seconds", "times its speed"], rows))


def noise(seeds: range) -> None:
    rows = []
    for shape, outliers in ((100, 100), 0.05), ((300, 200), 0.3), ((1000, 1000), 0.1):
        for level in (0.001, 0.1):
            ratios = []
            for seed in seeds[:3]:
                observed, truth = planted_matrix(shape, 5, outliers, noise=level, seed=seed)
                clean = planted_matrix(shape, 5, 0, noise=level, seed=seed).observed
                left, values, right = torch.svd_lowrank(clean, 10, niter=4)
                plain = (left[:, :5] * values[:5]) @ right[:, :5].mT
                ratios.append(error(RobustPCA()(observed).low_rank, truth) / error(plain, truth))
            rows.append(["{}x{}".format(*shape), str(outliers), str(level), f"{max(ratios):.2f}"])
    print(table(["size", "outliers", "noise", "error over the plain fit's"], rows))


if __name__ == "__main__":
    experiments = {run.__name__: run for run in (matrices, speed, rings, noise)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("--seeds", type=int, default=20)
    given = parser.parse_args()
    experiments[given.experiment](range(FIRST_SEED, FIRST_SEED + given.seeds))
