"""What the two default solvers share: normalise, follow the camera, and paint the plate."""

import math
from typing import ClassVar, Literal

import torch
from torch import Tensor

from .camera.align import Align
from .camera.atlas import Atlas
from .camera.overlays import find_overlays
from .camera.track import Track
from .clip import Clip
from .inputs import check_state
from .memory import Memory
from .result import State
from .scene import Scene
from .solver import Solution, Solver
from .trees import map_tensors

Alignment = bool | Literal["auto"]

_FRAMES_PER_CANVAS = 12  # when shapes must be fixed: enough for a pan of 2% of the frame per frame


class SceneSolver(Solver):
    """A solver that starts from a :class:`Scene`. Subclasses provide :meth:`split`."""

    sharp_pixels: ClassVar[float] = math.inf  # the largest frame whose plate is mounted sharp
    finds_objects: ClassVar[bool] = False  # large enough to mislead registration and a median

    def __init__(self, align: Alignment, memory: Memory, window: int, features: bool) -> None:
        super().__init__(window, features)
        if align not in (True, False, "auto"):
            raise ValueError(f"align: expected True, False or 'auto', got {align!r}")
        self.align = align
        self.tracker = Align(large_objects=self.finds_objects)
        self.memory = memory

    def split(self, scene: Scene) -> Solution:
        raise NotImplementedError

    def solve(
        self, video: Tensor, valid: Tensor | None, state: State | None, reported: slice
    ) -> Solution:
        ask = self.align == "auto" and not torch.compiler.is_compiling()
        clip = Clip.robust(video, valid, self.is_rgb(video), ask)
        if state is not None:
            check_state(state, video)
            clip = clip._replace(scale=(clip.scale + state.scale) / 2)
        suspected, overlays = find_overlays(clip)
        if self.align:
            track = self.track(clip.without(suspected, ask), state, reported, ask)
        else:
            track = Track.still(clip.scale, clip.length)
        # A still camera's plate simply holds the overlays.
        moving = track.moving.view_as(clip.scale)
        clip = clip._replace(barred=(overlays & ~moving).to(clip.scale).mean((3, 4), True))
        if not self.align:
            return self.solve_on(None, clip, track, state, reported)
        return self.solve_tracked(clip.without(overlays & moving, ask), track, state, reported, ask)

    def track(self, clip: Clip, state: State | None, reported: slice, ask: bool) -> Track:
        """The camera's track, counted from the frame that ``state`` describes."""
        if state is None:
            return self.tracker(clip, ask=ask)
        if reported.start > 0:
            return self.tracker(clip, ask=ask).relative_to(reported.start - 1)
        track = self.tracker(clip, (state.background - clip.black) / clip.scale, ask=ask)
        return Track(track.poses[:, 1:], track.shots[:, 1:], track.moving)

    def solve_tracked(
        self, clip: Clip, track: Track, state: State | None, reported: slice, ask: bool
    ) -> Solution:
        needs_atlas = (track.moving | track.shots.any(1)).tolist() if ask else [True]
        if any(needs_atlas) and not all(needs_atlas):
            # One by one, so that a still clip is untouched whatever its company.
            clips = [_member((clip, track, state), index) for index in range(len(needs_atlas))]
            return _together([self.solve_tracked(*one, reported, ask) for one in clips])
        count = None if ask else 2 + clip.length // _FRAMES_PER_CANVAS
        atlas = Atlas.plan(track, clip.size, count) if all(needs_atlas) else None
        return self.solve_on(atlas, clip, track, state, reported)

    def solve_on(
        self, atlas: Atlas | None, clip: Clip, track: Track, state: State | None, reported: slice
    ) -> Solution:
        sharp = math.prod(clip.size) <= self.sharp_pixels
        given = self.memory, state, reported, sharp, self.finds_objects
        return self.split(Scene.build(clip, track, atlas, *given))


def _member(
    batch: tuple[Clip, Track, State | None], index: int
) -> tuple[Clip, Track, State | None]:
    return map_tensors(lambda x: x[index : index + 1], batch)


def _together(solutions: list[Solution]) -> Solution:
    def stack(*tensors: Tensor) -> Tensor:
        return torch.cat(tensors)

    runs = zip(*(solution.parts for solution in solutions), strict=True)
    return map_tensors(stack, *solutions)._replace(parts=(map_tensors(stack, *run) for run in runs))
