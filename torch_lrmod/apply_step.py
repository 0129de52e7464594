"""One live frame between two fits, as a function of plain tensors."""

import copy
from typing import Any

from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten

from .background.samples import History
from .frames import Frames
from .iterative import full_precision
from .result import State
from .schedule import Step
from .solver import Solver
from .trees import leaves


class ApplyStep(nn.Module):
    """Apply a fit to one frame. Shapes are fixed and nothing waits for the host, so that this can
    be exported, or captured as a CUDA graph. It changes none of its inputs.

    Args:
        solver: a default solver or a network.
        state: from its result for the frames before, of which there were at least 64.

    >>> import torch
    >>> from torch_lrmod import RobustCUR
    >>> solver, video = RobustCUR(), torch.rand(1, 1, 65, 32, 32)
    >>> state = solver(video[:, :, :64]).state
    >>> fit, past = ApplyStep.tensors(state)
    >>> score, background, *past = ApplyStep(solver, state)(video[:, :, 64:], *fit, *past)
    """

    def __init__(self, solver: Solver, state: State) -> None:
        super().__init__()
        if not hasattr(solver, "align"):
            raise ValueError("solver: expected one that is not paper(), which has no such step")
        self.solver = copy.deepcopy(solver)
        moving = state.memory[0].reference.placement is not None
        vars(self.solver)["align"] = moving  # a graph cannot ask
        values, self.form = tree_flatten(_without_history(state))
        self.fixed = [... if isinstance(x, Tensor) else x for x in values]

    @staticmethod
    def tensors(state: State) -> tuple[list[Tensor], list[Tensor]]:
        """Those of the fit, which serve every frame, and those of the last few frames."""
        scene, model, past = _without_history(state)
        return list(leaves((scene, model))), list(leaves(past))

    def forward(self, frame: Tensor, *tensors: Tensor) -> tuple[Tensor, ...]:
        """A ``(B, C, 1, H, W)`` frame's score and background, and then the next ``past``."""
        given, frames = iter(tensors), Frames(frame, None)
        values = [next(given) if x is ... else x for x in self.fixed]
        scene, model, past = tree_unflatten(values, self.form)
        unused: Any = None  # only a fit looks at earlier frames
        scene = scene._replace(history=History(unused, unused, 0, unused, (frames,)))
        step = Step(1, slice(0, 1), refit=False)
        with full_precision(frame):
            parts, *_, memory = next(self.solver.solve(frames, step, (scene, model, past)))
        return parts.score, parts.background, *leaves(memory[2])


def _without_history(state: State) -> tuple[Any, Any, Any]:
    scene, model, past = state.memory
    still = scene.reference.placement is None
    reference = scene.reference._replace(keyframe=None) if still else scene.reference
    return scene._replace(history=None, reference=reference), model, past
