"""Time the solvers beside their peers, and print one Markdown table.

    pip install ".[bench]"
    python benchmarks/speed.py --data FOLDER

Compare rows of one run only. Each has a process to itself, and the run has an empty compiler cache.
"""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch
from cases import GROUPS, Case
from timing import measure

_HEADER = """\
| case | ms | frames/s | ns a pixel | ratio | copies | memory | first call, s |
|---|--:|--:|--:|--:|--:|--:|--:|"""


def row(name: str, index: int, options: argparse.Namespace, reference: float) -> tuple[str, float]:
    """A case's line of the table, and its time. ``reference`` is the time of its group's first."""
    group = GROUPS[name]
    case, yardstick = group.cases[index], group.cases[0]
    video = (case.footage or group.footage).load(options.data).to(options.device)
    call = case.prepare(video)
    rivals = [video.clone, *([yardstick.prepare(video)] if case.footage else [])]
    first, warm, others, peak = measure(call, rivals, options.device, case.once)
    reference = others[1] if case.footage else reference or warm
    cells = (
        case.name,
        f"{1000 * warm:,.1f}",
        f"{len(video) * video.shape[2] / warm:,.0f}",
        f"{1e9 * warm / video[:, 0].numel():,.1f}",
        f"{warm / reference:.2f}",
        "" if case.once else f"{warm / others[0]:,.0f}",
        "" if peak is None else f"{peak / video.nbytes:.1f}",
        f"{first:.1f}",
    )
    return f"| {' | '.join(cells)} |", warm


def is_wanted(case: Case, options: argparse.Namespace) -> bool:
    spared = (options.eager and case.compiled) or (options.quick and case.once)
    return not spared and (options.device.type == "cuda" or not case.gpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--data", type=Path, help="holds drone/, daub/, sbi/ and cdnet/; else scenes are generated")
    add("--device", type=torch.device, default="cuda" if torch.cuda.is_available() else "cpu")
    add("--only", nargs="+", choices=GROUPS, default=list(GROUPS), help="the groups to time")
    add("--eager", action="store_true", help="compile nothing")
    add("--quick", action="store_true", help="leave out the cases that take many seconds a call")
    options = parser.parse_args()

    print(f"torch {torch.__version__} on {options.device}, {torch.get_num_threads()} threads\n")
    print(_HEADER)
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(TORCHINDUCTOR_CACHE_DIR=scratch, TMPDIR=scratch)
        with fresh:
            for name in options.only:
                group, reference = GROUPS[name], 0.0
                print(f"| **{group.title}, {group.footage}** |{' |' * 7}")
                for index, case in enumerate(group.cases):
                    if is_wanted(case, options):
                        line, seconds = fresh.submit(row, name, index, options, reference).result()
                        print(line, flush=True)
                        reference = reference or seconds


if __name__ == "__main__":
    main()
