"""From masks to boxes."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .result import Result, evidence
from .values import check_count

Found = dict[str, Tensor]  # in one frame

_NEIGHBOURS = np.ones((3, 3), bool)


class Parts(NamedTuple):
    boxes: list[tuple[int, int, int, int]]  # x0, y0, x1, y1; the far sides are past the last pixel
    part: np.ndarray  # for each pixel of the mask, the index of its box
    y: np.ndarray
    x: np.ndarray


def detections(result: Result, *, min_area: int = 1) -> list[list[Found]]:
    """The connected parts of each mask, as ``detections(result)[clip][frame]``, strongest first.

    Each frame has a dictionary of tensors on the result's device, as from torchvision's detectors:

    - ``boxes``: ``(N, 4)``, ``x0, y0, x1, y1``, with ``x1`` and ``y1`` just past the last pixel.
    - ``scores``: ``(N,)``, ``½ + ½s/(4 + |s|)`` of the part's highest score ``s``: slow to reach 1.
    - ``labels``: ``(N,)``, all 1.
    - ``logits``: ``(N,)``, that score itself.
    - ``centroids``: ``(N, 2)``, ``x, y``, where pixel centres are whole numbers.
    - ``areas``: ``(N,)``, in pixels. Parts below ``min_area`` are left out.
    """
    scores = result.score.detach()[:, 0].float().cpu().numpy()
    masks = without_small_parts(result, min_area).mask[:, 0].cpu().numpy()
    found = [
        _detections(*frame)
        for clip in zip(masks, scores, strict=True)
        for frame in zip(*clip, strict=True)
    ]
    frames = iter(found if result.score.is_cpu else _moved(found, result.score.device))
    return [[next(frames) for _ in clip] for clip in masks]


def without_small_parts(result: Result, min_area: int) -> Result:
    """With the connected parts of fewer pixels taken out of its mask."""
    if check_count("min_area", min_area) == 1:
        return result
    masks = result.mask.cpu().contiguous().clone()
    for mask in masks.flatten(0, 2).numpy():
        _, part, y, x = connected_parts(mask)
        mask[y, x] = np.bincount(part)[part] >= min_area
    return result._replace(mask=masks.to(result.mask.device))


def _detections(mask: np.ndarray, score: np.ndarray) -> Found:
    boxes, part, y, x = connected_parts(mask)
    count = len(boxes)
    areas = np.bincount(part, minlength=count)
    centroids = np.stack([np.bincount(part, axis, count) / areas for axis in (x, y)], 1)
    peaks = np.full(count, -np.inf, np.float32)
    np.maximum.at(peaks, part, score[y, x])
    logits = torch.from_numpy(peaks)
    found = {
        "boxes": torch.tensor(boxes, dtype=torch.float32).view(count, 4),
        "scores": 0.5 + 0.5 * evidence(logits),
        "labels": torch.ones(count, dtype=torch.long),
        "logits": logits,
        "centroids": torch.from_numpy(centroids).float(),
        "areas": torch.from_numpy(areas),
    }
    order = logits.argsort(descending=True, stable=True)
    return {name: values[order] for name, values in found.items()}


def _moved(frames: list[Found], device: torch.device) -> list[Found]:
    """By one transfer for each key, however many frames there are."""
    counts, names = [len(found["labels"]) for found in frames], frames[0] if frames else ()
    columns = (torch.cat([x[name] for x in frames]).to(device).split(counts) for name in names)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def connected_parts(mask: np.ndarray) -> Parts:
    """Those of an ``(H, W)`` mask, in which pixels that share a corner are joined."""
    from scipy import ndimage  # only here, so that the solvers need nothing but torch

    rows, columns = _occupied(mask), _occupied(mask.T)
    packed = mask[rows][:, columns]
    labelled, count = ndimage.label(packed, _NEIGHBOURS)
    boxes = [
        (columns[x.start], rows[y.start], columns[x.stop - 1] + 1, rows[y.stop - 1] + 1)
        for y, x in ndimage.find_objects(labelled, count)
    ]
    y, x = packed.nonzero()
    return Parts(boxes, labelled[y, x] - 1, rows[y], columns[x])


def _occupied(mask: np.ndarray) -> np.ndarray:
    """The rows that hold something, and one of each gap, which keeps the parts apart."""
    rows = mask.max(1)
    return np.flatnonzero(rows | np.r_[True, rows[:-1]])
