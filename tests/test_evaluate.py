"""``lrmod evaluate``."""

import json
import subprocess
import sys
from itertools import product
from statistics import fmean

import pytest
import torch
from footage import as_bytes, contents, lrmod, save_cdnet, save_frames
from PIL import Image
from scenes import f_measure
from torch_lrmod.training.data import NUDTMIRSDT, write_nudt_stand_in
from torch_lrmod.training.metrics import TargetDetection

from torch_lrmod import RobustCUR, TensorRingTV, read_video
from torch_lrmod.synthetic import small_targets

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

VIDEOS = "baseline/highway", "baseline/office", "shadow/hall"


@pytest.fixture
def cdnet(tmp_path):
    for seed, name in enumerate(VIDEOS):
        save_cdnet(tmp_path / "cdnet" / name, length=12 + seed, span="3 99", seed=seed)
    return tmp_path / "cdnet"


@pytest.fixture
def nudt(tmp_path):
    write_nudt_stand_in(tmp_path / "nudt", (1,), (47, 85, 86), length=30, side=40)
    return tmp_path / "nudt"


def figures(folder):
    return json.loads((folder / "figures.json").read_text())


def test_another_methods_masks_are_scored_beside_a_model(cdnet, tmp_path, capsys):
    name, out, rival = VIDEOS[0], tmp_path / "out", tmp_path / "rival"
    truth = read_video(cdnet / name / "groundtruth") > 0
    mask = truth.roll(2, 4)
    save_frames(rival / name, mask[0, 0].numpy(), "bin{:06d}.png")
    options = f"cdnet={cdnet}", "--model", rival, "classic", "-o", out
    assert lrmod("evaluate", *options, "--videos", "highway", "office") == 1
    assert "no office/" in capsys.readouterr().err
    assert lrmod("evaluate", *options, "--videos", "highway", "--overwrite") == 0
    theirs = figures(out)[0]["summary"]
    assert theirs["all"]["f"] == pytest.approx(f_measure(mask[:, :, 2:], truth[:, :, 2:]))


def test_saved_scores_get_the_figures_of_the_model_that_saved_them(nudt, tmp_path):
    saved, out = tmp_path / "saved", tmp_path / "out"
    options = "-o", saved / "Sequence85", "--model", "classic", "--save-scores"
    assert lrmod("detect", nudt / "Sequence85/images", *options) == 0
    options = "--model", saved, "classic", "--videos", "Sequence85", "-o", out
    assert lrmod("evaluate", f"nudt-mirsdt={nudt}", *options) == 0
    theirs, ours = (run["summary"]["all"] for run in figures(out))
    assert ours["pd@1e-5"] > 0
    assert all(theirs[key] == ours[key] for key in ("pd", "fa", "pd@1e-5", "iou"))


def test_cdnets_protocol_and_submission(cdnet, tmp_path):
    out = tmp_path / "out"
    assert lrmod("evaluate", f"cdnet={cdnet}", "--split=all", "--model=classic", "-o", out) == 0
    expected = []
    for name in VIDEOS:
        mask = TensorRingTV()(read_video(cdnet / name)).mask
        assert torch.equal(read_video(out / "results" / name / "bin*.png") > 0, mask)
        truth = read_video(cdnet / name / "groundtruth") > 0
        expected.append(f_measure(mask[:, :, 2:], truth[:, :, 2:]))
    assert (out / "results/shadow/hall/bin000001.png").exists()
    summary = figures(out)[0]["summary"]
    assert summary["all"]["f"] == pytest.approx(fmean(expected))
    assert summary["overall"]["f"] == pytest.approx(fmean([fmean(expected[:2]), expected[2]]))
    assert lrmod("evaluate", f"cdnet={cdnet}", "-o", out) == 1  # not without --overwrite


