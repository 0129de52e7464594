"""The decompositions of plain arrays, unrolled."""

from collections.abc import Sequence
from typing import Any

from ..cur.pca import RobustPCA
from ..ring.decomposition import RobustTensorRing
from .network import Network
from .saving import saved_as


@saved_as("RobustPCANet")
class RobustPCANet(Network, RobustPCA):
    """:class:`RobustPCA` as a network, with a cutoff, a step size and a decay for each stage.

    Untrained, it is ``RobustPCA(rank, iterations=stages, tolerance=None)``. Its values are in units
    of the residual's level, so they serve for matrices of any size and scale.

    Args:
        tied: the stages share their values, which then load into :class:`RobustPCA`.
        options: the ``cutoff``, ``step`` and ``decay`` that every stage starts with.
    """

    def __init__(self, rank: int, stages: int = 10, *, tied: bool = False, **options: Any) -> None:
        super().__init__(rank, iterations=stages, tolerance=None, **options)
        self.prox = None
        self.unroll(tied, rank=rank, **options)
        if not tied:  # from a basis of zeros it sets only a scale, which the projection undoes
            self.freeze("loop.iteration.0.update")


@saved_as("RobustTensorRingNet")
class RobustTensorRingNet(Network, RobustTensorRing):
    """:class:`RobustTensorRing` as a network, as :class:`RobustPCANet` is. It has one start."""

    def __init__(
        self, ranks: int | Sequence[int], stages: int = 10, *, tied: bool = False, **options: Any
    ) -> None:
        super().__init__(ranks, iterations=stages, tolerance=None, **options)
        self.prox = None
        self.unroll(tied, ranks=ranks, **options)
