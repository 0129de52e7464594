"""What a default solver asks of the estimate of its scene."""

from typing import Literal, NamedTuple

import torch

Alignment = bool | Literal["auto"]


class Options(NamedTuple):
    align: Alignment
    hold: int
    window: int
    rgb: bool
    large_objects: bool  # they may mislead registration, and win a median

    @property
    def ask(self) -> bool:
        """Whether the host may wait for the device's answers, to skip needless work."""
        return self.align == "auto" and not torch.compiler.is_compiling()

    def sharp(self, size: tuple[int, int]) -> bool:
        """Whether a mosaic is worth doubling. Objects are found on a pooled one anyway."""
        return not self.large_objects or size[0] * size[1] <= 1 << 20


def check_align(align: Alignment) -> Alignment:
    if align not in (True, False, "auto"):
        raise ValueError(f"align: expected True, False or 'auto', got {align!r}")
    return align