def test_nudts_counts_are_pooled_over_each_subset(nudt, tmp_path):
    out = tmp_path / "out"
    assert lrmod("evaluate", f"nudt-mirsdt={nudt}", "--model", "classic", "-o", out) == 0
    metric = TargetDetection()
    for recording in NUDTMIRSDT(nudt).recordings("val")[1:]:
        metric.update(RobustCUR()(read_video(recording.source)).score[0, 0], recording.boxes)
    subset = figures(out)[0]["summary"]["SNR > 3"]
    assert all(subset[name] == pytest.approx(x.item()) for name, x in metric.compute().items())
    assert (out / "roc/nudt-mirsdt.png").exists()


def test_one_table_compares_models_and_stages_and_marks_what_was_trained_on(cdnet, capsys):
    models = "--model", "classic", "learned", "--stages", "1", "3"
    assert lrmod("evaluate", f"cdnet={cdnet}", "--split", "all", *models) == 0
    printed = capsys.readouterr().out
    assert printed.count("cdnet/highway*") == 2
    assert "office*" not in printed
    rows = printed[printed.index("| model") :].splitlines()[2:6]
    names = [f"{model}, {n}" for model in ("classic", "learned") for n in ("1 stage", "3 stages")]
    assert [row.split("|")[1].strip() for row in rows] == names
    assert ["*" in row for row in rows] == [False, False, True, True]


def test_two_processes_give_one_processs_figures(cdnet, nudt, tmp_path):
    words = ["evaluate", f"cdnet={cdnet}", f"nudt-mirsdt={nudt}", "--device=cpu", "-o"]
    assert lrmod(*words, tmp_path / "one") == 0
    command = [sys.executable, "-m", "torch_lrmod", *words, tmp_path / "two", "--processes=2"]
    subprocess.run(command, check=True, timeout=200)
    # One set has fewer videos than there are processes, and the other an odd number.
    for one, two in zip(figures(tmp_path / "one"), figures(tmp_path / "two"), strict=True):
        assert list(two["videos"]) == list(one["videos"])
        assert two["summary"]["all"] == pytest.approx(one["summary"]["all"], rel=1e-3)


@pytest.mark.parametrize(
    ("argument", "message"),
    [("kitti=.", "expected dim, or SET=FOLDER"), ("cdnet=absent", "absent: no such folder")],
)
def test_a_fault_is_one_line(argument, message, capsys):
    assert lrmod("evaluate", argument) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_sets_and_models_of_one_name_all_stay_in_the_report(tmp_path, capsys):
    for place, length in (("a", 10), ("b", 20)):
        scene = small_targets(length, (32, 40), widths=(1,))
        folder = save_frames(tmp_path / place / "own/v/frames", as_bytes(scene.video)).parent
        (folder / "points.csv").write_text("frame,x,y\n0,{},{}\n".format(*scene.centres[0, 0]))
    sets, out = (f"targets={tmp_path / place / 'own'}" for place in "ab"), tmp_path / "out"
    assert lrmod("evaluate", *sets, "--model", "classic", "classic", "-o", out) == 0
    entries = {(entry["set"], entry["model"]): entry for entry in figures(out)}
    assert set(entries) == set(product(("own", "own-2"), ("classic", "classic-2")))
    assert entries["own", "classic"]["summary"] != entries["own-2", "classic"]["summary"]
    assert {path.name for path in (out / "roc").iterdir()} == {"own.png", "own-2.png"}
    header, _, *rows = capsys.readouterr().out.split("\n\n")[-1].splitlines()
    assert (header.count(" pd@1e-5"), len(rows)) == (2, 2)


def test_an_evaluation_of_nothing_is_an_error_and_spares_the_last_report(cdnet, tmp_path, capsys):
    words = "evaluate", f"cdnet={cdnet}", "-o", tmp_path / "out", "--overwrite"
    assert lrmod(*words) == 0
    before = contents(tmp_path / "out")
    assert lrmod(*words, "--model", "classic", "learned", "--stages", "9") == 1
    assert "learned has only 3" in capsys.readouterr().err
    Image.new("L", (48, 40)).save(cdnet / "baseline/office/ROI.bmp")
    assert lrmod(*words) == 1
    assert "office: none of its pixels has a label" in capsys.readouterr().err
    assert before.items() <= contents(tmp_path / "out").items()
