"""The solvers as networks that learn, and as a layer for other networks."""

from .cur import RobustCURNet
from .decomposers import RobustPCANet, RobustTensorRingNet
from .export import export_onnx, export_step, step_state
from .format1 import networks as _format1  # noqa: F401  (so that its files open)
from .layer import LowRankLayer
from .network import Network
from .prox import Prox
from .ring import TensorRingTVNet
from .saving import load, save

__all__ = [
    "LowRankLayer",
    "Network",
    "Prox",
    "RobustCURNet",
    "RobustPCANet",
    "RobustTensorRingNet",
    "TensorRingTVNet",
    "export_onnx",
    "export_step",
    "load",
    "save",
    "step_state",
]
