"""What is known of the scene, and frames set against it. Both default solvers start from these."""

from typing import NamedTuple, Self

from torch import Tensor

from ..blocks import crop
from ..functional.indexing import ALL, stride_for
from ..functional.robust import quantiles
from ..motion.follow import Keyframe
from ..motion.mosaic import Mosaic, Placement, View
from .clip import Clip
from .exposure import POINTS, Exposure
from .samples import History
from .sensor import Sensor
from .stopped import Remembered


class Reference(NamedTuple):
    """The background, and the pose from which arriving frames are registered on it."""

    mosaic: Mosaic  # normalised
    placement: Placement | None  # of that pose
    pose: Tensor  # (B, 1, 2, 3): from it to the video's first frame
    keyframe: Keyframe | None  # None if frames are not to be registered
    moving: Tensor  # (B, 1, 1, 1, 1): 1 if the camera moves


class Scene(NamedTuple):
    black: Tensor  # as in Clip
    scale: Tensor
    sensor: Sensor
    reference: Reference
    misfit: Tensor  # the samples' usual one
    remembered: Remembered
    history: History


class Registered(NamedTuple):
    """Frames, with where each lies on a mosaic and at which exposure."""

    clip: Clip
    placement: Placement | None
    exposure: Exposure
    moving: Tensor  # as in Reference

    @classmethod
    def of(cls, clip: Clip, placement: Placement | None, mosaic: Mosaic, moving: Tensor) -> Self:
        stride = stride_for(clip.size, POINTS)
        (values, weight), view = clip.read(ALL, stride), mosaic.view(placement, clip.size, stride)
        exposure = Exposure.fit(values, view.images, weight * view.known, clip.rgb)
        return cls(clip, placement, exposure, moving)

    def crop(self, frames: slice) -> Registered:
        return crop(self, frames, self.clip.length)

    def view(self, mosaic: Mosaic, stride: int = 1) -> View:
        return mosaic.view(self.placement, self.clip.size, stride)

    def subtract(self, mosaic: Mosaic, stride: int = 1) -> tuple[Tensor, Tensor]:
        """The frames less the mosaic, and a weight. Both are 0 where either is missing."""
        (values, weight), view = self.clip.read(ALL, stride), self.view(mosaic, stride)
        weight = weight * view.known
        return values.sub_(self.exposure.apply(view.images)).mul_(weight), weight

    def usual_misfit(self) -> Tensor:
        each = self.exposure.misfit.transpose(2, 4)
        return quantiles(each, each, 0.5)[0]


class Estimate(NamedTuple):
    """What a step's frames are split with."""

    scene: Scene
    frames: Registered
    poses: Tensor  # (B, T, 2, 3): from each to the video's first
    samples: Registered | None  # if the scene was fitted anew
    renewed: bool  # whether the mosaic has changed since the last step

    @property
    def mosaic(self) -> Mosaic:
        return self.scene.reference.mosaic
