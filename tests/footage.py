"""Footage on disk, for the tests of the readers and of the command line."""

import av
from PIL import Image


def save_frames(folder, frames, name="{}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, 1):
        Image.fromarray(frame).save(folder / name.format(number))
    return folder


def save_movie(path, frames, codec="ffv1", pixels=None, **options):
    source = "rgb24" if frames.ndim == 4 else "gray" if frames.itemsize == 1 else "gray16le"
    with av.open(str(path), "w", options=options) as movie:
        stream = movie.add_stream(codec, 25)
        stream.height, stream.width = frames.shape[1:3]
        stream.pix_fmt = pixels or source.replace("rgb24", "bgr0")
        for frame in frames:
            movie.mux(stream.encode(av.VideoFrame.from_ndarray(frame, source)))
        movie.mux(stream.encode())
    return path
