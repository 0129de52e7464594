"""One labelled video."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...io.footage import Footage
from ...io.masks import check_mask_size, read_levels, read_mask
from ...io.read import as_clip, open_footage
from ..labels import Example, Label, Task, paint_boxes

_FRAMES_PER_READ = 16


@dataclass
class Recording:
    """A video on disk, read as it is needed.

    Attributes:
        name: its set's name, a slash, and its own.
        source: anything that :func:`read_video` takes.
        masks: by the frame's index. Without any, frames are background but for the boxes.
        find_boxes: gives ``(N, 5)`` boxes, as in :class:`Example`.
        guard: a detection this near a box is no false alarm.
        roi: an image that is 0 where nothing counts.
        group: its category or subset.
    """

    name: str
    task: Task
    source: Path
    masks: Mapping[int, Path] = field(default_factory=dict)
    read_mask: Callable[[Path], np.ndarray] = read_mask
    find_boxes: Callable[[], Tensor] | None = None
    guard: int = 4
    roi: Path | None = None
    group: str = ""

    @cached_property
    def footage(self) -> Footage:
        return open_footage(self.source, grey=self.task == "targets")

    @property
    def files(self) -> Sequence[Path]:
        """Its frames, if each is a file."""
        is_each = self.source.is_dir() and len(self.footage.files) == self.length
        return self.footage.files if is_each else []

    @property
    def length(self) -> int:
        return self.footage.count()

    @property
    def collection(self) -> str:
        return self.name.partition("/")[0]

    def inputs(self) -> list[Path]:
        """The files of its frames and of its masks."""
        return [*self.footage.files, *self.masks.values()]

    @cached_property
    def boxes(self) -> Tensor | None:
        return None if self.find_boxes is None else self.find_boxes()

    @property
    def is_labelled(self) -> bool:
        return bool(self.masks) or self.find_boxes is not None

    def runs(self) -> Iterator[Tensor]:
        """All the frames, a few at a time."""
        frames = self.footage.frames()
        while run := list(islice(frames, _FRAMES_PER_READ)):
            yield as_clip(run)

    def read(self, frames: range) -> Example:
        decoded = self.footage.frames(frames.start)
        video = as_clip(list(islice(decoded, 0, frames.stop - frames.start, frames.step)))
        return Example(video, self.labels(frames, (video.shape[3], video.shape[4])))

    @cached_property
    def whole(self) -> Example:
        """All of it, kept in memory."""
        return self.read(range(self.length))

    def labels(self, frames: range, size: tuple[int, int]) -> Tensor:
        """``(1, 1, T, H, W)``."""
        blank = Label.IGNORED if self.masks else Label.BACKGROUND
        labels = torch.full((len(frames), *size), blank, dtype=torch.uint8)
        for plane, index in zip(labels, frames, strict=True):
            if (path := self.masks.get(index)) is not None:
                plane.copy_(check_mask_size(path, self.read_mask(path), size))
        if not self.masks and (boxes := self.boxes_in(frames)) is not None:
            paint_boxes(paint_boxes(labels, boxes, Label.IGNORED, self.guard), boxes, Label.BOX)
        # One of CDnet's own is of the wrong size, and its masks mark the outside anyway.
        if self.roi is not None and (roi := read_levels(self.roi)).shape == size:
            labels.masked_fill_(torch.from_numpy(roi == 0), Label.IGNORED)
        return labels[None, None]

    def boxes_in(self, frames: range) -> Tensor | None:
        """Those in these frames, which are numbered anew from 0."""
        if self.boxes is None:
            return None
        boxes = self.boxes[torch.isin(self.boxes[:, 0], torch.tensor(frames))]
        boxes[:, 0] = (boxes[:, 0] - frames.start) // frames.step
        return boxes
