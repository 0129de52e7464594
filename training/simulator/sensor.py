"""What a camera and its codec do to a scene. Videos are ``(C, T, H, W)``, about [0, 1]."""

import io

import av
import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from ...functional.filters import blur, pad_to_multiple
from ..labels import Label
from .draws import chance, log_uniform, pick, uniform, wander, whole


def change_gain(video: Tensor) -> Tensor:
    """Drifting exposure, at times with a sudden step."""
    length = video.shape[1]
    gain = wander(length, log_uniform(2, 40)) * log_uniform(0.003, 0.06)
    gain = gain + (torch.arange(length) > whole(0, length)) * uniform(-0.3, 0.3) * chance(0.3)
    return video * gain.exp()[:, None, None]


def smear(video: Tensor, path: Tensor) -> Tensor:
    """Blur each frame, at times, for poor focus and by the camera's speed along its path."""
    speeds = torch.gradient(path, dim=0)[0].norm(dim=1)
    amount = speeds * uniform(0, 0.25) * chance(0.5) + uniform(0.3, 1) * chance(0.2)
    if not amount.any():
        return video
    return video.lerp(blur(blur(video)), amount.clamp(max=1)[:, None, None])


def defocus(video: Tensor) -> Tensor:
    """As a thermal camera sees: soft, and at times with a halo of the opposite sign."""
    video = blur(blur(video), pick((1, 1, 2)))
    return video.lerp(blur(blur(video, 3), 6), -uniform(0, 0.8)) if chance(0.3) else video


def add_overlay(video: Tensor, labels: Tensor) -> Tensor:
    """A caption and a crosshair that are fixed to the sensor. They hide what is under them."""
    height, width = video.shape[-2:]
    draw = ImageDraw.Draw(sheet := Image.new("L", (width, height)))
    for _ in range(whole(1, 3)):
        place = uniform(0, 0.6) * width, pick((uniform(0, 0.1), uniform(0.8, 0.9))) * height
        draw.text(place, f"{whole(0, 99):02d}:{whole(0, 9999)} N {whole(0, 999)}", 255)
    if chance(0.5):
        x, y, arm = width // 2, height // 2, whole(3, 20)
        draw.line([(x - arm, y), (x + arm, y), (x, y), (x, y - arm), (x, y + arm)], 255)
    ink = torch.from_numpy(np.array(sheet)) / 255
    labels.masked_fill_((ink > 0.5) & (labels != Label.BACKGROUND), Label.IGNORED)
    return video.lerp(video.new_tensor(pick((0.0, 1.0, 1.0))), ink)


def add_noise(video: Tensor, level: float) -> Tensor:
    """Gaussian noise of this standard deviation, the same in each channel."""
    return video.add(torch.randn(video.shape[1:]), alpha=level)


def add_fixed_pattern(video: Tensor, level: float) -> Tensor:
    """Offsets of each pixel and each column, which may drift."""
    length, height, width = video.shape[1:]
    pattern = torch.randn(height, width) * uniform(0, 1) + torch.randn(width) * uniform(0, 1)
    return video + level * pattern * (1 + wander(length, 60)[:, None, None] * uniform(0, 0.2))


def add_defects(video: Tensor, level: float) -> Tensor:
    """An infrared array's faults: bad pixels that may blink, noisy rows, and blotchy noise."""
    length, height, width = video.shape[1:]
    count = int(log_uniform(1, 60))
    offsets = torch.randn(count) * level * log_uniform(3, 30)
    blinks = wander(length, log_uniform(1, 20), count) > torch.randn(count) - 1
    flat = video.flatten(2).index_add(
        2, torch.randint(height * width, (count,)), (offsets * blinks)[None]
    )
    rows = torch.randn(length, height, 1) * uniform(0, 0.7) * chance(0.4)
    blotches = blur(torch.randn(length, height, width)) * uniform(1, 3) if chance(0.4) else 0
    return flat.view_as(video) + level * (rows + blotches)


def sharpen(video: Tensor) -> Tensor:
    return video.lerp(blur(video), -uniform(0.5, 2))


def add_impulses(video: Tensor) -> Tensor:
    """Single pixels that flash to black or white."""
    flat = video.flatten(1).clone()
    count = int(flat.shape[1] * log_uniform(1e-5, 1e-2))
    flat[:, torch.randint(flat.shape[1], (count,))] = torch.rand(count).round()
    return flat.view_as(video)


def compress(video: Tensor) -> Tensor:
    """Through 8 bits and JPEG."""
    frames, quality = _frames(video), whole(35, 95)

    def through_jpeg(frame: np.ndarray) -> np.ndarray:
        Image.fromarray(frame).save(file := io.BytesIO(), "JPEG", quality=quality)
        return np.atleast_3d(np.asarray(Image.open(file)))

    return _video([through_jpeg(frame) for frame in frames])


def encode(video: Tensor) -> Tensor:
    """Through 8 bits and H.264, which freezes noise and renews it block by block."""
    frames, layout = _frames(pad_to_multiple(video, 2)), "gray" if len(video) == 1 else "rgb24"
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.height, encoder.width, encoder.pix_fmt = *frames.shape[1:3], "yuv420p"
    preset = pick(("veryfast", "medium"))
    encoder.options = {"crf": str(whole(16, 27)), "g": str(whole(10, 60)), "preset": preset}
    encoder.options["x264-params"] = "cpu-independent=1"  # or AVX-512 code varies from run to run
    encoder.thread_count = decoder.thread_count = 1
    given = [av.VideoFrame.from_ndarray(frame, format=layout) for frame in frames]
    packets = [packet for frame in (*given, None) for packet in encoder.encode(frame)]
    decoded = (frame for packet in (*packets, None) for frame in decoder.decode(packet))
    planes = [np.atleast_3d(frame.to_ndarray(format=layout)) for frame in decoded]
    return _video(planes)[..., : video.shape[2], : video.shape[3]]


def ignore_erased(labels: Tensor, spots: Tensor, change: Tensor) -> None:
    """Take the label off targets, in place, where a codec's change undoes most of their light."""
    erased = blur(spots * (change + 0.6 * spots))[0] < 0
    labels.masked_fill_(erased & (labels == Label.OBJECT), Label.IGNORED)


def _frames(video: Tensor) -> np.ndarray:
    levels = (255 * video.movedim(0, -1)).round().clamp(0, 255)
    return levels.byte().squeeze(-1).contiguous().numpy()


def _video(frames: list[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.stack(frames)).movedim(-1, 0) / 255
