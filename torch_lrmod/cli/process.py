"""``lrmod detect`` and ``lrmod segment``."""

from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import Any

from torch import Tensor
from tqdm import tqdm

from ..io import write
from ..io.footage import Footage
from ..io.read import as_clip, open_footage
from ..result import Result
from ..stream import Stream
from ..trees import map_tensors
from .arguments import SOLVER_OPTIONS
from .compiling import Compiling
from .folder import OutputFolder
from .models import build_solver, default_model, find_device

_TASKS = {"detect": "targets", "segment": "objects"}
_RESULTS = "masks", "background", "detections.csv", "scores.npy", "overlay.mp4"
_FRAMES_PER_READ = 4


def process(options: Namespace) -> None:
    device, given = find_device(options.device), _solver_options(options)
    model = options.model or default_model(given)
    stream = Stream(build_solver(_TASKS[options.command], model, given).to(device), options.delay)
    out = OutputFolder(options.out, _RESULTS, "run.json")
    out.check(options.input, options.overwrite)
    footage = _open(options)
    settings = {**vars(options), "model": model, "device": device, "delay": stream.delay}

    with ExitStack() as stack:
        enter = stack.enter_context
        bar = enter(tqdm(total=footage.length, unit="frame", leave=False, disable=None))
        clips = _read_ahead(footage, enter(ThreadPoolExecutor(1)))
        compiling = Compiling(stream.solver, options.compile, device)
        results = _results(stream, clips, compiling, footage.length)
        first = next(results)  # most bad input fails here, before anything is written
        folder = enter(out.open(settings))
        writers = [enter(writer) for writer in _writers(options, folder)]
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
    print(f"{count} frames written to {options.out}, by the {model} model")


def _open(options: Namespace) -> Footage:
    # Small targets are scored on luma, so colour would only triple the work.
    return open_footage(options.input, grey=options.command == "detect")


def _read_ahead(footage: Footage, pool: ThreadPoolExecutor) -> Iterator[Tensor]:
    """Runs of frames, which the pool decodes while the solver works."""

    def read() -> Tensor | None:
        frames = list(islice(footage.frames, _FRAMES_PER_READ))
        return as_clip(frames) if frames else None

    ahead = deque(pool.submit(read) for _ in range(4))
    while (frames := ahead.popleft().result()) is not None:
        ahead.append(pool.submit(read))
        yield frames


def _results(
    stream: Stream, clips: Iterator[Tensor], compiling: Compiling, length: int | None
) -> Iterator[Result]:
    """Results on the CPU. A video that does not tell its ``length`` is judged by what has come."""

    def solve() -> Iterator[Result]:
        count = 0
        for clip in clips:
            count += clip.shape[2]
            compiling.expect((length or count) * clip.shape[3] * clip.shape[4])
            yield from stream.feed(clip.to(compiling.device))
        yield from stream.drain()

    return (map_tensors(Tensor.cpu, result._replace(state=None, factors=())) for result in solve())


def _writers(options: Namespace, folder: Path) -> Iterator[AbstractContextManager[write.Writer]]:
    yield write.write_masks(folder / "masks")
    yield write.write_detections(folder / "detections.csv")
    if options.save_scores:
        yield write.write_scores(folder / "scores.npy")
    if options.save_background:
        yield write.write_background(folder / "background", next(_open(options).frames).dtype)
    if options.save_overlay:
        # Decoding a second time is cheaper than keeping a window of frames.
        yield write.write_overlay(
            folder / "overlay.mp4", _open(options), options.command == "detect"
        )


def _solver_options(options: Namespace) -> dict[str, Any]:
    given = {name: x for name in SOLVER_OPTIONS if (x := vars(options).get(name)) is not None}
    if "align" in given:
        given["align"] = {"auto": "auto", "on": True, "off": False}[given["align"]]
    return given
