"""Training clips: cutting them from recordings, augmenting them, and batching them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms import v2

from ...inputs import FEWEST_FRAMES
from ...motion.warp import warp
from ...values import check_count
from ..labels import Example, Label, Task
from ..simulator.camera import Camera
from ..simulator.draws import chance, log_uniform, pick, to_and_fro, whole
from ..simulator.scenes import Simulator, unit_range
from ..simulator.sensor import add_noise
from .recording import Recording


@dataclass(frozen=True)
class Sampling:
    """How training clips are drawn.

    Args:
        length: the most frames in a clip.
        size: the greatest height and width. Larger frames are cropped.
        clips: how many make an epoch.
        paste: the chance that simulated things are added to real footage. Unlabelled footage
            always gets them.
        workers: processes that read clips beside the one that trains. By default a GPU gets the
            spare cores, and a CPU none.
        scale: the range by which frames of objects are resized.
        in_memory: decode each video once, and keep it.
    """

    length: int = 40
    size: tuple[int, int] = (160, 192)
    batch_size: int = 2
    clips: int = 200
    augment: bool = True
    paste: float = 0.0
    workers: int | None = None
    scale: tuple[float, float] = (0.55, 1.4)
    in_memory: bool = False

    def __post_init__(self) -> None:
        check_count("length", self.length, least=FEWEST_FRAMES)
        check_count("size", min(self.size))
        check_count("clips", self.clips)


def draw_clip(recording: Recording, sampling: Sampling) -> Example:
    """A clip with some labelled frames, in [0, 1], from torch's global random state."""
    step = whole(1, 3) if sampling.augment and chance(0.4) else 1
    step = step if recording.length >= step * sampling.length else 1
    span = min(step * sampling.length, recording.length)
    middle = pick(list(recording.masks) or range(recording.length))
    start = max(0, min(middle - step * whole(0, sampling.length - 1), recording.length - span))
    if sampling.in_memory:
        video, labels = (x[:, :, start : start + span : step] for x in recording.whole[:2])
    else:
        video, labels, _ = recording.read(range(start, start + span, step))
    example = Example(unit_range(video), labels)
    if sampling.augment:
        example = _augmented(example, recording.task, sampling.scale)
    size = [min(*sides) for sides in zip(sampling.size, example.video.shape[-2:], strict=True)]
    example = _transformed(example, v2.RandomCrop(size))
    if not recording.is_labelled or chance(sampling.paste):
        example = Simulator(recording.task, count=(1, 3), snr=(9, 50)).paste(example)
    return example


def lingering(example: Example) -> Example:
    """From about its middle on, a clip rocks to and fro, so that its objects stay.

    They fidget, or sway by less than a frame's motion, or stand quite still.
    """
    length, reach = example.video.shape[2], whole(1, 4)
    time, stop = torch.arange(length), whole(length // 3, length // 2)
    pace = pick((0.0, log_uniform(0.02, 0.5), 1.0))
    rocking = to_and_fro(pace * (time - stop), reach if pace == 1 else 1)
    time = time.minimum(stop + rocking).clamp(max=length - 1)
    before, after, nearest = (x.long() for x in (time.floor(), time.ceil(), time.round()))
    video = example.video[:, :, before].lerp(example.video[:, :, after], time.frac()[:, None, None])
    # Frames that repeat would otherwise show no noise.
    video = add_noise(video[0], log_uniform(0.002, 0.01))[None]
    return Example(video, example.labels[:, :, nearest])


def collate(examples: Sequence[Example]) -> Example:
    """Clips of any sizes as a batch. What is added to the smaller ones is missing and ignored."""
    channels, *shape = (max(x.video.shape[dim] for x in examples) for dim in range(1, 5))

    def padded(x: Tensor, value: float) -> Tensor:
        gaps = [full - own for full, own in zip(shape, x.shape[2:], strict=True)]
        return F.pad(x, (0, gaps[2], 0, gaps[1], 0, gaps[0]), value=value)

    videos = [padded(x.video, torch.nan).expand(-1, channels, -1, -1, -1) for x in examples]
    return Example(
        torch.cat(videos), torch.cat([padded(x.labels, Label.IGNORED) for x in examples])
    )


def _augmented(example: Example, task: Task, scale: tuple[float, float]) -> Example:
    transforms = [v2.RandomHorizontalFlip()]
    if task == "targets":  # resampling would change their size and their noise
        transforms += [v2.RandomVerticalFlip(0.2), v2.RandomInvert(0.3)]
    else:
        side = round(min(example.video.shape[-2:]) * log_uniform(*scale))
        transforms += [v2.Resize(side), v2.RandomInvert(0.1)]
        if example.video.shape[1] == 3:
            transforms += [v2.RandomGrayscale(0.3), v2.RandomChannelPermutation()]
    video, labels, _ = _transformed(example, v2.Compose(transforms))
    if chance(0.5):
        video, labels = video.flip(2), labels.flip(2)
    if task == "objects" and chance(0.25):
        size = video.shape[3], video.shape[4]
        poses = Camera.draw(video.shape[2], size, pan=0, jitter=log_uniform(0.5, 6)).poses[None]
        video = warp(video, poses, size)
        moved = warp(labels + 1.0, poses, size, mask=True)
        labels = torch.where(moved > 0, moved - 1, Label.IGNORED).byte()
    if task == "objects" and chance(0.2):
        video = add_noise(video[0], log_uniform(0.005, 0.08))[None]
    return Example(video, labels)


def _transformed(example: Example, transform: v2.Transform) -> Example:
    video = tv_tensors.Video(example.video.transpose(1, 2))
    video, labels = transform(video, tv_tensors.Mask(example.labels))
    return Example(video.as_subclass(Tensor).transpose(1, 2), labels.as_subclass(Tensor))
