"""``lrmod detect`` and ``lrmod segment``."""

import re
import signal
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from torch import Tensor
from tqdm import tqdm

from ..boxes import detections, without_small_parts
from ..interrupts import handling, interrupt
from ..io import tables, write
from ..io.addresses import is_camera, is_url, redacted, shown
from ..io.batch import Batch, Writer
from ..io.feeds import Feed
from ..io.names import distinct
from ..result import Result
from ..stream import Stream
from ..tracking import Tracker
from ..trees import map_tensors
from .arguments import SOLVER_OPTIONS
from .claims import numbered
from .compiling import Compiling
from .folder import OutputFolder, Settings
from .ignoring import ignored_pixels, ignoring
from .models import build_solver, find_device
from .reading import Reading, Run

_TASKS = {"detect": "targets", "segment": "objects"}
_LIVE_DELAY = 3  # frames. A step of four costs far less than four steps of one
_FOLDERS_OF_FRAMES = ("frames", "images", "in", "input")


def process(options: Namespace) -> None:
    device, names = find_device(options.device), options.input
    solver = build_solver(_TASKS[options.command], options.model, _solver_options(options))
    compiling = Compiling(solver.to(device), options.compile, device)
    if len(names) == 1:
        return _process_one(names[0], options.out, options, compiling)
    _check_several(names)
    failed = 0
    for name, folder in zip(names, distinct(map(_subfolder, names)), strict=True):
        try:
            _process_one(name, options.out / folder, options, compiling)
        except (OSError, ValueError) as error:
            failed, cause = failed + 1, " ".join(str(error).splitlines())
            named = cause if cause.startswith(name) else f"{name}: {cause}"
            print("lrmod: error:", redacted(named), file=sys.stderr)
    if failed:
        raise ValueError(f"{failed} of {len(names)} inputs failed")
    return None


def _check_several(names: list[str]) -> None:
    for name in filter(lambda name: is_url(name) or is_camera(name), names):
        raise ValueError(f"{shown(name)}: it may never end, so give it a command of its own")
    if all(re.search(r"^[^*?]*\.(png|jpe?g|bmp|p[gp]m|webp)$", x, re.IGNORECASE) for x in names):
        raise ValueError(
            f"{names[0]}: for frames of one video, give their folder or quote the glob"
        )


def _subfolder(name: str) -> str:
    path = Path(name).resolve()
    while path.name in _FOLDERS_OF_FRAMES or (not path.exists() and re.search(r"[*?]", path.name)):
        path = path.parent
    return "stdin" if name == "-" else (path.name if path.is_dir() else path.stem) or "video"


def _process_one(name: str, path: Path, options: Namespace, compiling: Compiling) -> None:
    Stream(compiling.solver, options.delay)  # refuses a bad delay before anything is opened
    out = OutputFolder(path, "run.json", lambda _, earlier: _claims(earlier))
    with ExitStack() as stack:
        enter = stack.enter_context
        enter(out.locked())
        reading = Reading(name, options)
        delay = _LIVE_DELAY if reading.live and options.delay is None else options.delay
        parts = options.save_background or options.save_overlay  # whose levels it sets
        stream = Stream(compiling.solver, delay, parts=parts)
        settings = {**vars(options), "input": shown(name), "out": path, "delay": stream.delay}
        settings |= {"device": compiling.device, "missing_frames": reading.missing}
        claims, given = _claims(settings), map(Path, [options.model, *options.ignore])
        out.check(claims, [*reading.files, *given], options.overwrite)
        if reading.feed is not None and reading.live:
            enter(_ending_at_signal(reading.feed))
        bar = enter(tqdm(total=reading.expected, unit="frame", leave=False, disable=None))
        runs = _for_solver(reading, enter(ThreadPoolExecutor(1)), compiling)
        batches = _tracked(stream.run(runs), reading, options)
        first = next(batches)  # most bad input fails here, before anything is written
        folder = enter(out.open(claims, settings))
        stack.callback(lambda: settings.update(reading.record()))
        writers = [enter(writer) for writer in _writers(options, reading, folder)]
        pool, count = enter(ThreadPoolExecutor(1)), 0
        pending: list[Future[None]] = []
        for batch in chain([first], batches):
            for job in pending:
                job.result()
            pending = [pool.submit(writer, batch) for writer in writers]
            count += len(batch.found)
            bar.update(len(batch.found))
        for job in pending:
            job.result()
        said = f"{count} frames written to {path}, by the {options.model} model{reading.describe()}"
        if reading.live:  # its end is an interrupt or a failure, which is raised on the way out
            print(said)
    if not reading.live:
        print(said)


