"""Canvases that between them hold everything a moving camera saw."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from ..functional.filters import running_max
from ..functional.indexing import take
from . import affine
from .mosaic import Placement
from .trajectory import Trajectory

_MARGIN = 1 / 8  # of the frame, on each side of a canvas


def canvas_size(size: tuple[int, int]) -> tuple[int, int]:
    return size[0] + 2 * round(size[0] * _MARGIN), size[1] + 2 * round(size[1] * _MARGIN)


class Canvases(NamedTuple):
    """A clip cut into stretches, each of which fits on one canvas a little larger than a frame.

    A stretch ends at a cut, or where the camera would leave the canvas. Should the canvases run
    out, the last takes all the remaining frames, and what lies off it is not judged.
    """

    poses: Tensor  # (B, A, 2, 3): from each canvas to the trajectory's reference
    shots: Tensor  # (B, A)
    owner: Tensor  # (B, T): each frame's canvas

    @classmethod
    def plan(cls, trajectory: Trajectory, size: tuple[int, int], count: int | None) -> Self:
        """Lay out ``count`` canvases; if ``None``, ask the device how many it takes."""
        (poses, shots), length = trajectory, trajectory.poses.shape[1]
        corners = affine.corners(size, poses)
        room = 2 * (affine.corners(canvas_size(size), poses) - corners).abs()
        time = torch.arange(length, device=poses.device)

        # [b, s, t]: how far frame t's corners lie from those of frame s; 0 if t comes earlier.
        relative = affine.compose(affine.invert(poses)[:, :, None], poses[:, None])
        later = (time >= time[:, None])[..., None, None]
        travel = (affine.apply(relative, corners) - corners) * later
        most, least = running_max(travel, 2), -running_max(-travel, 2)
        fits = (most - least <= room).flatten(3).all(3)
        ends = (fits & (shots[:, None] <= shots[..., None])).sum(2)

        edges = [torch.zeros_like(ends[:, :1])]
        for _ in range((count or length) - 1):
            end = ends.gather(1, edges[-1].clamp(max=length - 1))
            if count is None and (end == length).all():
                break
            edges.append(end)
        owner = (time >= torch.cat(edges, 1)[..., None]).sum(1) - 1
        starts = torch.cat(edges, 1).clamp(max=length - 1)

        clips = torch.arange(len(poses), device=poses.device)[:, None]
        middle = (most + least)[clips, starts, ends.gather(1, starts) - 1].mean(-1) / 2
        centred = affine.compose(poses[clips, starts], affine.translation(middle.round()))
        return cls(centred, shots.gather(1, starts), owner)

    def offsets(self, trajectory: Trajectory, size: tuple[int, int]) -> Tensor:
        """``(B, A, T, 8)``: each frame's corners against each canvas, as shares of the frame."""
        corners = affine.corners(size, self.poses)
        relative = affine.compose(affine.invert(self.poses)[:, :, None], trajectory.poses[:, None])
        offsets = (affine.apply(relative, corners) - corners) / (2 * corners.abs() + 1)
        elsewhere = trajectory.shots[:, None] != self.shots[..., None]
        return offsets.flatten(3) + 1e3 * elsewhere[..., None]

    def place(self, trajectory: Trajectory, owner: Tensor | None = None) -> Placement:
        """By default, of the frames that they were planned for."""
        owner = self.owner if owner is None else owner
        maps = affine.compose(affine.invert(take(self.poses, owner)), trajectory.poses)
        return Placement(maps, owner[..., None, None])

    def place_nearest(self, trajectory: Trajectory, size: tuple[int, int]) -> Placement:
        # Rounded, so that the spare canvases of a fixed count never win.
        distances = (self.offsets(trajectory, size).abs().amax(3) * 1e3).round()
        spare = torch.arange(self.poses.shape[1], device=distances.device) > self.owner[:, -1:]
        return self.place(trajectory, (distances + 1e7 * spare[..., None]).argmin(1))
