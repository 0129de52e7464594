"""The plate: one image of the empty scene, which the low-rank models correct frame by frame."""

from typing import NamedTuple

from torch import Tensor

from .blocks import crop
from .camera import affine
from .camera.atlas import Atlas, canvas_size
from .camera.sheet import Sheet
from .camera.track import Track
from .clip import ALL, Clip, Frames, lattice, select, take
from .functional.filters import mean_pool
from .functional.robust import fit_exposure
from .painting import paint_canvases, paint_still

_GAIN_POINTS = 512


class View(NamedTuple):
    """The plate from some frames' poses. A still camera's one image serves for all."""

    images: Tensor  # (B, C, K, H, W), normalised
    known: Tensor  # 1 where some sampled frame saw the scene
    gain: Tensor  # (B, C, K, 1, 1): each frame's exposure
    offset: Tensor

    def crop(self, frames: slice) -> "View":
        return crop(self, frames, self.gain.shape[2])

    def exposure(self) -> Tensor:
        """Each frame's, ``(B, 1, K, 1, 1)``: its gain, as far as its mean level bears that out.

        Fog, or waves on a plain scene, lower the gain too, and leave objects as they were.
        """
        gain, mean = self.gain.mean(1, keepdim=True), self.images.mean((1, 3, 4), keepdim=True)
        level = gain * mean + self.offset.mean(1, keepdim=True)
        level = ((level + 0.15).relu() / (mean + 0.15).clamp(min=0.1)).square()
        return gain.clamp(level.clamp(max=1), level.clamp(min=1)).clamp(min=0.1)

    def render(self) -> Tensor:
        """The empty scene as these frames would show it."""
        return (self.gain * self.images).add_(self.offset)


class Plate(NamedTuple):
    """The scene on a still camera's one canvas, or on each canvas of an atlas."""

    images: Tensor  # (B, C, A, Hc, Wc), normalised
    known: Tensor
    owner: Tensor  # (B, T): each frame's canvas
    maps: Tensor | None  # (B, T, 2, 3): from each frame to its canvas; None for a still camera
    gain: Tensor  # (B, C, T, 1, 1)
    offset: Tensor
    size: tuple[int, int]  # of a frame
    sheet: Sheet | None = None  # from which a moving camera's views are read

    @classmethod
    def paint(cls, clip: Clip, track: Track, atlas: Atlas | None, objects: bool) -> "Plate":
        """The plate at one exposure. It has no views until it is mounted."""
        if atlas is None:
            (images, known), owner, maps = paint_still(clip, objects), track.shots, None
        else:
            (images, known), owner = paint_canvases(clip, track, atlas, objects), atlas.owner
            maps = affine.compose(affine.invert(take(atlas.poses, owner)), track.poses)
        one = images.new_ones(*clip.video.shape[:3], 1, 1)
        return cls(images, known, owner, maps, one, 0 * one, clip.size)

    def mount(self, sharp: bool = True) -> "Plate":
        """Make the views. Sharp ones cost four times the memory."""
        if self.maps is None:
            return self
        return self._replace(sheet=Sheet.of(self.images, self.known, self.maps, self.owner, sharp))

    def expose(self, clip: Clip) -> "Plate":
        """Fit each frame's gain and offset."""
        stride = clip.stride_for(_GAIN_POINTS)
        (values, weight), view = clip.read(ALL, stride), self.facing(ALL, stride)
        values, images, weight = (x.flatten(3) for x in (values, view.images, weight * view.known))
        gain, offset = fit_exposure(values, images, weight, clip.rgb)
        return self._replace(gain=gain[..., None], offset=offset[..., None])

    def facing(self, frames: Frames, stride: int = 1) -> View:
        """The view from these frames, on a lattice of that spacing."""
        if self.maps is None:
            images, known = lattice(self.images, stride), lattice(self.known, stride)
        else:
            assert self.sheet is not None
            images, known = self.sheet.view(frames, self.size, stride)
        return View(images, known, select(self.gain, frames), select(self.offset, frames))

    def subtract(self, clip: Clip, frames: Frames, stride: int = 1) -> tuple[Tensor, Tensor]:
        """Frames less the plate, and a weight. Both are 0 where either is missing."""
        (values, weight), view = clip.read(frames, stride), self.facing(frames, stride)
        weight = weight * view.known
        return values.sub_(view.render()).mul_(weight), weight

    def pooled(self, factor: int) -> "Plate":
        """The plate of the same clip at a lower resolution."""
        maps = self.maps
        if maps is not None:
            to_canvas = affine.invert(affine.unpool(canvas_size(self.size), factor, maps))
            maps = affine.compose(
                affine.compose(to_canvas, maps), affine.unpool(self.size, factor, maps)
            )
        return self._replace(
            images=mean_pool(self.images, factor),
            known=mean_pool(self.known, factor).sign(),
            maps=maps,
            size=(-(-self.size[0] // factor), -(-self.size[1] // factor)),
        ).mount()
