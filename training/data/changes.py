"""Data sets of moving objects."""

from pathlib import Path

from ...io.names import child, find, frame_files
from .base import Folder
from .label_files import numbered, read_cdnet_mask, read_lines
from .recording import Recording


class CDnet(Folder):
    """CDnet 2014: ``[dataset/]<category>/<video>/{input, groundtruth, temporalROI.txt}``."""

    task = "objects"
    default_val = ("office", "pedestrians", "traffic")

    def find(self) -> list[Recording]:
        videos = find(self.root, "*/*/input") or find(self.root, "*/*/*/input")
        return [_recording("cdnet", frames, frames.parents[1].name) for frames in videos]


class UCSD(Folder):
    """The UCSD background subtraction set: ``<video>/{in, groundtruth}``."""

    task = "objects"
    default_val = ("boats", "jump", "ocean", "peds", "skiing")

    def find(self) -> list[Recording]:
        return [_recording("ucsd", frames) for frames in find(self.root, "*/in")]


class SBI(Folder):
    """Scene Background Initialisation, with masks: ``<video>/{input, groundtruth}``."""

    task = "objects"
    default_val = ("Board",)

    def find(self) -> list[Recording]:
        return [_recording("sbi", frames) for frames in find(self.root, "*/input")]


def _recording(collection: str, frames: Path, category: str = "") -> Recording:
    folder, numbers = frames.parent, numbered(frame_files(frames))
    truths = numbered(frame_files(child(folder, "groundtruth")))
    span = _span(child(folder, "temporalROI.txt"))
    counted = ((index, n) for index, n in enumerate(numbers) if n in truths and n in span)
    masks = {index: truths[number] for index, number in counted}
    if not masks:
        raise ValueError(f"{folder}: no frame has a mask of its number within the temporal ROI")
    roi = child(folder, "ROI.bmp")
    return Recording(
        f"{collection}/{folder.name}",
        "objects",
        frames,
        masks,
        read_cdnet_mask,
        roi=roi if roi.exists() else None,
        group=category,
    )


def _span(path: Path) -> range:
    if not path.exists():
        return range(1 << 62)
    words = " ".join(read_lines(path)).split()
    if len(words) != 2 or not all(word.isdecimal() for word in words):
        raise ValueError(f"{path}: expected the first and the last frame's number, got {words}")
    return range(int(words[0]), int(words[1]) + 1)
