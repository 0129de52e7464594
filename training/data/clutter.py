"""Footage of moving objects, as scenery for small targets."""

import torch

from ...functional.filters import dilate
from ..labels import Example, Label
from .base import Split, VideoData
from .recording import Recording

_MARGIN = 8  # pixels around an object, in which its shadow and its loose ends lie


class Clutter(VideoData):
    """Grey clips with real twigs, edges and parallax, and no target. Their objects are ignored.

    Give it to :class:`Simulated` as ``footage``, which adds targets. None of it validates.
    """

    task = "targets"

    def __init__(self, source: VideoData) -> None:
        super().__init__(source.sampling)
        self.source = source

    def recordings(self, split: Split) -> list[Recording]:
        return []

    def trained_on(self) -> list[str]:
        return self.source.trained_on()

    def load(self) -> None:
        self.source.load()

    def draw(self) -> Example:
        video, labels, _ = self.source.draw()
        near = dilate((labels != Label.BACKGROUND).byte(), _MARGIN).bool()
        labels = torch.where(near, Label.IGNORED, Label.BACKGROUND).byte()
        return Example(video.mean(1, keepdim=True), labels)
