"""A stand-in for OpenCV's background subtractors."""

import numpy as np
import torch
from torch import Tensor

from ..inputs import as_tensor
from ..solver import Solver
from ..stream import Stream
from .ring import TensorRingTVNet


class BackgroundSubtractor:
    """Use it in place of ``cv2.createBackgroundSubtractorMOG2()``. It needs no OpenCV.

    Args:
        solver: any solver, on any device. By default, the pretrained ring.

    >>> subtractor = BackgroundSubtractor()
    >>> subtractor.apply(np.zeros((48, 64, 3), np.uint8)).shape
    (48, 64)
    """

    def __init__(self, solver: Solver | None = None) -> None:
        self.stream = Stream(TensorRingTVNet.pretrained() if solver is None else solver, delay=0)
        self._kind: tuple[tuple[int, ...], np.dtype] | None = None
        self._background: Tensor | None = None

    def apply(
        self, image: np.ndarray, fgmask: np.ndarray | None = None, learningRate: float = -1
    ) -> np.ndarray:
        """This frame's mask, of 0 and 255. A frame of another size or type starts a new video.

        Args:
            image: grey, BGR or BGRA, of any type.
            fgmask: an array to fill, if it is of the mask's size and type.
            learningRate: it has no effect. The solver's ``hold`` and ``window`` do that job.
        """
        if not isinstance(image, np.ndarray):
            raise TypeError(f"image: expected a NumPy array, got {type(image).__name__}")
        if image.ndim not in (2, 3) or image.shape[2:] not in ((), (1,), (3,), (4,)):
            raise ValueError(f"image: expected (H, W), (H, W, 3) or (H, W, 4), got {image.shape}")
        if self._kind != (image.shape, image.dtype):
            self.stream.reset()
        planes = np.atleast_3d(image)[..., :3][..., ::-1].transpose(2, 0, 1)
        device = next(self.stream.solver.parameters()).device
        result = self.stream.push(as_tensor("image", planes).to(device)[None, :, None])
        self._kind, self._background = (image.shape, image.dtype), result.background[0, :, 0]
        mask = result.mask[0, 0, 0].to(torch.uint8).mul_(255).cpu().numpy()
        if fgmask is None or (fgmask.shape, fgmask.dtype) != (mask.shape, mask.dtype):
            return mask
        fgmask[:] = mask
        return fgmask

    def getBackgroundImage(self) -> np.ndarray | None:
        """The last frame's background, grey or BGR and of its type. ``None`` before any frame."""
        if self._background is None or self._kind is None:
            return None
        image, dtype = self._background.flip(0).movedim(0, -1).cpu().numpy(), self._kind[1]
        if dtype.kind in "iu":
            image = image.round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        return np.ascontiguousarray(image[..., 0] if image.shape[2] == 1 else image, dtype)
