"""``lrmod detect`` and ``lrmod segment``."""

from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from ..io import write
from ..io.footage import Footage
from ..io.read import as_clip, blank_where_lost, open_footage
from ..result import Result
from ..stream import Stream
from ..trees import map_tensors
from .arguments import SOLVER_OPTIONS
from .claims import numbered
from .compiling import Compiling
from .folder import OutputFolder, Settings
from .models import build_solver, find_device

Run = tuple[Tensor, Tensor | None]  # frames and, if some are missing, which are valid
Spans = list[list[int]]  # of frames: the first and the last of each

_TASKS = {"detect": "targets", "segment": "objects"}
_FRAMES_PER_READ = 4
_SPANS_SHOWN = 8


def process(options: Namespace) -> None:
    device, model, given = find_device(options.device), options.model, _solver_options(options)
    stream = Stream(build_solver(_TASKS[options.command], model, given).to(device), options.delay)
    missing: Spans = []
    settings = {**vars(options), "device": device, "delay": stream.delay}
    settings["missing_frames"] = missing
    out = OutputFolder(options.out, "run.json", lambda _, earlier: _claims(earlier))
    claims = _claims(settings)

    with ExitStack() as stack:
        enter = stack.enter_context
        enter(out.locked())
        # Small targets are scored on luma, so colour would only triple the work.
        footage = open_footage(options.input, grey=options.command == "detect")
        out.check(claims, [*footage.files, Path(model)], options.overwrite)
        bar = enter(tqdm(total=footage.expected, unit="frame", leave=False, disable=None))
        runs = _read_ahead(footage, missing, enter(ThreadPoolExecutor(1)))
        compiling = Compiling(stream.solver, options.compile, device)
        results = map(_for_writers, stream.run(_for_solver(runs, compiling, footage.expected)))
        first = next(results)  # most bad input fails here, before anything is written
        folder = enter(out.open(claims, settings))
        writers = [enter(writer) for writer in _writers(options, footage, folder)]
        pool = enter(ThreadPoolExecutor(1))
        pending: list[Future[None]] = []
        count = 0
        for result in chain([first], results):
            for job in pending:
                job.result()
            pending = [pool.submit(writer, count, result) for writer in writers]
            count += result.mask.shape[2]
            bar.update(result.mask.shape[2])
        for job in pending:
            job.result()
    print(f"{count} frames written to {options.out}, by the {model} model{_describe(missing)}")


def _read_ahead(footage: Footage, missing: Spans, pool: ThreadPoolExecutor) -> Iterator[Run]:
    """Runs of frames, which the pool decodes while the solver works. It adds to ``missing``."""
    source = enumerate(blank_where_lost(footage))

    def read() -> Run | None:
        frames, valid = [], []
        for number, (frame, sound) in islice(source, _FRAMES_PER_READ):
            frames.append(frame)
            valid.append(sound)
            if not sound:
                continues = missing and missing[-1][1] == number - 1
                missing.append([missing.pop()[0] if continues else number, number])
        if not frames:
            return None
        return as_clip(frames), None if all(valid) else torch.tensor(valid).view(-1, 1, 1)

    ahead = deque(pool.submit(read) for _ in range(4))
    while (run := ahead.popleft().result()) is not None:
        ahead.append(pool.submit(read))
        yield run


def _describe(missing: Spans) -> str:
    if not missing:
        return ""
    count = sum(last + 1 - first for first, last in missing)
    spans = [f"{first}-{last}" if last > first else f"{first}" for first, last in missing]
    shown = ", ".join(spans[:_SPANS_SHOWN]) + " and more" * (len(spans) > _SPANS_SHOWN)
    return f"; the video is damaged, and {count} treated as missing: {shown} (see run.json)"


def _for_solver(runs: Iterator[Run], compiling: Compiling, length: int | None) -> Iterator[Run]:
    """Runs on its device. A video that does not tell its ``length`` is judged by what has come."""
    count = 0
    for clip, valid in runs:
        count += clip.shape[2]
        compiling.expect((length or count) * clip.shape[3] * clip.shape[4])
        yield clip.to(compiling.device), valid


def _for_writers(result: Result) -> Result:
    return map_tensors(Tensor.cpu, result._replace(state=None, factors=()))


def _claims(settings: Settings) -> list[str]:
    """What :func:`_writers` write."""
    optional = {
        "save_scores": ["scores.npy"],
        "save_background": [numbered("background/", kind) for kind in (".png", ".npy")],
        "save_overlay": ["overlay.mp4"],
    }
    asked = (claim for option, claims in optional.items() if settings[option] for claim in claims)
    return [numbered("masks/", ".png"), "detections.csv", *asked]


def _writers(
    options: Namespace, footage: Footage, folder: Path
) -> Iterator[AbstractContextManager[write.Writer]]:
    yield write.write_masks(folder / "masks")
    yield write.write_detections(folder / "detections.csv")
    if options.save_scores:
        yield write.write_scores(folder / "scores.npy", footage.first_frame().shape[:2])
    if options.save_background:
        yield write.write_background(folder / "background", footage.first_frame().dtype)
    if options.save_overlay:
        # Decoding a second time is cheaper than keeping a window of frames.
        yield write.write_overlay(folder / "overlay.mp4", footage, options.command == "detect")


def _solver_options(options: Namespace) -> dict[str, Any]:
    given = {name: x for name in SOLVER_OPTIONS if (x := vars(options).get(name)) is not None}
    if "align" in given:
        given["align"] = {"auto": "auto", "on": True, "off": False}[given["align"]]
    return given
