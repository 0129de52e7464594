"""``lrmod train``, and the Lightning module behind it."""

import csv
import subprocess
import sys

import pytest
import torch
from footage import lrmod, save_cdnet
from lightning import Trainer
from test_unrolled import Trap
from torch_lrmod.training import Learner, Simulator, data
from torch_lrmod.training.command import CONFIGS
from torch_lrmod.training.muon import orthogonalise
from torch_lrmod.unrolled import RobustCURNet, TensorRingTVNet, load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TINY = [
    *("--config", "quick", "--validate_first", "false", "--data.scenes", "2"),
    *("--data.sampling", "{length: 8, size: [32, 32], clips: 4}", "--trainer.max_epochs", "3"),
    *("--trainer.accelerator", "cpu", "--trainer.enable_progress_bar", "false"),
]
SHORT = data.Sampling(length=12, size=(40, 40), clips=4)


def fit(learner, videos, **options):
    defaults = {"accelerator": "cpu", "max_epochs": 1, "num_sanity_val_steps": 0}
    Trainer(barebones=True, **defaults | options).fit(learner, videos)
    return learner


def only_file(folder, pattern):
    (path,) = folder.rglob(pattern)
    return path


def test_a_run_logs_each_stage_and_leaves_weights_that_the_command_line_takes(tmp_path):
    logger = f"{{class_path: CSVLogger, init_args: {{save_dir: '{tmp_path / 'run'}'}}}}"
    assert lrmod("train", *TINY, "--trainer.logger", logger) == 0
    with only_file(tmp_path, "metrics.csv").open() as file:
        logged = {key: x for row in csv.DictReader(file) for key, x in row.items() if x}
    saved, checkpoint = (only_file(tmp_path, name) for name in ("*.safetensors", "*.ckpt"))
    name = "loop.iteration.1.smooth.weight"
    assert float(logged[f"values/{name}"]) == pytest.approx(load(saved).values()[name])
    assert 0 <= float(logged["val/simulated/f"]) <= 1
    assert load(checkpoint).values() == load(saved).values() != TensorRingTVNet(2).values()

    frames = save_cdnet(tmp_path / "video", length=6)
    assert lrmod("segment", frames, "-o", tmp_path / "out", "--model", checkpoint) == 0


def test_a_seed_repeats_a_run_and_a_resumed_run_ends_as_an_unbroken_one(tmp_path):
    def run(name, *options):
        assert lrmod("train", *TINY, "--trainer.default_root_dir", tmp_path / name, *options) == 0
        return load(only_file(tmp_path / name, "*.safetensors")).values()

    whole = run("whole", "--checkpoint.save_top_k", "-1")
    assert run("resumed", "--resume", only_file(tmp_path / "whole", "epoch=0*")) == whole
    assert run("other", "--seed_everything", "1") != whole


def test_resuming_never_runs_pickled_code(tmp_path, capsys):
    torch.save(Trap(tmp_path / "sprung"), tmp_path / "bad.ckpt")
    options = "--resume", tmp_path / "bad.ckpt", "--trainer.default_root_dir", tmp_path
    assert lrmod("train", *TINY, *options) == 1
    assert "pickled code" in capsys.readouterr().err
    assert not (tmp_path / "sprung").exists()


def test_a_config_from_windows_is_read_and_a_mistyped_key_is_refused(tmp_path, capsys):
    config = tmp_path / "mine.yaml"
    for key, status in (("learning_rate", 0), ("learning_rte", 2)):
        config.write_bytes(f"model:\r\n\r\n  {key}: 0.125\r\n".encode("utf-8-sig"))
        with pytest.raises(SystemExit, match=str(status)):
            lrmod("train", "--config", "quick", "--config", config, "--print_config")
    printed = capsys.readouterr()
    assert "learning_rate: 0.125" in printed.out
    assert "learning_rte" in printed.err


@pytest.mark.parametrize("name", sorted(CONFIGS.keys() - {"quick", "nudt-mirsdt", "planted"}))
def test_each_recipe_runs_on_the_real_sets(data, name, tmp_path, monkeypatch):
    # Of the sets that are read whole at the start, a few videos will do.
    few = "bear", "car-shadow", "dog", "kite-walk", "rollerblade", "waving_trees.mp4"
    for path in data.glob("*/*"):
        if path.parent.name not in ("davis", "backgrounds") or path.name in few:
            (link := tmp_path / "sets" / path.relative_to(data)).parent.mkdir(0o777, True, True)
            link.symlink_to(path)
    monkeypatch.setenv("LRMOD_DATA", str(tmp_path / "sets"))
    options = ["--trainer.max_steps=1", "--trainer.limit_val_batches=0", "--validate_first=false"]
    options += [] if name.endswith("scalars") else ["--data.fresh=2"]
    assert lrmod("train", "--config", name, *options, "--trainer.default_root_dir", tmp_path) == 0
    assert {"cdnet/highway", "daub/data6"} & set(
        load(only_file(tmp_path, "*.safetensors")).trained_on
    )


