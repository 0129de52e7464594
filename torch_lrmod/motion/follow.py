"""Registering frames as they come, between one fit and the next."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from ..fusing import fused
from . import affine
from .links import as_images, carried, votes_for
from .register import Landmarks, phase_correlate


class Keyframe(NamedTuple):
    """The background's texture from one pose."""

    pattern: Tensor  # (B, 1, H, W), to correlate
    landmarks: Landmarks

    @classmethod
    def of(cls, texture: Tensor, pattern: Tensor) -> Self:
        return cls(pattern, Landmarks.find(texture, 512))

    @fused
    def register(self, images: Tensor, patterns: Tensor) -> Tensor:
        """Maps ``(B·T, 2, 3)`` from the keyframe to textures ``(B, T, H, W)``."""
        shifts = affine.translation(phase_correlate(patterns, self.pattern)).flatten(0, 1)
        return self.landmarks_for(images).refine(as_images(images), shifts, 3)

    def confirms(self, images: Tensor, maps: Tensor) -> Tensor:
        """``(B, T)``: whether the regions of each frame vote that the camera has moved so."""
        _, votes = votes_for(self.landmarks_for(images), as_images(images), maps)
        return carried(votes[..., None]).view(images.shape[:2])

    def landmarks_for(self, images: Tensor) -> Landmarks:
        if images.shape[1] == 1:
            return self.landmarks
        clips = torch.arange(len(images), device=images.device)
        return self.landmarks.take(clips[:, None].expand(images.shape[:2]).flatten())
