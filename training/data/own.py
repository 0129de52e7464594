"""A user's own footage."""

from functools import partial
from pathlib import Path

import torch
from natsort import natsorted
from torch import Tensor

from ...boxes import connected_parts
from ...io.masks import read_mask
from ...io.names import child, frame_files
from ..labels import Task, boxes_around
from .base import Folder
from .clips import Sampling
from .label_files import read_table
from .pairing import pair_masks
from .recording import Recording

_VIDEO_SUFFIXES = {
    *(".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"),
    *(".npy", ".tif", ".tiff", ".ts", ".webm", ".wmv"),
}


class OwnFootage(Folder):
    """A folder of videos, each a file or a folder.

    A video's folder holds ``frames/`` or one video file, and any of ``masks/``, ``boxes.csv`` and
    ``points.csv``. A video with none of them is unlabelled: simulated things are pasted on it, and
    whatever really moves in it is taken for background.

    Args:
        task: small ``"targets"``, or ``"objects"``, which only masks can label.
    """

    def __init__(
        self,
        root: str | Path,
        task: Task = "targets",
        val: list[str] | None = None,
        sampling: Sampling | None = None,
    ) -> None:
        super().__init__(root, val, sampling)
        self.task = task

    def find(self) -> list[Recording]:
        entries = (path for path in natsorted(self.root.iterdir()) if path.name[0] != ".")
        return [self._recording(path) for path in entries if path.is_dir() or _is_video(path)]

    def _recording(self, path: Path) -> Recording:
        prefix = self.root.resolve().name
        if path.is_file():
            return Recording(f"{prefix}/{path.stem}", self.task, path)
        recording = Recording(f"{prefix}/{path.name}", self.task, _source(path))
        if (masks := child(path, "masks")).is_dir():
            masked(recording, masks)
        tables = [x for name in ("boxes.csv", "points.csv") if (x := child(path, name)).exists()]
        if self.task == "objects" and tables and not recording.masks:
            raise ValueError(f"{tables[0]}: it can label small targets, but objects need masks/")
        if self.task == "targets" and tables:
            recording.find_boxes = partial(_listed_boxes, tables, recording.length)
        elif self.task == "targets" and recording.masks:
            recording.find_boxes = partial(_boxes_of_masks, dict(recording.masks))
        return recording


def masked(recording: Recording, folder: Path) -> Recording:
    """Give a recording the masks in this folder."""
    recording.masks = pair_masks(frame_files(folder), recording.files, recording.length)
    return recording


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in _VIDEO_SUFFIXES and path.name[0] != "."


def _source(folder: Path) -> Path:
    for name in ("frames", "input", "images"):
        if (frames := child(folder, name)).is_dir():
            return frames
    videos = [path for path in folder.iterdir() if _is_video(path)]
    return videos[0] if len(videos) == 1 else folder


def _listed_boxes(tables: list[Path], length: int) -> Tensor:
    found = []
    for path in tables:
        if path.stem.lower() == "points":
            boxes = boxes_around(read_table(path, ("frame", "x", "y")), 2)
        else:
            boxes = read_table(path, ("frame", "x0", "y0", "x1", "y1")).round().long()
            boxes[:, 3:] -= 1
        for frame, x0, y0, x1, y1 in boxes.tolist():
            if not 0 <= frame < length:
                raise ValueError(f"{path}: it names frame {frame}, but they run 0 to {length - 1}")
            if x1 < x0 or y1 < y0:
                raise ValueError(f"{path}: in frame {frame}, x1 or y1 is not past x0 or y0")
        found.append(boxes)
    return torch.cat(found)


def _boxes_of_masks(masks: dict[int, Path]) -> Tensor:
    boxes = [
        (frame, x0, y0, x1 - 1, y1 - 1)
        for frame, path in masks.items()
        for x0, y0, x1, y1 in connected_parts(read_mask(path)).boxes
    ]
    return torch.tensor(boxes, dtype=torch.long).view(-1, 5)
