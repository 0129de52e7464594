"""Tables and files of an evaluation."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from .. import plot
from ..files import whole_file, write_whole
from ..io.names import distinct
from .evaluation import HEADLINES, Figures, Verdict, pooled, summarise
from .metrics import ROC3D

_COLUMNS = {
    "targets": (*HEADLINES["targets"], "auc", "iou"),
    "objects": ("recall", "specificity", "fpr", "fnr", "pwc", "precision", "f", "iou", "ring_f"),
}


class Trial(NamedTuple):
    """One model on one set."""

    model: str
    collection: str
    source: str  # the set, as it was asked for
    verdicts: list[Verdict]
    trained_on: frozenset[str]

    @property
    def videos(self) -> dict[str, Verdict]:
        names = (f"{self.collection}/{x.name.partition('/')[2]}" for x in self.verdicts)
        return dict(zip(distinct(names), self.verdicts, strict=True))

    @property
    def seen(self) -> list[str]:
        return [verdict.name for verdict in self.verdicts if verdict.name in self.trained_on]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """In Markdown, with the columns lined up."""
    sides = ["left", *["right"] * (len(header) - 1)]
    return tabulate(rows, header, "pipe", colalign=sides, disable_numparse=True)


def number(name: str, value: float | None) -> str:
    if value is None or math.isnan(value):
        return ""
    return f"{value:.1e}" if name in ("fa", "fpr") else f"{value:.3f}"


def details(trial: Trial) -> str:
    """A row for each video, each group and the whole set."""
    videos = trial.videos.items()
    rows = {name + "*" * (x.name in trial.seen): x.figures() for name, x in videos}
    rows |= summarise(trial.verdicts)
    columns = [name for name in _COLUMNS[trial.verdicts[0].task] if name in rows["all"]]
    cells = ([row, *(number(name, x.get(name)) for name in columns)] for row, x in rows.items())
    return table([trial.model, *columns], cells) + _footnote([trial])


def comparison(trials: Sequence[Trial]) -> str:
    """A row for each model, with each set's headline figures."""
    rows: dict[str, dict[str, str]] = {}
    for trial in trials:
        figures = summarise(trial.verdicts)["all"]
        for name in HEADLINES[trial.verdicts[0].task]:
            cell = number(name, figures[name]) + "*" * bool(trial.seen)
            rows.setdefault(trial.model, {})[f"{trial.collection} {name}"] = cell
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    cells = ([model, *(row.get(column, "") for column in columns)] for model, row in rows.items())
    return table(["model", *columns], cells) + _footnote(trials)


def save_figures(trials: Sequence[Trial], path: Path) -> None:
    def valid(figures: Figures) -> dict[str, float | None]:
        return {name: value if math.isfinite(value) else None for name, value in figures.items()}

    entries = [
        {
            "model": trial.model,
            "set": trial.collection,
            "source": trial.source,
            "summary": {name: valid(x) for name, x in summarise(trial.verdicts).items()},
            "videos": {name: valid(verdict.figures()) for name, verdict in trial.videos.items()},
            "trained_on": trial.seen,
        }
        for trial in trials
    ]
    write_whole(path, json.dumps(entries, indent=2) + "\n")


def save_rocs(trials: Sequence[Trial], folder: Path) -> None:
    """One picture for each set of small targets, with a curve for each model."""
    for name in dict.fromkeys(x.collection for x in trials if x.verdicts[0].task == "targets"):
        sweeps = {
            x.model: pooled(x.verdicts).metrics["auc_"] for x in trials if x.collection == name
        }
        curves = {model: x.curves() for model, x in sweeps.items() if isinstance(x, ROC3D)}
        folder.mkdir(exist_ok=True)
        with whole_file(folder / f"{name}.png") as partial:
            plot.roc(curves).savefig(partial, format="png")


def _footnote(trials: Sequence[Trial]) -> str:
    seen = any(trial.seen for trial in trials)
    return "\n\n* The weights were trained on this video, or on some of this set's." * seen
