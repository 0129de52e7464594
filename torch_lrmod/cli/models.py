"""The solver and the device that the options name."""

import inspect
from typing import Any

import torch

from ..cur.solver import RobustCUR
from ..ring.solver import TensorRingTV
from ..solver import Solver
from ..unrolled import RobustCURNet, TensorRingTVNet, load

NAMES = ("learned", "scalars", "classic", "paper")

_FAMILIES: dict[str, tuple[Any, Any]] = {
    "targets": (RobustCUR, RobustCURNet),
    "objects": (TensorRingTV, TensorRingTVNet),
}
_SHIPPED = {"learned": "prox", "scalars": "scalars"}
_LEARNED_OPTIONS = {"iterations", "smoothness", "threshold", "tolerance"}  # that weights fix


def build_solver(task: str, model: str, options: dict[str, Any]) -> Solver:
    """For ``"targets"`` or ``"objects"``, by a model's name or the path of its weights."""
    classic, network = _FAMILIES[task]
    if model in ("classic", "paper"):
        make = classic if model == "classic" else classic.paper
        _refuse(options.keys() - inspect.signature(make).parameters.keys(), model)
        return make(**options)
    advice = ", whose weights fix it; add --model classic"
    _refuse(options.keys() & _LEARNED_OPTIONS, model, advice)
    if model in _SHIPPED:
        return network.pretrained(_SHIPPED[model], **options)
    solver = load(model, **options)
    if not isinstance(solver, (network, network.paper)):
        raise ValueError(f"{model}: it is a {type(solver).__name__}, which does not find {task}")
    return solver


def find_device(name: str | None) -> torch.device:
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).cpu().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"--device {name}: {str(error).splitlines()[0]}") from error


def _refuse(names: set[str], model: str, advice: str = "") -> None:
    for name in sorted(names):
        raise ValueError(f"--{name} does not apply to --model {model}{advice}")
