"""Reading labels from files."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import charset_normalizer
import numpy as np
import torch
from torch import Tensor

from ...io.masks import read_levels
from ..labels import Label

_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]{1,2})?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank, stripped."""
    text = charset_normalizer.from_bytes(path.read_bytes()).best()
    if text is None:
        raise ValueError(f"{path}: it is not text")
    return [line for raw in str(text).splitlines() if (line := raw.strip("\ufeff \t"))]


def read_table(path: Path, columns: Sequence[str]) -> Tensor:
    """These columns of a CSV file with a header."""
    lines = read_lines(path) or [""]
    separator = max(",;\t", key=lines[0].count)
    try:
        parsed = list(csv.reader((f"{line}\n" for line in lines), delimiter=separator))
    except csv.Error as error:
        raise ValueError(f"{path}: {error}; a quote may have been left open") from error
    for swallowed in (line for row in parsed for cell in row for line in cell.splitlines()[1:]):
        # A note may run over several lines, but none of those is a row of numbers.
        values = (value.strip('" ') for value in swallowed.split(separator))
        if sum(bool(_NUMBER.fullmatch(value)) for value in values) >= len(columns):
            raise ValueError(f"{path}: a quote is left open before the row {swallowed!r}")
    header, *rows = ([cell.strip() for cell in row] for row in parsed)
    header = [name.lower() for name in header]
    if not set(columns) <= set(header):
        raise ValueError(f"{path}: expected the columns {', '.join(columns)}, got {lines[0]!r}")
    table = []
    for row in filter(any, rows):
        cells = dict(zip(header, row, strict=False))
        if len(row) != len(header) or not all(_NUMBER.fullmatch(cells[x]) for x in columns):
            raise ValueError(f"{path}: expected a number in each column, got {row}")
        for cell in (cells[name] for name in columns):
            if _GROUPED.fullmatch(cell) and ("," in cell or separator == ";"):
                raise ValueError(f"{path}: {cell} could be thousands or a fraction; round it")
        table.append([float(cells[name].replace(",", ".")) for name in columns])
    return torch.tensor(table, dtype=torch.float64).view(-1, len(columns))


def numbered(paths: Iterable[Path]) -> dict[int, Path]:
    """Files by the last number in their names."""
    files: dict[int, Path] = {}
    for path in paths:
        digits = re.findall(r"[0-9]+", path.stem)
        if not digits:
            raise ValueError(f"{path}: its name holds no frame number")
        if (twin := files.setdefault(int(digits[-1]), path)) != path:
            raise ValueError(f"{path}: it has the same frame number as {twin.name}")
    return files


def read_cdnet_mask(path: Path) -> np.ndarray:
    """Labels from CDnet's greys: 0 and 50 are background, 255 is motion, and the rest unknown."""
    values = read_levels(path)
    if values.max() == 1:
        return values.astype(np.uint8)
    unsure = np.where(values <= 50, Label.BACKGROUND, Label.IGNORED)
    return np.where(values == 255, Label.OBJECT, unsure).astype(np.uint8)
