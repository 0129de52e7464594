"""``lrmod evaluate``."""

import copy
import json
import logging
import math
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from lightning import Trainer

from ..io.names import distinct
from ..solver import Solver
from ..training import data, report
from ..training.data.base import share_out
from ..training.labels import Task
from ..training.learner import Learner
from ..training.saved import SavedResults
from ..training.submission import Submission, submitted_in
from ..unrolled import Network
from .claims import numbered
from .folder import OutputFolder, Settings
from .models import NAMES, build_solver, find_device

_SETS: dict[str, Callable[[str], data.VideoData]] = {
    "cdnet": data.CDnet,
    "daub": data.DAUB,
    "drone": data.Drone,
    "nudt-mirsdt": data.NUDTMIRSDT,
    "objects": partial(data.OwnFootage, task="objects"),
    "sbi": data.SBI,
    "targets": partial(data.OwnFootage, task="targets"),
    "ucsd": data.UCSD,
}


def evaluate(options: Namespace) -> None:
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module="lightning")  # its advice is about training
    split = options.split or ("all" if options.videos else None)
    found = _chosen([_recordings(name, split) for name in options.sets], options)
    sets = dict(zip(distinct(own[0].collection for own in found), found, strict=True))
    videos = [one for own in found for one in own]
    tasks = {one.task for one in videos}
    solvers = {
        task: _solvers(task, [x for x in videos if x.task == task], options) for task in tasks
    }
    device, submission = find_device(options.device), Submission()
    trainer = Trainer(
        accelerator=device.type,
        devices=[device.index] if device.index and options.processes == 1 else options.processes,
        num_nodes=options.nodes,
        callbacks=[submission],
        barebones=True,
        use_distributed_sampler=False,
    )
    with ExitStack() as stack:
        folder = None
        if options.out is not None and trainer.is_global_zero:
            out, claims = OutputFolder(options.out, "evaluation.json", _implied), _claims(sets)
            stack.enter_context(out.locked())
            inputs = [path for one in videos for path in one.inputs()]
            saved = (Path(model) for model in options.model if model not in NAMES)
            inputs += [path for folder in saved for path in folder.rglob("*.png")]
            out.check(claims, inputs, options.overwrite)
            folder = stack.enter_context(out.open(claims, vars(options)))
        trials = []
        for argument, (name, recordings) in zip(options.sets, sets.items(), strict=True):
            for index, (model, solver) in enumerate(solvers[recordings[0].task].items()):
                learner = Learner(solver)
                learner.witness = submission
                submission.folder = folder / _results(name) if folder and index == 0 else None
                loader = share_out(recordings, trainer.global_rank, trainer.world_size)
                trainer.validate(learner, loader, verbose=False)
                seen = frozenset(solver.trained_on if isinstance(solver, Network) else ())
                trials.append(report.Trial(model, name, argument, learner.verdicts, seen))
                if trainer.is_global_zero:
                    print(report.details(trials[-1]), end="\n\n", flush=True)
        if trainer.is_global_zero and len(trials) > 1:
            print(report.comparison(trials))
        if folder is not None:
            report.save_figures(trials, folder / "figures.json")
            report.save_rocs(trials, folder / "roc")


def _results(name: str) -> str:
    """The folder for a set's submission: ``results``, and for ``cdnet-2``, ``results-2``."""
    return "results" + name.removeprefix("cdnet")


def _claims(sets: dict[str, list[data.Recording]]) -> list[str]:
    rocs = [f"roc/{name}.png" for name, own in sets.items() if own[0].task == "targets"]
    places = ((name, submitted_in(one)) for name, own in sets.items() for one in own)
    masks = [numbered(f"{_results(name)}/{at}/bin", ".png") for name, at in places if at]
    return ["figures.json", *rocs, *masks]


def _implied(folder: Path, settings: Settings) -> list[str]:
    """What an earlier version wrote, as its figures show."""
    figures = folder / "figures.json"
    entries = json.loads(figures.read_bytes()) if settings["sets"] and figures.exists() else []
    videos = {name for entry in entries for name in entry["videos"]}
    places = (x for x in folder.glob("results/*/*") if f"cdnet/{x.name}" in videos)
    masks = [numbered(f"{x.relative_to(folder).as_posix()}/bin", ".png") for x in places]
    return ["figures.json", *(f"roc/{entry['set']}.png" for entry in entries), *masks]


def _recordings(argument: str, split: str | None) -> list[data.Recording]:
    name, _, root = argument.partition("=")
    if argument == "dim":
        return data.DimTargets().recordings("val")
    if name not in _SETS or not root:
        raise ValueError(
            f"{argument}: expected dim, or SET=FOLDER with a set of {', '.join(_SETS)}"
        )
    videos = _SETS[name](root)
    split = split or ("val" if getattr(videos, "default_val", ()) else "all")
    if not (labelled := [x for x in videos.recordings(split) if x.is_labelled]):  # type: ignore[arg-type]
        raise ValueError(f"{root}: it has no labelled video in the split {split!r}; see --split")
    return labelled


def _chosen(found: list[list[data.Recording]], options: Namespace) -> list[list[data.Recording]]:
    """Those that ``--videos`` names, with their set's name or without."""

    def names(one: data.Recording) -> set[str]:
        return {one.name, one.name.rpartition("/")[2]}

    if not (wanted := set(options.videos or ())):
        return found
    for name in sorted(wanted.difference(*(names(one) for own in found for one in own))):
        raise ValueError(f"--videos: no labelled video is named {name!r}")
    chosen = [[one for one in own if names(one) & wanted] for own in found]
    for argument in (x for x, own in zip(options.sets, chosen, strict=True) if not own):
        raise ValueError(f"--videos: it names none of {argument}")
    return chosen


def _solvers(
    task: Task, videos: list[data.Recording], options: Namespace
) -> dict[str, Solver | SavedResults]:
    models: list[tuple[str, Solver | SavedResults]] = []
    for model in options.model:
        if model in NAMES or not Path(model).is_dir():
            models += _cuts(task, model, options)
            continue
        saved = SavedResults(Path(model), task, options.score_threshold, alone=len(videos) == 1)
        for one in videos:
            saved.locate(one)  # so that a gap shows now, and not after the other models have run
        models.append((model, saved))
    names, solvers = zip(*models, strict=True)
    return dict(zip(distinct(names), solvers, strict=True))


def _cuts(task: str, model: str, options: Namespace) -> Iterator[tuple[str, Solver]]:
    """A model at each of the counts of stages that it has."""
    name, whole = (
        Path(model).name if len(options.model) == 1 else model,
        build_solver(task, model, {}),
    )
    if not options.stages or model == "paper":
        yield name, whole
        return
    depth = whole.loop.iterations if isinstance(whole, Network) else math.inf
    if min(options.stages) > depth:
        raise ValueError(f"--stages: {model} has only {depth} for {task}, so none of these can run")
    for stages in options.stages:
        if stages > depth:
            print(f"{model} has only {depth} stages for {task}: it is not run at {stages}")
            continue
        solver = copy.deepcopy(whole)
        solver.loop.iterations = stages
        yield f"{name}, {stages} stage{'s' * (stages > 1)}", solver
