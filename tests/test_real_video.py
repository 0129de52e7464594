"""Floors on real footage, a little below what the defaults reach."""

import numpy as np
import torch
from PIL import Image
from scenes import f_measure

from torch_lrmod import RobustCUR, TensorRingTV, read_video


def test_cars_on_the_highway(data):
    folder = data / "cdnet/baseline/highway"
    mask = TensorRingTV()(read_video(folder / "input/in000[67]??.jpg")).mask[0, 0]
    files = sorted((folder / "groundtruth").glob("gt000[67]??.png"))
    labels = torch.tensor(np.stack([Image.open(file).convert("L") for file in files]))
    counted = (labels == 255) | (labels <= 50)
    assert f_measure(mask & counted, labels == 255) > 0.93


def test_an_aircraft_in_infrared(data):
    mask = RobustCUR()(read_video(data / "drone/IR_AIRPLANE_026.mp4", grey=True)).mask[0, 0]
    boxes = np.loadtxt(data / "boxes/IR_AIRPLANE_026.csv", int, delimiter=",", skiprows=1)
    found = [mask[t, y0 : y1 + 1, x0 : x1 + 1].any() for t, x0, y0, x1, y1 in boxes]
    for t, x0, y0, x1, y1 in boxes:
        mask[t, y0 - 4 : y1 + 5, x0 - 4 : x1 + 5] = False
    assert np.mean(found) > 0.98
    assert mask.float().mean() < 3e-5
