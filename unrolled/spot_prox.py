"""Robust CUR's learned sparse steps."""

from .prox import Prox
from .spot_cues import SPOT_CUES


class SpotProx(Prox):
    """The U-Net that scores the frames.

    It decides what the classic score leaves in doubt. Without a limit it takes twigs that the
    classic tests refuse for targets, and drops sure targets of a shape that it has not seen.

    Attributes:
        samples: a far smaller one for the stages, which run at full resolution. It sees one
            sample's residual, and need only find what is strong enough to bend the basis.
    """

    def __init__(self) -> None:
        super().__init__(SPOT_CUES, (16, 16, 48), factor=2, firm=1.0, limit=7.0)
        self.samples = Prox(1, (8,), factor=2, stride=2)
