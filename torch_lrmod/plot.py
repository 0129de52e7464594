"""Figures. Each is returned, for a notebook to show or for ``savefig`` to write."""

import re
from collections.abc import Mapping

import torch
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from .draw import annotate, to_rgb
from .inputs import as_batch
from .result import Result


def decomposition(video: Tensor, result: Result, frame: int, clip: int = 0) -> Figure:
    """One frame: the input, its background, its foreground, its score and what is detected."""

    def one(x: Tensor) -> Tensor:
        x = as_batch(x, None)[0][clip, None, :, frame, None].detach().cpu()
        return x if x.shape[1] in (1, 3) else x.float().mean(1, keepdim=True)

    background, foreground, score = map(one, (result.background, result.foreground, result.score))
    seen = to_rgb(one(video).to(background.dtype), like=background)
    marked = annotate(seen, score[0, 0] > 0, boxes=False)
    foreground = foreground.mean(1)[0, 0]
    reach = foreground.abs().max().item() or 1.0

    figure = Figure((15, 0.6 + 3 * score.shape[3] / score.shape[4]), layout="constrained")
    panels = figure.subplots(1, 5)
    panels[0].imshow(seen[0])
    panels[1].imshow(to_rgb(background, like=background)[0])
    panels[2].imshow(foreground, cmap="RdBu_r", vmin=-reach, vmax=reach)
    panels[3].imshow(score[0, 0, 0], cmap="PuOr_r", vmin=-10, vmax=10)
    panels[4].imshow(marked[0])
    titles = f"frame {frame}", "background", "foreground", "score, −10 to 10", "detected"
    for panel, title in zip(panels, titles, strict=True):
        panel.set(title=title, xticks=[], yticks=[])
    return figure


def convergence(curves: Mapping[str, Tensor], label: str = "relative change") -> Figure:
    """Named curves over the iterations, such as ``{"classic": result.history[0]}``."""
    figure = Figure((5.5, 3.8), layout="constrained")
    panel = figure.subplots()
    for name, curve in curves.items():
        curve = curve.detach().cpu()
        panel.semilogy(
            range(1, len(curve) + 1), curve.where(curve > 0, torch.nan), ".-", label=name
        )
    panel.set(xlabel="iteration", ylabel=label)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    panel.legend()
    return figure


def roc(curves: Mapping[str, tuple[Tensor, Tensor]]) -> Figure:
    """The 3-D ROC and its three projections, from named pairs of Pd and Fa over τ from 0 to 1."""
    figure = Figure((16, 3.8), layout="constrained")
    solid = figure.add_subplot(1, 4, 1, projection="3d")
    flat = [figure.add_subplot(1, 4, place) for place in (2, 3, 4)]
    for pd, fa in curves.values():
        tau, log_fa = torch.linspace(0, 1, len(pd)), fa.clamp(min=1e-8).log10()
        solid.plot(log_fa, tau, pd)
        for panel, pair in zip(flat, ((log_fa, pd), (tau, pd), (tau, log_fa)), strict=True):
            panel.plot(*pair)
    solid.set(xlabel="log₁₀ Fa", ylabel="τ", zlabel="Pd")
    solid.set_box_aspect(None, zoom=0.85)
    for panel, (x, y) in zip(
        flat, (("log₁₀ Fa", "Pd"), ("τ", "Pd"), ("τ", "log₁₀ Fa")), strict=True
    ):
        panel.set(xlabel=x, ylabel=y)
        panel.grid(alpha=0.3)
    # Given this way, a name may begin with an underscore. A dollar would open mathematics.
    flat[0].legend(flat[0].lines, [name.replace("$", r"\$") for name in curves])
    return figure


def stage_values(values: Mapping[str, float]) -> Figure:
    """Each value of an untied network against its stage, from ``network.values()``."""
    series: dict[str, list[float]] = {}
    for name, value in values.items():
        if staged := re.fullmatch(r"loop\.iteration\.\d+\.(.+)", name):
            series.setdefault(staged[1], []).append(value)
    if not series:
        raise ValueError("values: none belongs to a stage; is the network tied?")
    columns = min(4, len(series))
    rows = -(-len(series) // columns)
    figure = Figure((3.2 * columns, 2.4 * rows), layout="constrained")
    for place, (name, staged_values) in enumerate(series.items(), 1):
        panel, stages = figure.add_subplot(rows, columns, place), range(1, len(staged_values) + 1)
        panel.plot(stages, staged_values, "o-")
        panel.set(title=name, xlabel="stage", xticks=stages, ylim=(0, 1.15 * max(staged_values)))
    return figure
