"""The parts of the frame that ``--ignore`` names."""

import re
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from ..io.masks import check_mask_size, read_mask
from ..result import Result, conceal

_BOX = re.compile(r"\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*")


def ignored_pixels(regions: Sequence[str], size: tuple[int, ...]) -> Tensor | None:
    """``(H, W)``, true within each box ``x0,y0,x1,y1``, and where each mask image is not black."""
    valid, frame = torch.ones(size, dtype=torch.bool), f"{size[1]}x{size[0]}"
    for region in regions:
        if box := _BOX.fullmatch(region):
            x0, y0, x1, y1 = map(int, box.groups())
            if not (x0 < min(x1, size[1]) and y0 < min(y1, size[0])):
                raise ValueError(f"--ignore {region}: as x0,y0,x1,y1 it covers none of {frame}")
            valid[y0:y1, x0:x1] = False
        elif not Path(region).is_file():
            raise ValueError(f"--ignore {region}: expected x0,y0,x1,y1 in pixels, or a mask image")
        else:
            valid &= check_mask_size(Path(region), read_mask(Path(region)), size) == 0
    if not valid.any():
        raise ValueError(
            "--ignore: it leaves nothing of the frame; a mask is white where to ignore"
        )
    return None if valid.all() else ~valid


def ignoring(result: Result, pixels: Tensor | None) -> Result:
    """With nothing found there. The solver still sees them: missing pixels take a slower path."""
    if pixels is None:
        return result
    return result._replace(
        score=conceal(result.score, (~pixels).float()), mask=result.mask & ~pixels
    )
