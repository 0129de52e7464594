"""Measuring one call, in a process of its own."""

import ctypes
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch

Call = Callable[[], object]

_WARM_UP = 1.0  # seconds
_CALLS, _PATIENCE = 15, 3.0  # so many calls, or as many as fit in so many seconds


class Figures(NamedTuple):
    first: float  # seconds
    warm: float
    rivals: list[float]  # the same for other calls, in the same process
    peak: float | None  # bytes


def measure(call: Call, rivals: list[Call], device: torch.device, once: bool) -> Figures:
    """Each call is timed in an unbroken series: in turns, they would upset each other's heap."""
    first = seconds(call, device)
    if once:
        return Figures(first, first, [], None)
    peak = _peak(call, device)
    return Figures(first, _warm(call, device), [_warm(rival, device) for rival in rivals], peak)


def _warm(call: Call, device: torch.device) -> float:
    began = time.perf_counter()
    while time.perf_counter() - began < _WARM_UP:
        seconds(call, device)
    times = [seconds(call, device) for _ in range(3)]
    while len(times) < _CALLS and sum(times) < _PATIENCE:
        times.append(seconds(call, device))
    return statistics.median(times)


def seconds(call: Call, device: torch.device) -> float:
    began = time.perf_counter()
    call()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter() - began


def _peak(call: Call, device: torch.device) -> float | None:
    """The most memory that a call adds, its result included."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        call()
        return torch.cuda.max_memory_allocated(device) - before
    if sys.platform != "linux":
        return None
    ctypes.CDLL(None).malloc_trim(0)  # or what earlier calls freed would serve this one
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _high_water()
    call()
    return _high_water() - before


def _high_water() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
