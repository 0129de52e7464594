"""What a run may replace, and what it leaves when it is stopped or fails."""

import errno
import json
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from footage import as_bytes, contents, lrmod, save_cdnet, save_frames
from PIL import Image
from test_training import TINY
from torch_lrmod.unrolled import load

from torch_lrmod import Stream, read_video
from torch_lrmod.synthetic import moving_objects, small_targets

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

COMMAND = [sys.executable, "-m", "torch_lrmod"]
EVERYTHING = "--save-scores", "--save-background", "--save-overlay"


@pytest.fixture
def frames(tmp_path):
    return save_frames(tmp_path / "frames", as_bytes(small_targets(12, (32, 40)).video))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def long_video(tmp_path):
    clip = as_bytes(moving_objects(50, (32, 48), channels=1).video)
    np.save(tmp_path / "long.npy", np.tile(clip, (400, 1, 1)))
    return tmp_path / "long.npy"


def plant(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("the user's")
    return {folder / name: b"the user's" for name in names}


def names_in(folder):
    return {path.relative_to(folder).as_posix() for path in contents(folder)}


def start(words, until, folder):
    """A command, once it has written a file."""
    run = subprocess.Popen([*COMMAND, *map(str, words)], stderr=subprocess.PIPE, text=True)
    while not any(folder.glob(until)):
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.01)
    return run


def test_earlier_results_are_replaced_when_asked_and_nothing_else_is(frames, out):
    assert lrmod("detect", frames, "-o", out, "--save-scores", "--save-background") == 0
    names = "overlay.mp4", "figures.json", "masks/fixed.png", "masks/7.png", "background/000500.png"
    planted = plant(out, *names, "unfinished/notes.txt")
    before = contents(out)
    assert lrmod("detect", frames, "-o", out) == 1
    assert lrmod("detect", frames, "-o", out, "--overwrite", "--save-overlay") == 1
    assert lrmod("detect", frames, "-o", out, "--overwrite", "--save-background") == 1
    assert contents(out) == before

    assert lrmod("detect", frames / "?.png", "-o", out, "--overwrite") == 0
    assert planted.items() <= contents(out).items()
    ours = {"run.json", "detections.csv", "events.csv", *(f"masks/{k:06d}.png" for k in range(9))}
    assert names_in(out) == ours | {*names, "unfinished/notes.txt"}


@pytest.mark.parametrize(
    "source", ["masks", "masks/00000*.png", "scores.npy", "*/000*.png", "link"]
)
def test_a_run_never_replaces_its_input(frames, out, capsys, source):
    assert lrmod("detect", frames, "-o", out, "--save-scores") == 0
    (out / "link").symlink_to(out / "masks")
    before = contents(out)
    assert lrmod("detect", out / source, "-o", out, "--overwrite") == 1
    assert "would replace this input" in capsys.readouterr().err
    assert contents(out) == before


@pytest.mark.parametrize(
    "record",
    [
        None,
        "not JSON",
        "[1]",
        '{"version": "2", "out": "x", "overwrite": true, "files": ["masks/1.png"]}',
        '{"program": "lrmod", "files": ["masks/1.png", "../frames/1.png"]}',
    ],
)
def test_anothers_files_are_never_taken_for_earlier_results(frames, out, capsys, record):
    plant(out, "masks/1.png")
    if record:
        (out / "run.json").write_text(record)
    before = contents(out.parent)
    assert lrmod("detect", frames, "-o", out, "--overwrite") == 1
    assert "did not write this" in capsys.readouterr().err
    assert contents(out.parent) == before


@pytest.mark.parametrize("command", ["detect", "evaluate"])
def test_a_record_without_a_list_of_files_still_tells_which_are_ours(frames, out, command):
    save_cdnet(out.parent / "cdnet/baseline/office", length=5)
    words, record, theirs = {
        "detect": ([frames, "--save-scores"], "run.json", "masks/fixed.png"),
        "evaluate": ([f"cdnet={out.parent}/cdnet"], "evaluation.json", "results/a/b/bin000001.png"),
    }[command]
    assert lrmod(command, *words, "-o", out) == 0
    settings = json.loads((out / record).read_text())
    del settings["program"], settings["files"]
    (out / record).write_text(json.dumps(settings))
    expected = names_in(out) | {theirs}
    plant(out, theirs)
    assert lrmod(command, *words, "-o", out, "--overwrite") == 0
    assert names_in(out) == expected


