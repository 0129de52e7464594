"""Where a fit starts: the median of the samples at a common exposure."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..blocks import blocks, concatenate
from ..functional.filters import blur, fill_holes, pad_edges, sharpen, widen
from ..functional.indexing import ALL, lattice, stride_for, take
from ..functional.robust import quantiles, remedian, weighted_mean
from ..fusing import fused
from ..motion import affine
from ..motion.canvases import canvas_size
from ..motion.mosaic import View
from ..motion.warp import read, read_nearest, sampling_grid
from .clip import Clip
from .exposure import POINTS, Exposure
from .ghosts import behind_ghosts
from .options import Options
from .window import Window

# Gives some rows of the frames, on a lattice of some spacing, and their weight.
Reader = Callable[[slice, int], tuple[Tensor, Tensor]]


def still_median(samples: Clip, options: Options) -> View:
    """Of 9 or 27 frames from a still camera."""

    def rows_of(rows: slice, stride: int) -> tuple[Tensor, Tensor]:
        return samples.rows(rows).read(ALL, stride)

    image, known = _median(rows_of, samples.video, options)
    if samples.whole:
        return View(image, known[..., :1, :])
    return View(fill_holes(image, known), known)


def canvas_medians(window: Window, options: Options) -> View:
    """Each canvas has its own samples, among the candidates that lie near it."""
    clip, trajectory, canvases = window.clip, window.trajectory, window.canvases
    assert canvases is not None

    def median(samples: Tensor, pose: Tensor) -> View:
        maps = affine.compose(affine.invert(take(trajectory.poses, samples)), pose[:, None])
        values, weight = _stabilise(clip, samples, maps)

        def rows_of(rows: slice, stride: int) -> tuple[Tensor, Tensor]:
            return lattice(values[..., rows, :], stride), lattice(weight[..., rows, :], stride)

        image, known = _median(rows_of, values, options)
        return View(sharpen(fill_holes(image, known), *_softening(maps, clip.size)), known)

    chosen = window.candidates.choose_for_canvases(canvases.offsets(trajectory, clip.size))
    return concatenate(
        map(median, chosen.unbind(1), canvases.poses.unbind(1), strict=True), chosen.shape[1]
    )


def _stabilise(clip: Clip, frames: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
    """Frames ``(B, K)`` on the canvas that the maps lead from, with their weights."""
    runs = []
    for run in blocks(frames.shape[1], clip.video, weight=4):
        values, weight = clip.read(frames[:, run])
        if not clip.whole:  # black specks for missing pixels would spread through the interpolation
            values = values.lerp(blur(values) / (blur(weight) + 1e-6), 1 - weight)
        grid = sampling_grid(maps[:, run], canvas_size(clip.size), clip.size)
        runs.append((read(values, grid), read_nearest(weight.expand_as(values[:, :1]), grid)))
    return concatenate(runs, frames.shape[1])


def _softening(maps: Tensor, size: tuple[int, int]) -> tuple[Tensor, ...]:
    """How much to sharpen, across and down, what was read bilinearly through these maps.

    Half of this would undo those reads. The rest allows for the median and for the views.
    """
    corners = affine.corners(size, maps)
    phase = (affine.apply(maps, corners) - corners) % 1
    return (phase * (1 - phase)).mean((1, 3)).view(-1, 2, 1, 1, 1).split(1, 1)


def _median(rows_of: Reader, like: Tensor, options: Options) -> View:
    """The median of frames shaped as ``like``, band by band, once each has the exposure of most."""
    points, present = rows_of(ALL, stride_for(like.shape[-2:], POINTS))
    # A frame that shows next to nothing, such as a closed shutter, has no say.
    low, high = quantiles(points.mean(1, keepdim=True).flatten(3), present.flatten(3), 0.25, 0.75)
    shows = (high - low >= 0.1 * (high - low).amax(2, keepdim=True))[..., None].to(points)
    exposure = Exposure.fit(points, remedian(points, present * shows, 2)[0], present, options.rgb)
    chosen = _behind_ghosts(rows_of, like, exposure, shows) if options.large_objects else None

    def band(rows: slice) -> View:
        mended = None if chosen is None else chosen(rows)
        mended = None if options.ask and mended is not None and not mended.any() else mended
        return _levelled_median(*rows_of(rows, 1), exposure, shows, mended)

    bands = map(band, blocks(like.shape[3], like.transpose(2, 3), like.shape[1]))
    image, known = (torch.cat(parts, 3) for parts in zip(*bands, strict=True))
    return View(_as_scaled(image, exposure, shows), known)


@fused
def _levelled_median(
    values: Tensor, weight: Tensor, exposure: Exposure, shows: Tensor, chosen: Tensor | None
) -> View:
    """Where some samples are ``chosen``, their mean stands in for it."""
    values = exposure.undo(values)
    image, known = remedian(values, weight * shows, 2)
    if chosen is not None:
        chosen = chosen * weight
        image = image.lerp(weighted_mean(values, chosen, 2), chosen.amax(2, keepdim=True))
    return View(image, known)


@torch.no_grad()
def _behind_ghosts(
    rows_of: Reader, like: Tensor, exposure: Exposure, shows: Tensor
) -> Callable[[slice], Tensor]:
    """:func:`behind_ghosts` of a lattice, to be read in bands of whole rows."""
    height, width = like.shape[-2:]
    stride = max(1, min(height, width) // 60)
    points, present = rows_of(ALL, stride)
    points, present = exposure.undo(points), (present * shows).expand_as(points[:, :1])
    chosen = behind_ghosts(remedian(points, present, 2)[0], points, present)
    wide = widen(pad_edges(chosen, 1)[..., 1:, 1:], stride)[..., :width]
    cells = torch.arange(height, device=like.device) // stride
    return lambda rows: wide.index_select(3, cells[rows])


def _as_scaled(image: Tensor, exposure: Exposure, shows: Tensor) -> Tensor:
    """The median at the exposure that sets a clip's scale: that of its brighter frames.

    Thresholds are shares of that scale, so they would hide everything in a dimmer background.
    """
    gain = exposure.gain.mean(1, keepdim=True)
    (usual,) = quantiles(gain.transpose(2, 4), shows.transpose(2, 4), 0.75)
    near = shows / ((gain - usual).abs() + 0.01).square()
    return image * weighted_mean(exposure.gain, near, 2) + weighted_mean(exposure.offset, near, 2)
