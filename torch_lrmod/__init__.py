"""Split video into a low-rank background and what moves in front of it."""

from pathlib import Path
from typing import TYPE_CHECKING

from .lazy import lazy_names

if TYPE_CHECKING:
    from . import functional as functional
    from .boxes import detections as detections
    from .camera.align import Align as Align
    from .cur.head import SpotHead as SpotHead
    from .cur.iteration import CURIteration as CURIteration
    from .cur.solver import RobustCUR as RobustCUR
    from .io.read import read_video as read_video
    from .loop import Loop as Loop
    from .result import Result as Result
    from .result import State as State
    from .ring.admm import ADMMIteration as ADMMIteration
    from .ring.iteration import RingIteration as RingIteration
    from .ring.solver import TensorRingTV as TensorRingTV
    from .solver import Solver as Solver
    from .steps import CURMerge as CURMerge
    from .steps import HalfShrink as HalfShrink
    from .steps import ProjectionUpdate as ProjectionUpdate
    from .steps import ReweightedShrink as ReweightedShrink
    from .steps import TRCoreUpdate as TRCoreUpdate
    from .steps import TTVShrink as TTVShrink
    from .stream import Stream as Stream

__version__ = "0.4.0"

# Python started in a checkout imports this folder, which has `unrolled` and `training` beside it.
if (_checkout := Path(__file__).parents[1]).joinpath("unrolled", "weights").is_dir():
    __path__.append(str(_checkout))

# Names load on first use, so that `lrmod --help` does not wait for torch, nor a solver for PyAV.
_HOMES = {
    "ADMMIteration": "ring.admm",
    "Align": "camera.align",
    "CURIteration": "cur.iteration",
    "CURMerge": "steps",
    "HalfShrink": "steps",
    "Loop": "loop",
    "ProjectionUpdate": "steps",
    "Result": "result",
    "ReweightedShrink": "steps",
    "RingIteration": "ring.iteration",
    "RobustCUR": "cur.solver",
    "Solver": "solver",
    "SpotHead": "cur.head",
    "State": "result",
    "Stream": "stream",
    "TRCoreUpdate": "steps",
    "TTVShrink": "steps",
    "TensorRingTV": "ring.solver",
    "detections": "boxes",
    "functional": "functional",
    "read_video": "io.read",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)


def __dir__() -> list[str]:
    return list(__all__)
