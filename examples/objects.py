"""The same U-Net on moving objects, with the ring's layer and without.

It counts the pixels of objects that are missed, where 1 pixel of background in 100 is marked.
"""

import torch
from comparison import Clip, compare
from segmenter import Segmenter
from torch import nn
from torch_lrmod.training import Label, ObjectLoss


class ObjectSegmenter(Segmenter):
    task = "objects"

    def __init__(self, front: nn.Module, channels: int) -> None:
        super().__init__(front, channels)
        self.loss = ObjectLoss()
        nn.init.constant_(self.head.bias, -2)

    def miss_rate(self, clips: list[Clip]) -> float:
        scores = torch.cat([self(clip[None])[0] for clip, _ in clips])
        labels = torch.stack([labels for _, labels in clips])
        threshold = scores[labels == Label.BACKGROUND].quantile(0.99)
        return (scores[labels == Label.OBJECT] <= threshold).float().mean().item()


if __name__ == "__main__":
    compare(ObjectSegmenter, __doc__)
