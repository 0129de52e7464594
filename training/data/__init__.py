"""Labelled video, as Lightning data modules."""

from .base import Mixture, VideoData
from .changes import SBI, UCSD, CDnet
from .clips import Sampling, collate, draw_clip
from .clutter import Clutter
from .infrared import DAUB, NUDTMIRSDT, Drone
from .material import RealMaterial
from .own import OwnFootage
from .pairs import OwnPairs, PlantedProblems
from .patches import Patches
from .public import DAVIS, IRSTD1k
from .recording import Recording
from .simulated import DimTargets, Simulated
from .stand_in import write_nudt_stand_in

__all__ = [
    "DAUB",
    "DAVIS",
    "NUDTMIRSDT",
    "SBI",
    "UCSD",
    "CDnet",
    "Clutter",
    "DimTargets",
    "Drone",
    "IRSTD1k",
    "Mixture",
    "OwnFootage",
    "OwnPairs",
    "Patches",
    "PlantedProblems",
    "RealMaterial",
    "Recording",
    "Sampling",
    "Simulated",
    "VideoData",
    "collate",
    "draw_clip",
    "write_nudt_stand_in",
]
