"""The empty scene, as the temporal median of some frames at a common exposure.

Each function gives images ``(B, C, A, H, W)``, and a weight that is 0 where they are filled in.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .blocks import blocks, concatenate
from .camera import affine
from .camera.atlas import Atlas, canvas_size
from .camera.track import Track
from .camera.warp import read, read_nearest, sight_lines
from .clip import ALL, Clip, lattice, take
from .functional.cur import sample_exactly
from .functional.filters import blur, fill_holes, sharpen
from .functional.robust import fit_exposure, quantiles, remedian, weighted_mean
from .fusing import fused
from .ghosts import remove_ghosts

# Gives some rows of the frames, on a lattice of some spacing, and their weight.
Reader = Callable[[slice, int], tuple[Tensor, Tensor]]


class _Exposure(NamedTuple):
    """Of each sampled frame, against the median."""

    gain: Tensor  # (B, C, K, 1, 1)
    offset: Tensor
    shows: Tensor  # 0 for a frame that has no say

    def level(self, values: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        """The frames at the median's exposure, and their weight."""
        return (values - self.offset).mul_(1 / self.gain.clamp(min=0.1)), weight * self.shows

    def as_scaled(self, image: Tensor) -> Tensor:
        """The median at the exposure that sets a clip's scale: that of its brighter frames.

        Thresholds are shares of that scale, so they would hide everything in a dimmer plate.
        """
        gain = self.gain.mean(1, keepdim=True)
        (usual,) = quantiles(gain.transpose(2, 4), self.shows.transpose(2, 4), 0.75)
        near = self.shows / ((gain - usual).abs() + 0.01).square()
        return image * weighted_mean(self.gain, near, 2) + weighted_mean(self.offset, near, 2)


def sample_count(clip: Clip) -> int:
    """How many frames to take a median of. Large frames get fewer, to bound memory."""
    return 27 if clip.length > 9 and clip.size[0] * clip.size[1] <= 1 << 20 else 9


def paint_still(clip: Clip, objects: bool) -> tuple[Tensor, Tensor]:
    frames = sample_exactly(clip.length, sample_count(clip), clip.video.device)
    like = clip.video[:, :, :1].expand(-1, -1, len(frames), -1, -1)
    image, known, exposure = _median(
        lambda rows, step: clip.band(rows).read(frames, step), like, clip.rgb
    )
    image = exposure.as_scaled(image) if objects else image
    return (image, known[..., :1, :]) if clip.whole else (fill_holes(image, known), known)


def paint_canvases(clip: Clip, track: Track, atlas: Atlas, objects: bool) -> tuple[Tensor, Tensor]:
    """With ``objects``, large things may linger, and are kept out."""
    samples = atlas.choose_samples(track, clip.size, sample_count(clip))
    pairs = zip(samples.unbind(1), atlas.poses.unbind(1), strict=True)
    return concatenate(
        (_paint_canvas(clip, track, *pair, objects) for pair in pairs), samples.shape[1]
    )


def _paint_canvas(
    clip: Clip, track: Track, frames: Tensor, pose: Tensor, objects: bool
) -> tuple[Tensor, Tensor]:
    maps = affine.compose(affine.invert(take(track.poses, frames)), pose[:, None])
    values, weight = _stabilise(clip, frames, maps)

    def rows_of(rows: slice, stride: int) -> tuple[Tensor, Tensor]:
        return lattice(values[..., rows, :], stride), lattice(weight[..., rows, :], stride)

    image, known, exposure = _median(rows_of, values, clip.rgb)
    if objects:
        image = exposure.as_scaled(remove_ghosts(image, *exposure.level(values, weight)))
    return sharpen(fill_holes(image, known), *_softening(maps, clip.size)), known


def _stabilise(clip: Clip, frames: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
    """Frames ``(B, K)`` on the canvas that the maps lead from, with their weights."""
    runs = []
    for run in blocks(frames.shape[1], clip.video, weight=4):
        values, weight = clip.read(frames[:, run])
        if not clip.whole:  # black specks for missing pixels would spread through the interpolation
            values = values.lerp(blur(values) / (blur(weight) + 1e-6), 1 - weight)
        grid = sight_lines(maps[:, run], canvas_size(clip.size), clip.size)
        runs.append((read(values, grid), read_nearest(weight.expand_as(values[:, :1]), grid)))
    return concatenate(runs, frames.shape[1])


def _softening(maps: Tensor, size: tuple[int, int]) -> tuple[Tensor, ...]:
    """How much to sharpen, across and down, what was read bilinearly through these maps.

    Half of this would undo those reads. The rest allows for the median and for the views.
    """
    corners = affine.corners(size, maps)
    phase = (affine.apply(maps, corners) - corners) % 1
    return (phase * (1 - phase)).mean((1, 3)).view(-1, 2, 1, 1, 1).split(1, 1)


def _median(rows_of: Reader, like: Tensor, rgb: bool) -> tuple[Tensor, Tensor, _Exposure]:
    """The median of frames shaped as ``like``, band by band, once each has the exposure of most."""
    points, present = (x.flatten(3) for x in rows_of(ALL, max(1, min(like.shape[-2:]) // 24)))
    # A frame that shows next to nothing, such as a closed shutter, has no say.
    low, high = quantiles(points.mean(1, keepdim=True), present, 0.25, 0.75)
    shows = high - low >= 0.1 * (high - low).amax(2, keepdim=True)
    gain, offset = fit_exposure(points, remedian(points, present * shows, 2)[0], present, rgb)
    exposure = _Exposure(*(x[..., None] for x in (gain, offset, shows.to(gain))))
    bands = blocks(like.shape[3], like.transpose(2, 3), like.shape[1])
    medians = (_levelled_median(*rows_of(rows, 1), exposure) for rows in bands)
    image, known = (torch.cat(parts, 3) for parts in zip(*medians, strict=True))
    return image, known, exposure


@fused
def _levelled_median(values: Tensor, weight: Tensor, exposure: _Exposure) -> tuple[Tensor, Tensor]:
    return remedian(*exposure.level(values, weight), 2)
