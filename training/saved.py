"""What any method has saved, to be scored as a model is."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ..inputs import as_tensor
from ..io.masks import check_mask_size, read_mask
from ..io.names import child, frame_files
from .data.pairing import pair_masks
from .data.recording import Recording
from .labels import Task

_FRAMES_PER_READ = 16


class SavedResults(nn.Module):
    """A folder that has, for each video, ``[<set or category>/]<video>`` or ``<video>.npy``.

    A video's folder holds ``scores.npy``, ``masks/``, or the masks themselves.

    Args:
        threshold: above which a score is a detection. By default that is 0, or 0.5 where a
            video's scores all lie in [0, 1].
        alone: only one video is scored, so the folder may be that video's own.
    """

    def __init__(self, folder: Path, task: Task, threshold: float | None, alone: bool) -> None:
        super().__init__()
        self.folder, self.task, self.threshold, self.alone = folder, task, threshold, alone

    def locate(self, recording: Recording) -> Path:
        name = recording.name.rpartition("/")[2]
        levels = "", recording.collection, recording.group, f"results/{recording.group}"
        places = [
            child(self.folder / level, x)
            for level in levels
            if (self.folder / level).is_dir()
            for x in (name, f"{name}.npy")
        ]
        for place in [*places, *[self.folder] * self.alone]:
            if place.exists():
                inner = (child(place, x) for x in ("scores.npy", "masks") if place.is_dir())
                return next((x for x in inner if x.exists()), place)
        raise ValueError(f"{self.folder}: it has no {name}/ nor {name}.npy; see --videos")

    def read(self, recording: Recording) -> Iterator[tuple[Tensor, Tensor]]:
        """Runs ``(1, 1, T, H, W)`` of scores that are positive on detections, and of magnitudes."""
        path, size = self.locate(recording), next(recording.footage.frames()).shape[:2]
        read = self._masks if path.is_dir() else self._scores
        for values, threshold in read(path, recording, size):
            yield (values - threshold)[None, None], values.relu()[None, None]

    def _scores(
        self, path: Path, recording: Recording, size: tuple[int, ...]
    ) -> Iterator[tuple[Tensor, float]]:
        scores, threshold = np.load(path, mmap_mode="r"), self.threshold
        if scores.shape != (shape := (recording.length, *size)):
            raise ValueError(f"{path}: it is {scores.shape}, but its video is {shape}")
        low, high = float(scores.min()), float(scores.max())
        if not np.isfinite([low, high]).all():
            raise ValueError(f"{path}: it holds NaN or infinity")
        if threshold is None:
            threshold = 0.5 if low >= 0 and high <= 1 else 0.0
        for start in range(0, len(scores), _FRAMES_PER_READ):
            yield as_tensor(str(path), scores[start : start + _FRAMES_PER_READ]).float(), threshold

    def _masks(
        self, folder: Path, recording: Recording, size: tuple[int, ...]
    ) -> Iterator[tuple[Tensor, float]]:
        files, length = frame_files(folder), recording.length
        whole = len(files) == length  # then they go in order, whatever they count from
        masks = dict(enumerate(files)) if whole else pair_masks(files, recording.files, length)
        for index in sorted(set(recording.masks or range(length)) - masks.keys()):
            raise ValueError(f"{folder}: it has no mask for frame {index}, counted from 0")
        for start in range(0, length, _FRAMES_PER_READ):
            run = torch.zeros(min(_FRAMES_PER_READ, length - start), *size)
            for index, plane in enumerate(run, start):
                if index in masks:
                    plane.copy_(check_mask_size(masks[index], read_mask(masks[index]), size))
            yield run, 0.5
