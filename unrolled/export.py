"""ONNX files, for deployment without Python. They need the ``onnx`` extra."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.fx import config

from ..apply_step import ApplyStep
from ..files import write_whole
from ..inputs import as_batch
from ..result import State
from ..solver import Solver

_PARTS = ("score", "background")


def export_onnx(model: nn.Module, example: Tensor, path: str | os.PathLike[str]) -> None:
    """Write a solver, a :class:`LowRankLayer`, or a model that holds one.

    The file takes ``clips``: any number of them, each shaped like those of ``example``. A solver's
    gives ``score`` and ``background``, and any other's ``output``, or ``output_0`` and so on.
    """
    module, example = _Parts(model) if isinstance(model, Solver) else model, example[:1]
    program = _trace(module, [example])
    count = len(program.graph_signature.user_outputs)
    others = ["output"] if count == 1 else [f"output_{k}" for k in range(count)]
    names = _PARTS if isinstance(model, Solver) else others
    one = _convert(program, ["one_clip"], [f"one_{name}" for name in names])
    _save(_for_each_clip(one, names), path)


def export_step(
    solver: Solver, video: Tensor, path: str | os.PathLike[str]
) -> dict[str, np.ndarray]:
    """Write what a default solver or a network does to one live frame, between its fits.

    The file takes a ``frame`` ``(B, C, 1, H, W)`` and the arrays of :func:`step_state`. It gives
    the ``score``, the ``background``, and for each ``past_k`` the ``next_past_k`` to pass on.

    Args:
        video: at least 64 frames to fit on, shaped and typed as those that will come.

    Returns:
        The state after that video.
    """
    video = as_batch(video, None).video
    if video.shape[2] < 64:
        raise ValueError(f"video: expected 64 frames or more, got {video.shape[2]}")
    with torch.no_grad():
        state = solver(video).state
    assert state is not None
    step, arrays = ApplyStep(solver, state), step_state(state)
    given = [video[:, :, -1:].clone(), *map(torch.from_numpy, arrays.values())]
    program = _trace(step.cpu(), [x.cpu() for x in given])
    outputs = [*_PARTS, *(f"next_{name}" for name in arrays if name.startswith("past_"))]
    _save(_convert(program, ["frame", *arrays], outputs), path)
    return arrays


def step_state(state: State) -> dict[str, np.ndarray]:
    """A result's state as the inputs ``fit_k`` and ``past_k`` of :func:`export_step`'s file."""
    return {
        f"{name}_{index}": x.detach().cpu().contiguous().clone().numpy()
        for name, tensors in zip(("fit", "past"), ApplyStep.tensors(state), strict=True)
        for index, x in enumerate(tensors)
    }


@contextmanager
def _without_stack_traces() -> Iterator[None]:
    """One for each of thousands of operators would take much of the time, and of the file."""
    before, config.do_not_emit_stack_traces = config.do_not_emit_stack_traces, True
    try:
        yield
    finally:
        config.do_not_emit_stack_traces = before


class _Parts(nn.Module):
    def __init__(self, solver: Solver) -> None:
        super().__init__()
        self.solver = solver

    def forward(self, clips: Tensor) -> tuple[Tensor, ...]:
        result = self.solver(clips)
        return result.score, result.background


@_without_stack_traces()
def _trace(module: nn.Module, given: Sequence[Tensor]) -> torch.export.ExportedProgram:
    with torch.no_grad():
        return torch.export.export(module, tuple(given))


@_without_stack_traces()
def _convert(program: torch.export.ExportedProgram, inputs: list[str], outputs: list[str]) -> Any:
    # The exporter's own optimiser takes many minutes on so long a graph; a runtime's takes seconds.
    converted = torch.onnx.export(
        program, input_names=inputs, output_names=outputs, optimize=False, verbose=False
    )
    assert converted is not None
    return converted.model_proto


def _for_each_clip(model: Any, names: Sequence[str]) -> Any:
    """Scan one clip's graph over a batch. The solvers' sizes are plain numbers, and not symbols."""
    from onnx import helper

    def batched(name: str, one: Any) -> Any:
        kind = one.type.tensor_type
        sizes = ["batch", *(dim.dim_value for dim in kind.shape.dim[1:])]
        return helper.make_tensor_value_info(name, kind.elem_type, sizes)

    body, axis = model.graph, "clip_axis"
    nodes = [
        helper.make_node("Constant", [], [axis], value_ints=[1]),
        helper.make_node("Unsqueeze", ["clips", axis], ["each_clip"]),
        helper.make_node(
            "Scan", ["each_clip"], [f"each_{x}" for x in names], body=body, num_scan_inputs=1
        ),
        *(helper.make_node("Squeeze", [f"each_{name}", axis], [name]) for name in names),
    ]
    outputs = [batched(*pair) for pair in zip(names, body.output, strict=True)]
    model.graph.CopyFrom(
        helper.make_graph(nodes, "clips", [batched("clips", body.input[0])], outputs)
    )
    return model


def _save(model: Any, path: str | os.PathLike[str]) -> None:
    write_whole(Path(path), model.SerializeToString())
