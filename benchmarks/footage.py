"""The clips to time on: real video where a folder is given, and otherwise generated scenes."""

from pathlib import Path
from typing import Literal, NamedTuple

import av
import torch
from torch import Tensor

import torch_lrmod as lrmod
from torch_lrmod.synthetic import moving_objects, small_targets

Kind = Literal["still", "panning", "objects", "water", "shaking"]

_REAL = {  # and the frame to start at
    "still": ("drone/IR_BIRD_003.mp4", 0),
    "panning": ("daub/data6", 50),
    "objects": ("sbi/CAVIAR2", 0),
    "water": ("cdnet/dynamicBackground/canoe", 0),
    "shaking": ("cdnet/baseline/highway", 100),
}
_PANS = {"panning": (1.0, 0.3), "shaking": (0.1, 0.0)}


class Footage(NamedTuple):
    kind: Kind
    length: int = 100
    size: tuple[int, int] = (256, 256)
    clips: int = 1

    @property
    def grey(self) -> bool:
        return self.kind in ("still", "panning")

    def __str__(self) -> str:
        shape = "x".join(map(str, (self.length, *self.size)))
        return f"{shape} {'grey' if self.grey else 'RGB'}"

    def load(self, data: Path | None) -> Tensor:
        """Float32 in 0 to 255. A video that is too small is tiled, and played to and fro."""
        if data is None:
            scene = small_targets if self.grey else moving_objects
            video = scene(100, (256, 320), pan=_PANS.get(self.kind, (0, 0))).video
            video = 255 * (video / video.max()).clamp(min=0)
        else:
            name, start = _REAL[self.kind]
            video = lrmod.read_video(data / name, grey=self.grey)[:, :, start:]
        period = 2 * video.shape[2] - 2
        time = torch.arange(self.length) % period
        rows, columns = (
            torch.arange(n) % own for n, own in zip(self.size, video.shape[3:], strict=True)
        )
        video = video[:, :, time.minimum(period - time)][..., rows, :][..., columns]
        return video.float().expand(self.clips, -1, -1, -1, -1).contiguous()


def as_pictures(video: Tensor) -> Tensor:
    """A clip as RGB bytes, ``(T, H, W, 3)``, on the CPU."""
    return video[0].byte().expand(3, -1, -1, -1).movedim(0, -1).contiguous().cpu()


def encode(video: Tensor, path: Path) -> None:
    with av.open(str(path), "w") as movie:
        stream = movie.add_stream("libx264", 30, {"preset": "veryfast", "crf": "18"})
        stream.height, stream.width = video.shape[3:]
        for picture in as_pictures(video).numpy():
            movie.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        movie.mux(stream.encode())
