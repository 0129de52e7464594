"""``lrmod demo``."""

import time
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import torch
from PIL import Image, ImageDraw

from ..draw import annotate, to_rgb
from ..files import whole_file
from ..io.read import read_video
from ..io.write import write_movie
from ..training.labels import Example, Label
from ..training.simulator.scenes import PLAIN
from .arguments import build_parser
from .process import process

_LENGTH, _SIZE, _SHOWN = 60, (240, 320), 30
_CAPTION = 22  # pixels
_CLEAN = replace(PLAIN, count=(3, 3), noise=(0.01, 0.01), speed=(1.5, 3))
_TARGETS = replace(_CLEAN, snr=(15, 30), width=(0.8, 2), pan=1)
_OBJECTS = replace(
    _CLEAN, task="objects", radius=(0.12, 0.18), speed=(3, 4), water=1, pan=0, jitter=0, smoke=0
)


def demo(options: Namespace) -> None:
    folder = _new_folder(options.out)
    cases = (
        ("detect", _TARGETS(_LENGTH, _SIZE, 7), "RobustCURNet", "small targets, panning camera"),
        ("segment", _OBJECTS(_LENGTH, _SIZE, 13), "TensorRingTVNet", "moving objects, water"),
    )
    height, width = _SIZE
    sheet = Image.new("RGB", (3 * width, len(cases) * (height + _CAPTION)), "white")
    for row, (command, scene, name, title) in enumerate(cases):
        movie, out = folder / f"{command}.mp4", folder / command
        rate = _run(command, scene, movie, out)
        masks, truth = read_video(out / "masks") > 0, scene.labels == Label.OBJECT
        f_measure = 2 * (masks & truth).sum() / (masks.sum() + truth.sum())
        print(f"{name} ({title}): F {f_measure:.2f} against the true masks, {rate:.0f} frames/s")

        clips = read_video(movie), read_video(out / "background")
        frames, background = (to_rgb(clip, like=clip) for clip in clips)
        panels = {
            f"input: {title}": frames,
            f"{name}: background": background,
            "detections": annotate(frames, masks[0, 0], boxes=command == "detect"),
        }
        for column, (caption, pictures) in enumerate(panels.items()):
            left, top = column * width, row * (height + _CAPTION)
            ImageDraw.Draw(sheet).text((left + 4, top + 3), caption, "black", font_size=14)
            sheet.paste(Image.fromarray(pictures[_SHOWN].numpy()), (left, top + _CAPTION))

    with whole_file(path := folder.with_suffix(".png")) as partial:
        sheet.save(partial, "PNG")
    print(f"picture written to {path}")


def _run(command: str, scene: Example, movie: Path, out: Path) -> float:
    """Save a scene as a video, and run a command on that. Gives its frames per second."""
    with write_movie(movie, rate=30, crf=10) as encode:
        encode(to_rgb((255 * scene.video).round().clamp(0, 255).to(torch.uint8), like=scene.video))
    print(f"$ lrmod {command} {movie} -o {out} --save-background")
    words = [command, str(movie.absolute()), f"--out={out}", "--save-background"]
    began = time.perf_counter()
    process(build_parser().parse_args(words))
    return _LENGTH / (time.perf_counter() - began)


def _new_folder(out: Path) -> Path:
    """One that no earlier demo has used, nor one that is running."""
    out.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        folder = out / (f"demo-{number}" if number > 1 else "demo")
        if not folder.with_suffix(".png").exists():
            with suppress(FileExistsError):
                folder.mkdir()
                break
    return folder
