"""Frames from NumPy's files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..background.clip import LUMA_WEIGHTS
from .footage import Footage, check_size


class Array(Footage):
    def __init__(self, path: Path, grey: bool) -> None:
        stack = _mapped(path)
        is_video = stack.ndim >= 3 and stack.shape[3:] in ((), (1,), (3,))
        if not is_video or stack.dtype.kind not in "biuf":
            raise ValueError(
                f"{path}: expected numbers shaped (T, H, W) or (T, H, W, 3), "
                f"got {stack.dtype} {stack.shape}"
            )
        check_size(path, stack.shape[2], stack.shape[1])
        super().__init__(path, [path], len(stack))
        self.to_luma = grey and stack.shape[3:] == (3,)

    def count(self) -> int:
        return self.expected or 0

    def decode(self, start: int) -> Iterator[np.ndarray]:
        for stored in _mapped(self.path)[start:]:
            frame = stored.astype(stored.dtype.newbyteorder("="))
            yield frame @ np.array(LUMA_WEIGHTS, np.float32) if self.to_luma else frame


def _mapped(path: Path) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path}: cannot be read as an array ({error})") from error
