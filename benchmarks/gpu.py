"""Check a GPU against the CPU on every model and input type, and then time it.

    python benchmarks/gpu.py [--data FOLDER]

It exits with 1 if the two differ by more than rounding explains. The times take a few minutes.
"""

import argparse
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from cases import graphed, median, solver
from footage import Footage
from timing import Call, seconds
from torch import Tensor
from torch_lrmod.training.report import table
from torch_lrmod.unrolled import RobustCURNet, TensorRingTVNet

import torch_lrmod as lrmod
from torch_lrmod.synthetic import moving_objects, planted_matrix, planted_ring, small_targets

GPU = torch.device("cuda")

_MOST_DIFFERENT = 0.02  # of the pixels that either finds; for arrays, a hundredth of that
_TYPES: dict[str, Callable[[Tensor], Tensor]] = {
    "uint8": lambda x: (255 * x).round().byte(),
    "uint16": lambda x: (60000 * x).round().to(torch.uint16),
    "float16": Tensor.half,
    "float32": Tensor.float,
    "float64": Tensor.double,
}
_SOLVERS = {
    "RobustCUR()": (lrmod.RobustCUR, small_targets),
    "RobustCUR.paper()": (lrmod.RobustCUR.paper, small_targets),
    "RobustCURNet.pretrained()": (RobustCURNet.pretrained, small_targets),
    "TensorRingTV()": (lrmod.TensorRingTV, moving_objects),
    "TensorRingTV.paper()": (partial(lrmod.TensorRingTV.paper, iterations=3), moving_objects),
    "TensorRingTVNet.pretrained()": (TensorRingTVNet.pretrained, moving_objects),
}
_OBJECTS = Footage("objects", size=(240, 320))
_TIMED = {
    "RobustCUR": [Footage("still"), Footage("panning")],
    "TensorRingTV": [_OBJECTS],
}


def video_differences() -> Iterator[tuple[str, list[float]]]:
    for name, (make, scene) in _SOLVERS.items():
        for camera, pan in (("still", (0, 0)), ("panning", (1, 0.3))):
            video = scene(24, (96, 128), pan=pan).video
            clips = [convert((video / video.max()).clamp(min=0)) for convert in _TYPES.values()]
            masks = [(make()(x).mask, make()(x.to(GPU)).mask.cpu()) for x in clips]
            shares = [((a ^ b).sum() / (a | b).sum().clamp(min=1)).item() for a, b in masks]
            yield f"`{name}`, {camera}", shares


def array_differences() -> Iterator[tuple[str, list[float]]]:
    problems = {
        "`RobustPCA()`": (lrmod.RobustPCA(), planted_matrix((1, 300, 200), 3).observed),
        "`RobustTensorRing(2)`": (
            lrmod.RobustTensorRing(2),
            planted_ring((1, 20, 20, 20), 2).observed,
        ),
    }
    for name, (model, x) in problems.items():
        pairs = [(model(y).low_rank, model(y.to(GPU)).low_rank.cpu()) for y in (x, x.double())]
        yield name, [((a - b).norm() / a.norm()).item() for a, b in pairs]


def check() -> bool:
    videos, arrays = dict(video_differences()), dict(array_differences())
    for header, found in (
        (["share of masks that differs", *_TYPES], videos),
        (["relative difference", "float32", "float64"], arrays),
    ):
        rows = ([name, *(f"{x:.1e}" for x in row)] for name, row in found.items())
        print(table(header, rows), end="\n\n", flush=True)
    limits = (videos, _MOST_DIFFERENT), (arrays, _MOST_DIFFERENT / 100)
    return all(x <= limit for found, limit in limits for row in found.values() for x in row)


def milliseconds(call: Call) -> str:
    return f"{1000 * statistics.median([seconds(call, GPU) for _ in range(15)][4:]):.1f}"


def times(data: Path | None, compiled: bool) -> Iterator[list[str]]:
    for kind, clips in _TIMED.items():
        for footage in clips:
            video = footage.load(data).to(GPU)
            for name in (f"{kind}()", f"{kind}Net.pretrained()"):
                cases = solver(name), *graphed(name, footage.kind == "panning")[: 1 + compiled]
                calls = [median(video), *(case.prepare(video) for case in cases)]
                yield [f"`{name}`, {footage.kind}, {footage}", *map(milliseconds, calls)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="as for speed.py; else scenes are generated")
    parser.add_argument("--only", choices=("check", "times"), help="one of the two")
    parser.add_argument("--eager", action="store_true", help="compile nothing")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA device")

    print(f"torch {torch.__version__} on {torch.cuda.get_device_name()}\n")
    if options.only != "times" and not check():
        sys.exit("the GPU and the CPU disagree")
    if options.only != "check":
        header = ["ms", "a temporal median", "eager", "as a CUDA graph", "that, compiled"]
        print(table(header[: 5 - options.eager], times(options.data, not options.eager)))


if __name__ == "__main__":
    main()
