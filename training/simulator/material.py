"""Pieces of real footage, from which to build scenes."""

from collections.abc import Sequence

from torch import Tensor


class Material:
    """Without any, as here, all of a scene is generated. :class:`RealMaterial` reads some.

    Attributes:
        stills: ``(C, H, W)`` images. Whatever they show is background.
        clips: ``(C, T, H, W)`` bytes, in which all that moves is background.
        objects: ``(4, T, S, S)`` bytes: RGB and a mask, centred on an object that fills them.
        targets: ``(S, S)`` spots less their background, with a peak of 1 in the middle.
    """

    @property
    def stills(self) -> Sequence[Tensor]:
        return ()

    @property
    def clips(self) -> Sequence[Tensor]:
        return ()

    @property
    def objects(self) -> Sequence[Tensor]:
        return ()

    @property
    def targets(self) -> Sequence[Tensor]:
        return ()

    def trained_on(self) -> list[str]:
        """The names of the videos that the pieces come from."""
        return []
