"""A window of video with its camera track and plate: where both default solvers start."""

from typing import NamedTuple

import torch
from torch import Tensor

from .blocks import overlap
from .camera import affine
from .camera.atlas import Atlas
from .camera.track import Track
from .camera.warp import warp
from .clip import Clip, select, take
from .memory import Memory, exposure_between
from .painting import paint_still
from .plate import Plate
from .result import State


class Scene(NamedTuple):
    clip: Clip
    plate: Plate
    poses: Tensor  # (B, T, 2, 3): from each frame to the video's first
    moving: Tensor  # (B,): whether the camera moves in this window
    covered: Tensor  # as in State, for the last reported frame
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
        sharp: bool,
        objects: bool,
    ) -> "Scene":
        """Paint the plate, and correct it by ``state``, from whose frame the track is counted."""
        plate = Plate.paint(clip, track, atlas, objects)
        last = slice(reported.stop - 1, reported.stop)
        poses, noise = track.poses, None
        covered = clip.scale.new_zeros(len(poses), 1, 1, *clip.size)
        if state is not None:
            fresh, canvas = plate.images, plate.owner[:, max(reported.start - 1, 0), None]
            if atlas is not None:
                fresh = warp(
                    select(fresh, canvas), affine.invert(take(atlas.poses, canvas)), clip.size
                )
            if objects:
                gain = _change_of_exposure(clip, fresh, state)
                scale = clip.scale + (gain - 1) * state.scale / 2  # as if the state had it too
                fresh, images = (x * (clip.scale / scale) for x in (fresh, plate.images))
                clip, plate = clip._replace(scale=scale), plate._replace(images=images)
                state = state._replace(noise=state.noise * gain)
            remembered = (state.background - clip.black) / clip.scale
            before = memory.expire(state.covered, track.moving)
            remembered, trust, held = memory(clip, fresh, remembered, before)
            covered = (before + (reported.stop - reported.start)) * held
            if atlas is not None:
                covered = warp(covered, track.poses[:, last], clip.size, mask=True)
                remembered, trust = _onto_atlas(remembered, trust, canvas, track, atlas, plate)
            same_shot = (track.shots[:, last] == 0).view_as(clip.scale)
            plate = plate._replace(images=plate.images.lerp(remembered, trust))
            poses = affine.compose(state.pose[:, None], poses)
            covered, noise = covered * same_shot, state.noise / clip.scale * same_shot
        elif objects and atlas is None:
            # What comes early and stays wins the median, so the first frames serve as a memory.
            early, seen = paint_still(clip.crop(slice(0, min(9, clip.length // 6 + 3))), objects)
            early, _, held = memory(clip, plate.images, early, covered + 1, own_share=0.7)
            plate = plate._replace(images=plate.images.lerp(early, held * seen))
            covered = held * seen * (reported.stop - reported.start)
        plate = plate.mount(sharp)
        # What was only filled in must give way to whatever is seen there next.
        unseen = 1 - plate.facing(last).known
        covered = memory.expire(covered, track.moving) + memory.hold * unseen
        return cls(clip, plate.expose(clip), poses, track.moving, covered, noise, reported)

    def blocks(self, reach: int = 0) -> list[slice]:
        """The runs of frames within reach of a reported one.

        They are cut from the whole window, so that every window has the same shapes to compile.
        """
        return [run for run in self.clip.blocks() if overlap(run, self.reported, reach)]

    def state(self, noise: Tensor) -> State:
        """What to carry onward, given the solver's normalised noise."""
        last = slice(self.reported.stop - 1, self.reported.stop)
        background = self.clip.restore(self.plate.facing(last).images)
        scale = self.clip.scale
        return State(background, self.covered, noise * scale, scale, self.poses[:, last][:, 0])


def _change_of_exposure(clip: Clip, fresh: Tensor, state: State) -> Tensor:
    """The gain since ``state``, as far as both the plate and the scene's range show it.

    The clip's scale is the mean of its own and the state's, which an object's arrival hardly moves.
    """
    remembered = (state.background - clip.black) / clip.scale
    gain = exposure_between(clip, fresh, remembered)[0].mean(1, keepdim=True)
    ranges = 2 * clip.scale / state.scale - 1
    return gain.clamp(ranges.clamp(max=1), ranges.clamp(min=1))


def _onto_atlas(
    remembered: Tensor, trust: Tensor, canvas: Tensor, track: Track, atlas: Atlas, plate: Plate
) -> tuple[Tensor, Tensor]:
    """The remembered plate on its own ``canvas``, and no trust on the others."""
    pose, size = take(atlas.poses, canvas), (plate.images.shape[-2], plate.images.shape[-1])
    same_shot = track.shots == 0
    # A travelling camera soon leaves the remembered view, whose border would be a seam.
    stays = ((atlas.owner == canvas) == same_shot).all(1, keepdim=True)
    own = (torch.arange(atlas.poses.shape[1], device=canvas.device) == canvas) & stays
    trust = warp(trust, pose, size, mask=True) * own[:, None, :, None, None]
    return warp(remembered, pose, size), trust
