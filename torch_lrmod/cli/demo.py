"""``lrmod demo``."""

import time
from argparse import Namespace
from itertools import count

from PIL import Image, ImageDraw

from ..cur.solver import RobustCUR
from ..draw import annotate, to_rgb
from ..functional.filters import dilate
from ..ring.solver import TensorRingTV
from ..synthetic import moving_objects, small_targets

_LENGTH, _SIZE, _SHOWN = 60, (240, 320), 22
_CAPTION = 22  # pixels


def demo(options: Namespace) -> None:
    options.out.mkdir(parents=True, exist_ok=True)
    cases = (
        (
            RobustCUR(),
            small_targets(_LENGTH, _SIZE, pan=(1.3, 0.4)),
            "small targets, panning camera",
        ),
        (TensorRingTV(), moving_objects(_LENGTH, _SIZE, speed=6), "moving objects, drifting light"),
    )
    height, width = _SIZE
    sheet = Image.new("RGB", (3 * width, len(cases) * (height + _CAPTION)), "white")
    for row, (solver, scene, title) in enumerate(cases):
        began = time.perf_counter()
        result = solver(scene.video)
        rate = _LENGTH / (time.perf_counter() - began)
        hits = (result.mask & scene.mask).sum()
        stray = (result.mask & (dilate(scene.mask.float(), 4) == 0)).sum()
        f_measure = 2 * hits / (result.mask.sum() + scene.mask.sum())
        name = type(solver).__name__
        print(f"{name} ({title}): F {f_measure:.2f}, {stray} stray pixels, {rate:.0f} frames/s")

        frames, background = (to_rgb(x, scene.background) for x in (scene.video, result.background))
        marked = annotate(frames, result, boxes=isinstance(solver, RobustCUR))
        panels = {
            f"input: {title}": frames,
            f"{name}: background": background,
            "detections": marked,
        }
        for column, (caption, pictures) in enumerate(panels.items()):
            left, top = column * width, row * (height + _CAPTION)
            ImageDraw.Draw(sheet).text((left + 4, top + 3), caption, "black", font_size=14)
            sheet.paste(Image.fromarray(pictures[_SHOWN].numpy()), (left, top + _CAPTION))

    paths = (options.out / (f"demo-{k}.png" if k > 1 else "demo.png") for k in count(1))
    path = next(path for path in paths if not path.exists())
    sheet.save(path)
    print(f"picture written to {path}")
