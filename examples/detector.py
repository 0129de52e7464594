"""torchvision's FCOS on small infrared targets, with the layer and without.

A target is found if a detection's centre lies in its box. The threshold allows one false detection
in ten frames.
"""

from typing import Any

import torch
from comparison import SIDE, Clip, Model, boxes_of, compare
from torch import Tensor, nn
from torch_lrmod.training import Label
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.fcos import FCOS, FCOSHead
from torchvision.ops import Conv2dNormActivation

WIDTH, FALSE_PER_FRAME = 32, 0.1


class Detector(Model):
    def __init__(self, front: nn.Module, channels: int) -> None:
        super().__init__(front, channels)
        backbone: Any = nn.Sequential(
            Conv2dNormActivation(channels, 16, stride=2),
            Conv2dNormActivation(16, WIDTH, stride=2),
            Conv2dNormActivation(WIDTH, WIDTH),
        )
        backbone.out_channels = WIDTH
        self.fcos = FCOS(
            backbone,
            num_classes=1,
            min_size=SIDE,
            image_mean=[0.0] * channels,
            image_std=[1.0] * channels,
            anchor_generator=AnchorGenerator(((4,),), ((1.0,),)),
            head=FCOSHead(WIDTH, num_anchors=1, num_classes=1, num_convs=1),
            score_thresh=0.02,
            nms_thresh=0.1,
        )

    def training_step(self, batch: Clip) -> Tensor:
        clips, labels = batch
        # With a pixel to spare, the smallest box holds one of FCOS's points.
        boxes = [boxes_of(frame, margin=1) for frame in labels]
        targets = [{"boxes": x, "labels": x.new_zeros(len(x), dtype=torch.long)} for x in boxes]
        return sum(self.fcos(list(self.front(clips)), targets).values())

    def miss_rate(self, clips: list[Clip]) -> float:
        best, false = [], [0.0] * (len(clips) + 1)
        for clip, labels in clips:
            (found,) = self.fcos(list(self.front(clip[None])))
            centres, scores = (found["boxes"][:, :2] + found["boxes"][:, 2:]) / 2, found["scores"]
            boxes = boxes_of(labels, margin=1)[:, None]
            inside = ((centres >= boxes[..., :2]) & (centres <= boxes[..., 2:])).all(2)
            best += [max(scores[row].tolist(), default=0.0) for row in inside]
            x, y = centres.long().clamp(0, SIDE - 1).T
            false += scores[~inside.any(0) & (labels[y, x] == Label.BACKGROUND)].tolist()
        threshold = sorted(false, reverse=True)[int(FALSE_PER_FRAME * len(clips))]
        return sum(score <= threshold for score in best) / len(best)


if __name__ == "__main__":
    compare(Detector, __doc__)
