"""The plate: one image of the empty scene, which the low-rank models correct frame by frame."""

from typing import NamedTuple

import torch
from torch import Tensor

from .camera import affine
from .camera.atlas import Atlas, canvas_size
from .camera.track import Track
from .camera.warp import warp
from .clip import ALL, Clip, Frames, lattice, select, take
from .functional.cur import sample_exactly
from .functional.filters import blur, fill_holes, mean_pool
from .functional.robust import fit_gain, quantiles, remedian

_GAIN_POINTS = 512


class Plate(NamedTuple):
    """The scene on a still camera's one canvas, or on each canvas of an atlas."""

    images: Tensor  # (B, C, A, Hc, Wc), normalised
    known: Tensor  # (B, 1, A, Hc, Wc): 1 where some sampled frame saw the canvas
    owner: Tensor  # (B, T): each frame's canvas
    maps: Tensor | None  # (B, T, 2, 3): from each frame to its canvas; None for a still camera
    gain: Tensor  # (B, C, T, 1, 1): each frame's exposure
    offset: Tensor
    size: tuple[int, int]  # of a frame

    @classmethod
    def paint(cls, clip: Clip, track: Track, atlas: Atlas | None) -> "Plate":
        """Take the temporal median of some frames, at a common exposure and on a common canvas."""
        count, device = sample_count(clip), clip.video.device
        if atlas is None:
            frames = sample_exactly(clip.length, count, device)
            canvases, owner, maps = [_median(*clip.read(frames))], track.shots, None
        else:
            samples = atlas.choose_samples(track, clip.size, count)
            canvases = [
                _median(*_stabilise(clip, track, samples[:, index], atlas.poses[:, index]))
                for index in range(samples.shape[1])
            ]
            owner = atlas.owner
            maps = affine.compose(affine.invert(take(atlas.poses, owner)), track.poses)
        images, known = (torch.cat(parts, 2) for parts in zip(*canvases, strict=True))
        one = images.new_ones(*clip.video.shape[:3], 1, 1)
        return cls(fill_holes(images, known), known, owner, maps, one, 0 * one, clip.size)

    def expose(self, clip: Clip) -> "Plate":
        """Fit each frame's gain and offset."""
        stride = clip.stride_for(_GAIN_POINTS)
        values, weight = clip.read(ALL, stride)
        reference = self.view(self.images, ALL, stride)
        weight = weight * self.sees(ALL, stride)
        gain, offset = fit_gain(values.flatten(3), reference.flatten(3), weight.flatten(3))
        return self._replace(gain=gain[..., None], offset=offset[..., None])

    def render(self, frames: Frames = ALL, stride: int = 1) -> Tensor:
        """The empty scene as these frames would show it, ``(B, C, K, H, W)``."""
        return self.light(self.view(self.images, frames, stride), frames)

    def light(self, views: Tensor, frames: Frames = ALL) -> Tensor:
        """Views of the plate at these frames' exposures."""
        return (select(self.gain, frames) * views).add_(select(self.offset, frames))

    def subtract(self, clip: Clip, frames: Frames, stride: int = 1) -> tuple[Tensor, Tensor]:
        """Frames less the plate, and a weight. Both are 0 where either is missing."""
        values, weight = clip.read(frames, stride)
        weight = weight * self.sees(frames, stride)
        return (values - self.render(frames, stride)) * weight, weight

    def sees(self, frames: Frames = ALL, stride: int = 1) -> Tensor:
        """1 where the plate is known."""
        return self.view(self.known, frames, stride, mask=True)

    def view(
        self, canvases: Tensor, frames: Frames = ALL, stride: int = 1, mask: bool = False
    ) -> Tensor:
        """Any canvases from these frames' poses. A still camera's one view serves for all."""
        if self.maps is None:
            return lattice(canvases, stride)
        maps, owner = self.maps[:, frames], self.owner[:, frames]
        if stride == 1:
            return warp(select(canvases, owner), maps, self.size, mask=mask)
        # For a sparse lattice it is cheaper to read every canvas than to copy one for each frame.
        views = torch.stack(
            [warp(c, maps, self.size, stride, mask=mask) for c in canvases.split(1, 2)]
        )
        return views.take_along_dim(owner[None, :, None, :, None, None], 0)[0]

    def facing(self, frames: slice) -> "Plate":
        """The plate of a run of frames alone, already warped to each of them."""
        return self._replace(
            images=self.view(self.images, frames),
            known=self.sees(frames),
            owner=self.owner[:, frames],
            maps=None,
            gain=self.gain[:, :, frames],
            offset=self.offset[:, :, frames],
        )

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
        )


def sample_count(clip: Clip) -> int:
    """How many frames to take a median of. Large frames get fewer, to bound memory."""
    return 27 if clip.length > 9 and clip.size[0] * clip.size[1] <= 1 << 20 else 9


def _stabilise(clip: Clip, track: Track, frames: Tensor, pose: Tensor) -> tuple[Tensor, Tensor]:
    """Frames ``(B, K)`` on the canvas at ``pose``, with their weights."""
    maps = affine.compose(affine.invert(take(track.poses, frames)), pose[:, None])
    size, runs = canvas_size(clip.size), []
    for run in clip.blocks(slice(0, frames.shape[1])):
        values, weight = clip.read(frames[:, run])
        # Black specks where pixels are missing would spread through the interpolation.
        values = values.lerp(blur(values) / (blur(weight) + 1e-6), 1 - weight)
        runs.append((warp(values, maps[:, run], size), warp(weight, maps[:, run], size, mask=True)))
    values, weight = (torch.cat(parts, 2) for parts in zip(*runs, strict=True))
    return values, weight


def _median(values: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """The median of ``(B, C, K, H, W)`` over K, once each frame has the exposure of most."""
    stride = max(1, min(values.shape[-2:]) // 24)
    points, present = (lattice(x, stride).flatten(3) for x in (values, weight))
    # A frame that shows next to nothing, such as a closed shutter, has no say.
    low, high = quantiles(points.mean(1, keepdim=True), present, 0.25, 0.75)
    shows = high - low >= 0.1 * (high - low).amax(2, keepdim=True)
    gain, offset = fit_gain(points, remedian(points, present * shows, 2)[0], present)
    levelled = (values - offset[..., None]).div_(gain[..., None].clamp(min=0.1))
    return remedian(levelled, weight * shows[..., None], 2)
