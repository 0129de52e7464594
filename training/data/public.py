"""Public sets from other fields, whose masks give real things to cut out."""

from pathlib import Path

from ...io.names import child, find, frame_files
from .base import Folder
from .own import OwnFootage, masked
from .recording import Recording


class DAVIS(Folder):
    """DAVIS 2016 or 2017: ``[DAVIS/]{JPEGImages, Annotations}/<resolution>/<video>/``.

    Its cameras follow their objects. A copy in the layout of :class:`OwnFootage` serves too.
    """

    task = "objects"

    def find(self) -> list[Recording]:
        videos = find(self.root, "JPEGImages/*/*") or find(self.root, "*/JPEGImages/*/*")
        folders = [path for path in videos if path.is_dir()]
        if not folders:
            return [x for x in OwnFootage(self.root, self.task).find() if x.masks]
        lowest = min((path.parent.name for path in folders), key=lambda name: (len(name), name))
        return [
            masked(Recording(f"davis/{frames.name}", self.task, frames), _annotations(frames))
            for frames in folders
            if frames.parent.name == lowest and _annotations(frames).is_dir()
        ]


def _annotations(frames: Path) -> Path:
    return child(frames.parents[2], "Annotations") / frames.parent.name / frames.name


class IRSTD1k(Folder):
    """IRSTD-1k: ``[IRSTD-1k/]{IRSTD1k_Img, IRSTD1k_Label}/``, or ``{images, masks}/``.

    These are stills, so they serve as :class:`RealMaterial` and not as clips.
    """

    task = "targets"

    def find(self) -> list[Recording]:
        recordings = []
        for images, masks in (("IRSTD1k_Img", "IRSTD1k_Label"), ("images", "masks")):
            for folder in find(self.root, images) or find(self.root, f"*/{images}"):
                labels = {path.stem: path for path in frame_files(child(folder.parent, masks))}
                recordings += [
                    Recording(f"irstd1k/{path.stem}", self.task, path, {0: labels[path.stem]})
                    for path in frame_files(folder)
                    if path.stem in labels
                ]
        return recordings

    def trained_on(self) -> list[str]:
        return ["irstd1k"]
