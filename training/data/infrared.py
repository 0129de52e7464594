"""Data sets of small infrared targets."""

import re
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...io.masks import read_mask
from ...io.names import child, find, frame_files
from ..labels import boxes_around
from .base import Folder
from .label_files import numbered, read_lines
from .recording import Recording

NUDT_GUARD = 3  # around the 3x3 window on a centroid, this makes the protocol's 9x9
_NUDT_DIM = {f"Sequence{number}" for number in (47, 56, 59, 76, 92, 101, 105, 119)}


class NUDTMIRSDT(Folder):
    """NUDT-MIRSDT: ``train.txt``, ``test.txt`` and ``SequenceN/{images, masks, masks_centroid}``.

    By default the sequences in ``test.txt`` validate.
    """

    task = "targets"

    @cached_property
    def default_val(self) -> tuple[str, ...]:  # type: ignore[override]
        return self._listed("test.txt")

    def find(self) -> list[Recording]:
        names = dict.fromkeys(self._listed("train.txt") + self.default_val)
        return [self._recording(name) for name in names]

    def _listed(self, name: str) -> tuple[str, ...]:
        path = child(self.root, name)
        lines = (re.search(r"Sequence\d+", line) or line for line in read_lines(path))
        names = []
        for match in lines:
            if isinstance(match, str):
                raise ValueError(f"{path}: the line {match!r} names no sequence")
            names.append(match[0])
        return tuple(dict.fromkeys(names))

    def _recording(self, name: str) -> Recording:
        folder = child(self.root, name)
        numbers = numbered(frame_files(frames := child(folder, "images")))

        def each_frames(kind: str) -> list[Path]:
            files = numbered(frame_files(child(folder, kind)))
            for number in numbers.keys() - files.keys():
                raise ValueError(f"{folder / kind}: it has no mask for {numbers[number].name}")
            return [files[number] for number in numbers]

        return Recording(
            f"nudt-mirsdt/{name}",
            "targets",
            frames,
            dict(enumerate(each_frames("masks"))),
            find_boxes=partial(_centroid_boxes, each_frames("masks_centroid")),
            guard=NUDT_GUARD,
            group="SNR <= 3" if name in _NUDT_DIM else "SNR > 3",
        )


class Drone(Folder):
    """The infrared videos of Svanström et al.: ``IR_*.mp4``, each beside its ``*_LABELS.mat``."""

    task = "targets"
    default_val = tuple(
        f"IR_{kind}_{number:03d}"
        for kind, numbers in (
            ("AIRPLANE", (19, 40, 44, 50)),
            ("BIRD", (2, 14, 18)),
            ("DRONE", (21, 59)),
            ("HELICOPTER", (32,)),
        )
        for number in numbers
    )

    def find(self) -> list[Recording]:
        return [
            Recording(
                f"drone/{video.stem}",
                "targets",
                video,
                find_boxes=partial(_matlab_boxes, child(self.root, f"{video.stem}_LABELS.mat")),
            )
            for video in find(self.root, "IR_*.mp4")
        ]


class DAUB(Folder):
    """The dim aircraft of Hui et al.: ``dataN/`` and ``data_label/dataN.txt``. Points get 5x5."""

    task = "targets"
    default_val = ("data15", "data17")

    def find(self) -> list[Recording]:
        labels = {path.stem.lower(): path for path in find(self.root, "data_label/data*.txt")}
        return [
            Recording(
                f"daub/{name}",
                "targets",
                frames,
                find_boxes=partial(_listed_points, path, frames),
            )
            for name, path in labels.items()
            if (frames := child(self.root, name)).is_dir()
        ]


def _centroid_boxes(files: list[Path]) -> Tensor:
    points = [(t, x, y) for t, file in enumerate(files) for y, x in np.argwhere(read_mask(file))]
    return boxes_around(torch.tensor(points, dtype=torch.float32).view(-1, 3), 1)


def _matlab_boxes(path: Path) -> Tensor:
    from matio import load_from_mat  # it loads pandas, which takes a second

    try:
        table = load_from_mat(path)["gTruth"].properties["any"]["LabelData"].item()
    except (ValueError, LookupError, AttributeError, TypeError) as error:
        raise ValueError(f"{path}: it holds no MATLAB ground truth ({error})") from error
    boxes = [
        (frame, x - 1, y - 1, x - 1 + width, y - 1 + height)
        for frame, row in enumerate(table.ravel())
        for kind in table.dtype.names
        if kind != "Time"
        for x, y, width, height in row[kind].reshape(-1, 4).tolist()
    ]
    return torch.tensor(boxes, dtype=torch.float64).view(-1, 5).long().clamp(min=0)


def _listed_points(path: Path, frames: Path) -> Tensor:
    indices = {number: index for index, number in enumerate(numbered(frame_files(frames)))}
    points = []
    for line in read_lines(path):
        if (frame := re.match(r"frame:(\d+)", line)) and int(frame[1]) in indices:
            places = re.findall(r"object:\d+\s+(\d+)\s+(\d+)", line)
            if len(places) != line.count("object:"):
                raise ValueError(f"{path}: an object has no x and y in {line!r}")
            points += [(indices[int(frame[1])], int(x), int(y)) for x, y in places]
    return boxes_around(torch.tensor(points, dtype=torch.float32).view(-1, 3), 2)
