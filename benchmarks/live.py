"""Time single frames through `Stream(delay=0)`, fits included, and print one Markdown table.

    pip install ".[bench]"
    python benchmarks/live.py --data FOLDER

The unit is the mean time of a frame of the moving objects through OpenCV's MOG2 and a 5x5 median.
"""

import argparse
import time
from pathlib import Path

import torch
from cases import opencv
from footage import Footage
from torch import Tensor
from torch_lrmod.training.report import table
from torch_lrmod.unrolled import RobustCURNet, TensorRingTVNet

from torch_lrmod import RobustCUR, Solver, Stream, TensorRingTV

_OBJECTS, _TARGETS = Footage("objects", size=(256, 384)), Footage("panning")
_CASES = {
    "TensorRingTV()": (TensorRingTV, _OBJECTS),
    "RobustCUR()": (RobustCUR, _TARGETS),
    "TensorRingTVNet.pretrained()": (TensorRingTVNet.pretrained, _OBJECTS),
    "RobustCURNet.pretrained()": (RobustCURNet.pretrained, _TARGETS),
}


def seconds_for_each(solver: Solver, video: Tensor) -> Tensor:
    stream, times = Stream(solver, delay=0), []
    for frame in video.split(1, 2):
        began = time.perf_counter()
        stream.push(frame)
        times.append(time.perf_counter() - began)
    return torch.tensor(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="holds daub/ and sbi/; else scenes are generated")
    parser.add_argument("--frames", type=int, default=1000, help="of each stream, from its start")
    parser.add_argument("--compile", action="store_true", help="time the classic solvers, compiled")
    options = parser.parse_args()

    def load(footage: Footage) -> Tensor:
        return footage._replace(length=options.frames).load(options.data).byte()

    subtract = opencv("MOG2").prepare(load(_OBJECTS))
    subtract()
    began = time.perf_counter()
    subtract()
    unit = (time.perf_counter() - began) / options.frames

    rows = []
    for name, (make, footage) in list(_CASES.items())[: 2 if options.compile else None]:
        solver, video = make(), load(footage)
        if options.compile:
            solver.compile()
        seconds_for_each(solver, video[:, :, : 270 if options.compile else 20])
        times = seconds_for_each(solver, video)
        ratios = times.mean(), times.median(), times.quantile(0.99), times.max()
        rows.append([f"`{name}`", f"{1 / times.mean():.0f}", *(f"{x / unit:.1f}" for x in ratios)])
    print(f"The unit is {1000 * unit:.2f} ms, on {torch.get_num_threads()} threads.\n")
    print(table(["solver", "frames/s", "mean", "median", "99th percentile", "slowest"], rows))


if __name__ == "__main__":
    main()
