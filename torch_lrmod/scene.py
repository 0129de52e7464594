"""A window of video with its camera track and plate: where both default solvers start."""

from typing import NamedTuple

import torch
from torch import Tensor

from .camera import affine
from .camera.align import Track
from .camera.atlas import Atlas
from .camera.warp import warp
from .clip import Clip, select, take
from .memory import Memory
from .plate import Plate
from .result import State


class Scene(NamedTuple):
    clip: Clip
    plate: Plate
    poses: Tensor  # (B, T, 2, 3): from each frame to the video's first
    covered: Tensor  # as in State, for the last reported frame
    moving: Tensor  # (B,)
    noise: Tensor | None  # remembered and normalised; 0 after a cut
    reported: slice

    @classmethod
    def build(
        cls,
        clip: Clip,
        track: Track,
        atlas: Atlas | None,
        memory: Memory,
        state: State | None,
        reported: slice,
    ) -> "Scene":
        """Paint the plate, and correct it by what ``state`` remembers."""
        plate = Plate.paint(clip, track, atlas)
        if state is None:
            covered = torch.zeros_like(plate.sees(slice(0, 1)))
            return cls(clip, plate.expose(clip), track.poses, covered, track.moving, None, reported)

        def move(images: Tensor, poses: Tensor, shots: Tensor, size: tuple[int, int], mask: bool) -> Tensor:
            """Images seen from the remembered frame, as seen from other poses in its shot."""
            if atlas is None:
                return images
            views = warp(images.expand(-1, -1, poses.shape[1], -1, -1), poses, size, mask=mask)
            return views * (shots == 0)[:, None, :, None, None]

        first, last = slice(0, 1), slice(reported.stop - 1, reported.stop)
        fresh = plate.images
        if atlas is not None:
            canvas = plate.owner[:, max(reported.start - 1, 0), None]
            maps = affine.invert(take(atlas.poses, canvas))
            fresh = warp(select(plate.images, canvas), maps, clip.size)
        remembered = (state.background - clip.black) / clip.scale
        remembered, trust, held = memory(clip, fresh, remembered, state.covered)
        if atlas is not None:
            where = atlas.poses, track.shots.gather(1, atlas.starts), plate.images.shape[-2:]
            remembered, trust = move(remembered, *where, False), move(trust, *where, True)
            # A travelling camera soon leaves the remembered view, whose border would be a seam.
            travels = ((atlas.owner != canvas) & (track.shots == 0)).any(1)
            trust = trust * ~travels.view_as(clip.scale)
        plate = plate._replace(images=plate.images.lerp(remembered, trust))
        covered = (state.covered + (reported.stop - reported.start)) * held
        covered = move(covered, track.poses[:, last], track.shots[:, last], clip.size, True)
        same_shot = (track.shots[:, last] == 0).view_as(clip.scale)
        poses = affine.compose(state.pose[:, None], track.poses)
        return cls(clip, plate.expose(clip), poses, covered, track.moving, state.noise / clip.scale * same_shot, reported)

    def state(self, noise: Tensor) -> State:
        last = slice(self.reported.stop - 1, self.reported.stop)
        background = self.clip.restore(self.plate.view(self.plate.images, last))
        scale = self.clip.scale
        return State(background, self.covered, noise * scale, scale, self.poses[:, last][:, 0])
