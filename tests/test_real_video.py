"""Floors on real footage for every shipped model, a little below what each reaches."""

import numpy as np
import pytest
import torch
from natsort import natsorted
from PIL import Image
from scenes import f_measure

from torch_lrmod import TensorRingTV, read_video
from torch_lrmod.cli.models import build_solver

MODELS = "learned", "scalars", "classic", "paper"

# A folder, its frames, their labels, and each model's least F. The published ring is too slow
# for all but the smallest.
OBJECTS = {
    "highway": ("cdnet/baseline/highway", "input/in000[67]*", "gt000[67]*", (0.97, 0.96, 0.96)),
    "traffic": ("cdnet/cameraJitter/traffic", "input/in0009*", "gt0009*", (0.85, 0.85, 0.82)),
    "boats": ("ucsd/boats", "in", "*", (0.67, 0.36, 0.34)),
    "peds": ("ucsd/peds", "in", "*", (0.76, 0.75, 0.75, 0.45)),
}
# A video, and each model's least Pd and greatest Fa. The published CUR finds nothing in the first.
TARGETS = {
    "still": ("drone/IR_AIRPLANE_026.mp4", [(0.99, 2e-6)] * 3),
    "panning": ("daub/data6", [(0.96, 2.5e-5), (0.97, 2.5e-5), (0.98, 2.5e-5), (0.94, 8e-3)]),
}


def cases(scenes):
    for name, (*scene, floors) in scenes.items():
        for model, floor in zip(MODELS, floors, strict=False):
            yield pytest.param(model, *scene, floor, id=f"{name}-{model}")


@pytest.mark.parametrize(("model", "folder", "frames", "truths", "least_f"), list(cases(OBJECTS)))
def test_moving_objects(data, model, folder, frames, truths, least_f):
    mask = build_solver("objects", model, {})(read_video(data / folder / frames)).mask[0, 0]
    files = natsorted((data / folder / "groundtruth").glob(truths))
    labels = torch.tensor(np.stack([Image.open(file).convert("L") for file in files]))
    counted = (labels == 255) | (labels <= 50)
    assert f_measure(mask & counted, labels == 255) > least_f


@pytest.mark.parametrize(("model", "video", "floor"), list(cases(TARGETS)))
def test_small_targets(data, model, video, floor):
    mask = build_solver("targets", model, {})(read_video(data / video, grey=True)).mask[0, 0]
    boxes = np.loadtxt(
        data / "boxes" / f"{(data / video).stem}.csv", int, delimiter=",", skiprows=1
    )
    found = [mask[t, y0 : y1 + 1, x0 : x1 + 1].any() for t, x0, y0, x1, y1 in boxes]
    for t, x0, y0, x1, y1 in boxes:
        mask[t, max(0, y0 - 4) : y1 + 5, max(0, x0 - 4) : x1 + 5] = False
    assert np.mean(found) > floor[0]
    assert mask.float().mean() < floor[1]


def test_a_shaking_camera_is_followed_at_twice_the_size(data):
    video = read_video(data / "cdnet/cameraJitter/traffic/input/in0007*")
    doubled = torch.nn.functional.interpolate(video[0].float(), scale_factor=2, mode="bicubic")
    small, large = (TensorRingTV()(x).motion[0, :, :, 2] for x in (video, doubled[None]))
    assert small.norm(dim=1).mean() > 2
    assert (large / 2 - small).norm(dim=1).median() < 1
