import csv
import io
import json
import os
import re
import subprocess
import sys
from itertools import groupby

import numpy as np
import pytest
import torch
from footage import as_bytes, lrmod, save_frames, save_movie
from PIL import Image
from scenes import f_measure
from torch_lrmod.unrolled import RobustCURNet

from torch_lrmod import RobustCUR, Solver, read_video
from torch_lrmod.cli import compiling
from torch_lrmod.synthetic import moving_objects, small_targets


@pytest.fixture
def frames(tmp_path):
    return save_frames(tmp_path / "frames", as_bytes(small_targets(12, (32, 40)).video))


@pytest.mark.parametrize("model", ["classic", "learned"])
def test_detect_locates_fast_targets_in_the_right_frames(tmp_path, model):
    scene = small_targets(130, (97, 161), widths=(1.3,), speed=8, snr=10)
    movie, out = save_movie(tmp_path / "in.mkv", as_bytes(scene.video)), tmp_path / "out"
    options = ["--save-scores", "--save-overlay", "--device", "cpu"]
    options += ["--model", "classic"] * (model == "classic")
    assert lrmod("detect", movie, "-o", out, *options) == 0

    with (out / "detections.csv").open() as file:
        rows = list(csv.DictReader(file))
    # The network seeks dim targets too, at the price of a few more faint false alarms.
    assert len(rows) < (140 if model == "learned" else 134)
    rows = [next(own) for _, own in groupby(rows, lambda row: row["frame"])]
    assert [int(row["frame"]) for row in rows] == list(range(130))
    found = torch.tensor([[float(row["x"]), float(row["y"])] for row in rows])
    assert (found - scene.centres[:, 0]).norm(dim=1).mean() < 0.3

    expected = (RobustCUR if model == "classic" else RobustCURNet.pretrained)()(read_video(movie))
    np.testing.assert_allclose(np.load(out / "scores.npy"), expected.score[0, 0], atol=1e-3)
    assert torch.equal(read_video(out / "masks"), 255 * expected.mask.byte())
    assert read_video(out / "overlay.mp4").shape == (1, 3, 130, 98, 162)
    assert json.loads((out / "run.json").read_text())["model"] == model
    assert not (out / "UNFINISHED.txt").exists()


@pytest.mark.parametrize(
    ("model", "least_f"), [("learned", 0.9), ("scalars", 0.9), ("classic", 0.9), ("paper", 0.6)]
)
def test_segment(tmp_path, model, least_f):
    scene, out = moving_objects(30, (48, 64), speed=4), tmp_path / "out"
    folder = save_frames(tmp_path / "frames", as_bytes(scene.video))
    assert lrmod("segment", folder, "-o", out, "--model", model, "--save-background") == 0
    assert f_measure(read_video(out / "masks") > 0, scene.mask) > least_f
    assert (read_video(out / "background") / 255 - scene.background).abs().median() < 0.015


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["detect", "absent.mp4"], "absent.mp4: no such file"),
        (["segment", "broken.mp4"], "broken.mp4: cannot be decoded"),
        (["detect", "frames/1.png"], "at least 3 frames"),
        (["detect", "frames", "--rank", "50"], "rank: expected at most 12"),
        (["segment", "frames", "--ranks", "1,2"], "ranks: expected one number or 4"),
        (["segment", "frames", "--model", "paper", "--align", "on"], "--align does not apply"),
        (["detect", "frames", "--threshold", "9"], "weights fix it; add --model classic"),
        (["detect", "frames", "--model", "ring-prox"], "TensorRingTVNet, which does not find"),
        (["detect", "frames", "--model", "absent.ckpt"], "absent.ckpt: no such file"),
        (["detect", "frames", "--device", "abacus"], "--device abacus"),
    ],
)
def test_a_fault_is_one_line_and_writes_nothing(frames, monkeypatch, capsys, words, message):
    monkeypatch.chdir(frames.parent)
    (frames.parent / "broken.mp4").write_bytes(b"nonsense")
    assert lrmod(*words, "-o", "out") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (frames.parent / "out").exists()


def test_help_prints_on_a_console_that_is_not_utf_8(monkeypatch):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "ascii"))
    with pytest.raises(SystemExit, match="0"):
        lrmod("train", "--help")
    console.flush()
    assert b"--model.learning_rate" in console.buffer.getvalue()


def test_demo_runs_as_a_program(tmp_path):
    command = [sys.executable, "-m", "torch_lrmod", "demo", "-o", tmp_path]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "RobustCUR" in printed
    assert "TensorRingTV" in printed
    marked = (np.asarray(Image.open(tmp_path / "demo.png")) == (255, 48, 48)).all(-1)
    assert all(row.any() for row in np.split(marked, 2))
    assert all(float(f) > 0.6 for f in re.findall(r": F ([\d.]+)", printed))
    for name in ("detect", "segment"):
        record = json.loads((tmp_path / "demo" / name / "run.json").read_text())
        assert read_video(record["input"]).shape[2:] == (60, 240, 320)


def test_help_does_not_wait_for_torch():
    program = """
import sys
sys.modules["torch"] = None
from torch_lrmod.cli import main
main(["detect", "--help"])
"""
    assert (
        b"--save-scores"
        in subprocess.run([sys.executable, "-c", program], capture_output=True).stdout
    )


@pytest.mark.parametrize(
    ("choice", "pixels", "compiles"),
    [("auto", 12 * 32 * 40, 1), ("auto", 12 * 32 * 40 + 1, 0), ("on", 1e9, 1), ("off", 1, 0)],
)
def test_a_run_compiles_once_the_video_repays_it(
    choice, pixels, compiles, frames, tmp_path, monkeypatch
):
    calls = []
    monkeypatch.setitem(compiling._PIXELS_THAT_REPAY, "cpu", pixels)
    monkeypatch.setattr(torch, "compile", lambda function: function)
    monkeypatch.setattr(Solver, "compile", lambda solver: calls.append(solver))
    options = "--compile", choice, "--device", "cpu"
    assert lrmod("detect", frames, "-o", tmp_path / "out", *options) == 0
    assert len(calls) == compiles


@pytest.mark.parametrize(("choice", "status"), [("auto", 0), ("on", 1)])
def test_without_a_compiler_only_a_run_that_insists_on_one_fails(choice, status, frames, tmp_path):
    code = "from torch_lrmod.cli import compiling, main; compiling._PIXELS_THAT_REPAY['cpu'] = 1"
    command = [sys.executable, "-c", f"{code}; raise SystemExit(main())", "detect", frames]
    command += ["-o", tmp_path / "out", "--compile", choice, "--device", "cpu"]
    missing = {"CXX": str(tmp_path / "none"), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    run = subprocess.run(command, env=os.environ | missing, capture_output=True, text=True)
    assert run.returncode == status
    assert len(list(tmp_path.glob("out/masks/*"))) == (0 if status else 12)
    assert ("C++ compiler" in run.stderr) == bool(status)
