"""Footage on disk, and the command line, for the tests that need them."""

import av
import numpy as np
from PIL import Image

from torch_lrmod.cli import main
from torch_lrmod.synthetic import moving_objects


def save_frames(folder, frames, name="{}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, 1):
        Image.fromarray(frame).save(folder / name.format(number))
    return folder


def save_movie(
    path,
    frames,
    codec="ffv1",
    pixels=None,
    source=None,
    display=(),
    stamps=None,
    coding=(),
    **options,
):
    source = source or ("rgb24" if frames.ndim == 4 else ("gray", "gray16le")[frames.itemsize > 1])
    with av.open(str(path), "w", options=options) as movie:
        stream = movie.add_stream(codec, 25, dict(coding))
        stream.cctx.height, stream.cctx.width = frames.shape[1:3]
        stream.cctx.pix_fmt = pixels or source.replace("rgb24", "bgr0")
        if display:
            stream.set_display_rotation(*display)
        for number, frame in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(frame, source)
            picture.pts = number if stamps is None else int(stamps[number])
            movie.mux(stream.encode(picture))
        movie.mux(stream.encode())
    return path


def packets_of(path):
    """Where each frame's packet begins and how long it is, in the order of the file."""
    with av.open(str(path)) as movie:
        return [(packet.pos, packet.size) for packet in movie.demux(video=0) if packet.size]


def overwrite(path, at, content):
    data = path.read_bytes()
    path.write_bytes(data[:at] + content + data[at + len(content) :])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def as_bytes(video):
    return (255 * video.clamp(0, 1)).round().byte()[0].movedim(0, -1).squeeze(-1).numpy()


def save_cdnet(folder, length, span=None, seed=0):
    scene = moving_objects(length, (40, 48), speed=3, noise=0.03, seed=seed)
    save_frames(folder / "input", as_bytes(scene.video), "in{:06d}.jpg")
    save_frames(folder / "groundtruth", scene.mask[0, 0].numpy() * np.uint8(255), "gt{:06d}.png")
    (folder / "temporalROI.txt").write_text(span or f"1 {length}")
    return folder


def lrmod(*words):
    return main([str(word) for word in words])
