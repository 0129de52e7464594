"""A small U-Net on small infrared targets, with the layer and without.

A target is found if a marked pixel lies in its box. The threshold allows 1 false pixel in 10,000.
"""

import torch
import torch.nn.functional as F
from comparison import Clip, Model, boxes_of, compare
from torch import Tensor, nn
from torch_lrmod.training import TargetLoss
from torch_lrmod.training.metrics import TargetDetection
from torchvision.ops import Conv2dNormActivation


class Segmenter(Model):
    def __init__(self, front: nn.Module, channels: int) -> None:
        super().__init__(front, channels)
        self.fine = Conv2dNormActivation(channels, 8)
        self.coarse = nn.Sequential(
            Conv2dNormActivation(8, 16, stride=2),
            Conv2dNormActivation(16, 16, dilation=2),
            Conv2dNormActivation(16, 8),
            nn.Upsample(scale_factor=2),
        )
        self.head = nn.Conv2d(8, 1, 1)
        self.head.bias = nn.Parameter(torch.tensor([-7.0]))  # targets are rare
        self.loss = TargetLoss(alarm_weight=0.1)

    def forward(self, clips: Tensor) -> Tensor:
        fine = self.fine(self.front(clips))
        return self.head(fine + self.coarse(fine))

    def training_step(self, batch: Clip) -> Tensor:
        clips, labels = batch
        return self.loss(self(clips)[:, None], labels[:, None, None])

    def miss_rate(self, clips: list[Clip]) -> float:
        metric = TargetDetection(guard=4, false_alarms=1e-4)
        for clip, labels in clips:
            inclusive = boxes_of(labels).long() - torch.tensor([0, 0, 1, 1])
            metric.update(self(clip[None])[0], F.pad(inclusive, (1, 0)))
        return 1 - metric.compute()["pd@1e-4"].item()


if __name__ == "__main__":
    compare(Segmenter, __doc__)
