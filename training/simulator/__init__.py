"""Scenes with exact labels, to train on and to test with."""

from .draws import seeded
from .scenes import DIM_TARGETS, Simulator

__all__ = ["DIM_TARGETS", "Simulator", "seeded"]