def test_workers_cut_the_patches_that_the_trainer_would():
    def pool(workers):
        torch.manual_seed(0)
        clips = data.Simulated(Simulator(), data.Sampling(12, (40, 48), workers=workers))
        patches = data.Patches(clips, side=12, fresh=2, steps=1, batch_size=2)
        learner = Learner(RobustCURNet(1, prox=True), prox_learning_rate=0)
        options = {"logger": False, "enable_checkpointing": False, "limit_val_batches": 0}
        Trainer(accelerator="cpu", max_epochs=2, **options).fit(learner, patches)
        return patches.pool

    own = pool(0)
    torch.testing.assert_close(pool(2), own)
    assert {patch.cues.shape[1] for patch in own[1]} == {1, 20}  # for the stages, and the frames


def test_the_nudt_recipe_fine_tunes_the_shipped_prox(tmp_path):
    data.write_nudt_stand_in(tmp_path / "set", (1, 2), (47,), length=20, side=40)
    options = "--data.source.root", tmp_path / "set", "--data.fresh=2", "--data.steps=2"
    assert (
        lrmod("train", "--config=nudt-mirsdt", *options, "--trainer.default_root_dir", tmp_path)
        == 0
    )
    tuned, shipped = load(only_file(tmp_path, "*.safetensors")), RobustCURNet.pretrained()
    assert {"nudt-mirsdt/Sequence1", *shipped.trained_on} <= set(tuned.trained_on)
    assert 0 < (tuned.prox.leave.weight - shipped.prox.leave.weight).abs().max() < 0.01


def test_training_mends_a_bad_threshold():
    videos = data.Simulated(Simulator("objects", radius=(0.2, 0.3), speed=(2, 4)), SHORT, scenes=4)
    learner = Learner(TensorRingTVNet(1, threshold=30, gate_width=0.1), learning_rate=0.2)
    trainer = Trainer(accelerator="cpu", max_epochs=8, logger=False, enable_checkpointing=False)
    before = trainer.validate(learner, videos)[0]["val/simulated/f"]
    trainer.fit(learner, videos)
    assert trainer.callback_metrics["val/simulated/f"] > before + 0.1


def test_stages_join_one_by_one_from_the_last_ones_values():
    videos = data.Simulated(Simulator("objects"), SHORT)
    learner = Learner(TensorRingTVNet(3, gate_width=0.1), epochs_per_stage=3, learning_rate=0.05)
    values = fit(learner, videos, max_epochs=4, max_steps=7).network.values()
    first, second, third = (values[f"loop.iteration.{stage}.threshold"] for stage in range(3))
    assert third == pytest.approx(2.64)
    assert abs(second - first) < abs(second - third)


def test_each_stage_can_be_supervised():
    example, network = Simulator("objects")(10, (32, 32), seed=2), TensorRingTVNet(2)
    with network.cut_to(1):
        first = Learner(network).loss(network(example.video).score, example.labels)
    plain, supervised = (Learner(network, stage_weight=x).whole_loss(example) for x in (0, 0.5))
    torch.testing.assert_close(supervised, plain + 0.5 * first)


def test_with_a_prox_a_stage_is_supervised_on_its_samples():
    example, network = Simulator("objects")(10, (32, 32), seed=2), TensorRingTVNet(2, prox=True)
    plain, supervised = (Learner(network, stage_weight=x).whole_loss(example) for x in (0, 0.5))
    (gradient,) = torch.autograd.grad(supervised - plain, network.prox.leave.weight)
    assert supervised > plain
    assert gradient.any()


def test_weight_decay_spares_the_logarithms():
    class Flat(torch.nn.Module):
        def forward(self, score, labels):
            return 0 * score.sum()

    network = TensorRingTVNet(1, prox=True)
    values, kernel = network.values(), network.prox.enter[0].weight.detach().clone()
    videos = data.Simulated(Simulator("objects"), SHORT)
    fit(Learner(network, loss=Flat(), weight_decay=10), videos, max_steps=2)
    assert network.values() == values
    assert network.prox.enter[0].weight.norm() < 0.99 * kernel.norm()


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_muons_step_keeps_the_singular_vectors_and_evens_the_values(shape):
    matrix = torch.randn(shape) * torch.logspace(0, 1, shape[1])
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    torch.testing.assert_close(
        left.mT @ orthogonalise(matrix) @ right.mT, torch.eye(6), atol=0.35, rtol=0
    )


def test_a_network_and_data_of_different_tasks_are_refused():
    with pytest.raises(ValueError, match="RobustCURNet finds targets"):
        fit(Learner(RobustCURNet()), data.Simulated(Simulator("objects"), SHORT))


def test_two_processes_train_together(tmp_path):
    options = "--trainer.devices=2", "--trainer.strategy=ddp", "--model.epochs_per_stage=1"
    command = [sys.executable, "-m", "torch_lrmod", "train", *TINY, "--data.scenes=3", *options]
    subprocess.run(command, check=True, cwd=tmp_path, timeout=200)
    assert load(only_file(tmp_path, "*.safetensors")).values() != TensorRingTVNet(2).values()