@contextmanager
def _ending_at_signal(feed: Feed) -> Iterator[None]:
    """A live run has no other end, so a first signal lets it finish its files."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        if received:
            interrupt(number)
        received.append(number)
        feed.stop()

    with handling(stop, signal.SIGINT, signal.SIGTERM):
        yield
    if received:
        interrupt(received[0])
    if feed.failure is not None:
        raise feed.failure


def _for_solver(reading: Reading, pool: ThreadPoolExecutor, compiling: Compiling) -> Iterator[Run]:
    """Runs on its device. A video that does not tell its length is judged by what has come."""
    count = 0
    for clip, valid in reading.runs(pool):
        count += clip.shape[2]
        if not reading.live or compiling.choice == "on":  # a camera would not wait for it
            compiling.expect((reading.expected or count) * clip.shape[3] * clip.shape[4])
        yield clip.to(compiling.device), valid


def _tracked(results: Iterator[Result], reading: Reading, options: Namespace) -> Iterator[Batch]:
    """Results wait here until the tracker has finished their frames."""
    tracker, first, found = Tracker(options.min_frames), 0, []
    ignored = cache(partial(ignored_pixels, options.ignore))
    waiting: deque[Result] = deque()
    for result in chain(results, [None]):
        if result is None:
            found += tracker.flush()
        else:
            result = map_tensors(Tensor.cpu, result._replace(state=None, factors=()))
            result = ignoring(result, ignored(tuple(result.mask.shape[3:])))
            waiting.append(result := without_small_parts(result, options.min_area))
            found += tracker.push(detections(result)[0], result.motion[0])
        while waiting and len(found) >= (count := waiting[0].mask.shape[2]):
            shots = [reading.shots.popleft() for _ in range(count)]
            yield Batch(first, shots, waiting.popleft(), found[:count])
            first, found = first + count, found[count:]


def _claims(settings: Settings) -> list[str]:
    """What :func:`_writers` write. The settings of 0.3.0 lack those that came later."""
    optional = {
        "save_scores": ["scores.npy"],
        "save_background": [numbered("background/", kind) for kind in (".png", ".npy")],
        "save_overlay": ["overlay.mp4"],
    }
    asked = [claim for option, claims in optional.items() if settings[option] for claim in claims]
    masks = [] if settings.get("no_masks") else [numbered("masks/", ".png")]
    tracks = ["events.csv"] * ("save_mot" in settings) + ["mot.txt"] * settings.get("save_mot", 0)
    return [*masks, "detections.csv", *tracks, *asked]


def _writers(
    options: Namespace, reading: Reading, folder: Path
) -> Iterator[AbstractContextManager[Writer]]:
    if not options.no_masks:
        yield write.write_masks(folder / "masks")
    yield tables.write_detections(folder / "detections.csv")
    yield tables.write_events(folder / "events.csv")
    if options.save_mot:
        yield tables.write_mot(folder / "mot.txt")
    if options.save_scores:
        yield write.write_scores(folder / "scores.npy", reading.blank.shape[:2])
    if options.save_background:
        yield write.write_background(folder / "background", reading.blank.dtype)
    if options.save_overlay:
        rate = options.fps or reading.source.rate
        yield write.write_overlay(folder / "overlay.mp4", rate, options.command == "detect")


def _solver_options(options: Namespace) -> dict[str, Any]:
    given = {name: x for name in SOLVER_OPTIONS if (x := vars(options).get(name)) is not None}
    if "align" in given:
        given["align"] = {"auto": "auto", "on": True, "off": False}[given["align"]]
    return given
