"""Which frame each of a user's masks belongs to."""

import re
from collections.abc import Sequence
from pathlib import Path

from .label_files import numbered


def pair_masks(masks: Sequence[Path], files: Sequence[Path], length: int) -> dict[int, Path]:
    """Masks by their frames' indices.

    Args:
        files: the frames', if each has one. Otherwise they are numbered from 0.
    """
    stems = {file.stem.lower(): index for index, file in enumerate(files)}
    shared = {stems[x.stem.lower()]: x for x in masks if x.stem.lower() in stems}
    if len(shared) == len(masks):
        return shared
    one_each = len(masks) == length
    if one_each and not shared and not any(re.search("[0-9]", mask.stem) for mask in masks):
        return dict(enumerate(masks))
    by_number = _by_number(masks)
    only_counted = set(by_number) in ({*range(length)}, {*range(1, length + 1)})
    frames = _by_number(files) if files else dict.fromkeys(range(length))
    indices = {number: index for index, number in enumerate(frames)}
    # A full set that only counts, from 0 or 1, fits in one way unless frames have those names too.
    if only_counted and not shared and (min(indices) < 2 or indices.keys().isdisjoint(by_number)):
        return dict(enumerate(by_number[number] for number in sorted(by_number)))
    for number in sorted(by_number.keys() - indices.keys()):
        span = f"{min(indices)} to {max(indices)}"
        raise ValueError(f"{by_number[number]}: no frame has its number; they run {span}")
    if not files and len(masks) > 1 and set(by_number) == {*range(1, len(masks) + 1)}:
        raise ValueError(
            f"{masks[0].parent}: its {len(masks)} masks count from 1, but the video's {length} "
            "frames count from 0; number the masks as the frames are, or give one for each"
        )
    return {indices[number]: path for number, path in by_number.items()}


def _by_number(files: Sequence[Path]) -> dict[int, Path]:
    """By the digits in which their names differ, so that ``7_cam2`` is 7 and ``0.04`` is kept."""
    columns = zip(*(re.findall("[0-9]+", file.stem)[::-1] for file in files), strict=False)
    varying = [column for column in columns if len(set(column)) > 1]
    if len(varying) == 1 and len(set(map(int, varying[0]))) == len(files):
        return dict(zip(map(int, varying[0]), files, strict=True))
    return numbered(files)
