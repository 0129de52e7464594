"""What every reader gives."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

_MOST_PIXELS = 8192 * 4320


class Footage(NamedTuple):
    """Frames that are decoded as they are read."""

    frames: Iterator[np.ndarray]  # each (H, W) or (H, W, 3), at the file's own precision
    length: int | None  # if known beforehand
    rate: float = 30.0  # frames per second


def check_size(path: Path, width: int, height: int) -> None:
    if width * height > _MOST_PIXELS:
        raise ValueError(
            f"{path}: its {width}x{height} frames are past the limit of 8K (8192x4320)"
        )
