"""Judging a solver on whole videos, each set by its own protocol."""

import copy
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor
from torchmetrics import Metric

from ..solver import Solver
from ..stream import Stream
from .data.recording import Recording
from .labels import Task
from .metrics import CDnetScores, IoU, RingPaperScores, TargetDetection
from .metrics.targets import UnscaledROC
from .saved import SavedResults

Figures = dict[str, float]
Witness = Callable[[Recording, range, Tensor], None]

HEADLINES: dict[Task, tuple[str, ...]] = {"targets": ("pd@1e-5", "pd", "fa"), "objects": ("f",)}


class Verdict(NamedTuple):
    """How a solver did on one video. The metrics' keys are the prefixes of their figures."""

    name: str
    group: str
    task: Task
    metrics: dict[str, Metric]

    @property
    def collection(self) -> str:
        return self.name.partition("/")[0]

    def figures(self) -> Figures:
        figures: Figures = {}
        for prefix, metric in self.metrics.items():
            value = metric.compute()
            named = {"": value} if isinstance(value, Tensor) else value
            figures |= {prefix + name: x.item() for name, x in named.items()}
        return figures


def judge(
    solver: Solver | SavedResults,
    recording: Recording,
    device: torch.device,
    witness: Witness | None = None,
) -> Verdict:
    """Stream a video through a solver, as the command line does, or read what a method saved."""
    metrics, start = _metrics(recording), 0
    for score, sparse in _outputs(solver, recording, device):
        frames, mask = range(start, start := start + score.shape[2]), score > 0
        labels = recording.labels(frames, (score.shape[3], score.shape[4]))
        if (boxes := recording.boxes_in(frames)) is not None:
            counted = [t for t in frames if t in recording.masks or not recording.masks]
            if counted:
                kept = torch.tensor(counted) - frames.start
                boxes = boxes[torch.isin(boxes[:, 0], kept)]
                boxes[:, 0] = torch.searchsorted(kept, boxes[:, 0].contiguous())
                metrics[""].update(score[0, 0, kept], boxes)
                metrics["auc_"].update(sparse[0, 0, kept], boxes)
        for metric in metrics.values():
            if isinstance(metric, CDnetScores | RingPaperScores | IoU):
                metric.update(mask, labels)
        if witness is not None:
            witness(recording, frames, mask)
    if isinstance(pixels := metrics[""], CDnetScores) and not pixels.counts.any():
        raise ValueError(f"{recording.name}: none of its pixels has a label that counts")
    if "auc_" in metrics:
        metrics["auc_"] = metrics["auc_"].compute()
    return Verdict(recording.name, recording.group, recording.task, metrics)


def _outputs(
    solver: Solver | SavedResults, recording: Recording, device: torch.device
) -> Iterator[tuple[Tensor, Tensor]]:
    """Runs of scores and, for targets, of the sparse part's magnitude, ``(1, 1, T, H, W)``."""
    if isinstance(solver, SavedResults):
        yield from solver.read(recording)
        return
    stream = Stream(solver, parts=recording.task == "targets")
    for result in stream.run((run.to(device), None) for run in recording.runs()):
        sparse = result.foreground[:, :1].abs() if stream.parts else result.score
        yield result.score.cpu(), sparse.cpu()


def pooled(verdicts: Sequence[Verdict]) -> Verdict:
    """The videos as one, by the metrics that they all have."""
    first, *others = verdicts
    shared = [key for key in first.metrics if all(key in other.metrics for other in others)]
    metrics = {key: copy.deepcopy(first.metrics[key]) for key in shared}
    for key, metric in metrics.items():
        for other in others:
            metric.merge_state(other.metrics[key])
        metric._computed = None  # merging leaves the first video's figures cached
    return first._replace(metrics=metrics)


def summarise(verdicts: Sequence[Verdict]) -> dict[str, Figures]:
    """The figures of one set, as ``"all"``, and of each of its groups.

    Small targets are pooled. Objects are averaged over videos and, where there are categories,
    also over those, as CDnet's ``"overall"`` is.
    """

    def combined(some: Sequence[Verdict]) -> Figures:
        return pooled(some).figures() if targets else _mean([one.figures() for one in some])

    targets = verdicts[0].task == "targets"
    names = sorted({verdict.group for verdict in verdicts} - {""})
    groups = {name: combined([one for one in verdicts if one.group == name]) for name in names}
    if groups and not targets:
        groups["overall"] = _mean(list(groups.values()))
    return groups | {"all": combined(verdicts)}


def by_collection(verdicts: Sequence[Verdict]) -> dict[str, list[Verdict]]:
    names = dict.fromkeys(verdict.collection for verdict in verdicts)
    return {name: [one for one in verdicts if one.collection == name] for name in names}


def _mean(rows: Sequence[Figures]) -> Figures:
    return {name: fmean(row[name] for row in rows) for name in rows[0]}


def _metrics(recording: Recording) -> dict[str, Metric]:
    local = {"sync_on_compute": False}  # each video is judged by one process
    if recording.task == "objects":
        return {"": CDnetScores(**local), "iou": IoU(**local), "ring_": RingPaperScores(**local)}
    guard, outlined = recording.guard, bool(recording.masks) or recording.find_boxes is None
    metrics: dict[str, Metric] = {
        "": TargetDetection(guard, **local),
        "auc_": UnscaledROC(guard, **local),
    }
    return metrics | {"iou": IoU(**local)} if outlined else metrics