def test_a_run_that_fails_midway_is_marked_and_spares_earlier_results(tmp_path):
    folder = save_frames(tmp_path / "frames", as_bytes(small_targets(60, (32, 40)).video))
    good, new = tmp_path / "good", tmp_path / "new"
    assert lrmod("detect", folder, "-o", good) == 0
    before = contents(good)
    (folder / "60.png").write_bytes((folder / "60.png").read_bytes()[:200])

    options = "--window", 12, "--overwrite"
    assert lrmod("detect", folder, "-o", good, *options, *EVERYTHING) == 1
    assert before.items() <= contents(good).items()
    assert lrmod("detect", folder, "-o", new, *options, *EVERYTHING) == 1
    assert (new / "UNFINISHED.txt").exists()
    lengths = {read_video(new / name).shape[2] for name in ("masks", "scores.npy", "overlay.mp4")}
    assert len(lengths) == 1

    for out in (good, new):
        assert lrmod("detect", folder / "?.png", "-o", out, *options) == 0
        assert {path.name for path in out.iterdir()} == {
            "masks",
            "detections.csv",
            "events.csv",
            "run.json",
        }


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (KeyboardInterrupt(), "interrupted"),
        (
            OSError(errno.ENOSPC, "No space left on device"),
            "000005.png: cannot be written (No space",
        ),
        (torch.OutOfMemoryError(), "the GPU is out of memory; lower --window"),
        (MemoryError(), "error: out of memory; lower --window"),
    ],
)
def test_a_run_that_is_cut_off_leaves_whole_files(frames, out, monkeypatch, capsys, fault, message):
    save, saved = Image.Image.save, []

    def failing(image, file, *arguments, **options):
        if len(saved) == 5:
            file.write(b"half a file")
            raise fault
        saved.append(save(image, file, *arguments, **options))

    monkeypatch.setattr(Image.Image, "save", failing)
    assert lrmod("detect", frames, "-o", out) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert (out / "UNFINISHED.txt").exists()
    assert read_video(out / "masks").shape[2] == len(names_in(out / "masks")) == 5


def test_a_tensor_that_does_not_fit_in_memory_is_one_line(frames, out, monkeypatch, capsys):
    monkeypatch.setattr(Stream, "feed", lambda *_: torch.empty(1 << 60, dtype=torch.uint8))
    assert lrmod("segment", frames, "-o", out) == 1
    assert capsys.readouterr().err == "lrmod: error: out of memory; lower --window\n"


@posix
@pytest.mark.parametrize(
    ("name", "limit", "options"),
    [
        ("detections.csv", 20_001, []),
        ("scores.npy", 1_000_001, ["--save-scores"]),
        ("overlay.mp4", 100_001, ["--save-overlay"]),
    ],
)
def test_a_write_that_fails_names_its_file_and_tears_none(long_video, out, name, limit, options):
    limited = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    program = f"{limited}; from torch_lrmod.cli import main; raise SystemExit(main())"
    words = ["segment", long_video, "-o", out, "--model=classic", *options]
    run = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True)
    assert run.returncode == 1
    assert run.stderr == f"lrmod: error: {out / name}: cannot be written (File too large)\n"
    rows = (out / "detections.csv").read_bytes()
    assert re.fullmatch(rb"(([^,\n]*,){10}[^,\n]+\r\n){2,}", rows)
    assert not [path for path in contents(out) if path.name[0] == "." or path.suffix == ".mp4"]
    if name == "scores.npy":
        scores = np.load(out / name)
        assert 0 < scores.nbytes == (out / name).stat().st_size - 128


@posix
@pytest.mark.parametrize(("stop", "status"), [("SIGTERM", 143), ("SIGINT", 130)])
def test_a_run_keeps_its_folder_to_itself_and_stops_cleanly(
    long_video, frames, out, capsys, stop, status
):
    with start(["segment", long_video, "-o", out, *EVERYTHING], "masks/000100.png", out) as run:
        refused = lrmod("segment", frames, "-o", out, "--overwrite")
        run.send_signal(getattr(signal, stop))
        assert (run.wait(60), run.stderr.read()) == (status, "lrmod: error: interrupted\n")
    assert refused == 1
    assert "another run is writing there" in capsys.readouterr().err
    names = "masks", "background", "scores.npy", "overlay.mp4"
    assert len({read_video(out / name).shape[2] for name in names}) == 1
    assert lrmod("segment", frames, "-o", out, "--overwrite") == 0


@posix
def test_a_killed_run_leaves_no_lock_and_can_be_replaced(long_video, frames, out):
    with start(["segment", long_video, "-o", out, *EVERYTHING], "masks/000100.png", out) as run:
        run.kill()
    assert lrmod("segment", frames, "-o", out, "--overwrite") == 0
    assert read_video(out / "masks").shape[2] == 12


@posix
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("processes", [1, 2])
def test_training_that_is_stopped_in_its_first_epoch_can_be_resumed(out, processes):
    words = ["train", *TINY, "--data.sampling.clips=100000", "--trainer.default_root_dir", out]
    words += ["--trainer.logger", f"{{class_path: CSVLogger, init_args: {{save_dir: '{out}'}}}}"]
    words += ["--trainer.logger.flush_logs_every_n_steps=1", "--trainer.log_every_n_steps=1"]
    with start([*words, f"--trainer.devices={processes}"], "**/metrics.csv", out) as run:
        run.terminate()
        assert run.wait(60) == 143
    (checkpoint,) = out.rglob("*.ckpt")
    steps = torch.load(checkpoint, weights_only=True)["global_step"]
    assert steps > 0
    assert not list(out.rglob("*.safetensors"))

    assert lrmod(*words, "--resume", checkpoint, "--trainer.max_steps", steps + 1) == 0
    (weights,) = out.rglob("*.safetensors")
    assert load(weights).values() == pytest.approx(load(checkpoint).values(), rel=0.01)


@posix
def test_an_evaluation_that_is_terminated_fails(out):
    with start(["evaluate", "dim", "-o", out], "UNFINISHED.txt", out) as run:
        time.sleep(1)
        run.terminate()
        assert run.wait(60) == 143
    assert names_in(out) == {"evaluation.json", "UNFINISHED.txt"}
