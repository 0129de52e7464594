"""Files that a released version wrote. They are never made anew."""

import json
from pathlib import Path

import pytest
import safetensors
import torch
import yaml
from footage import lrmod
from scenes import f_measure
from torch_lrmod.unrolled import load, save, saving

from torch_lrmod.synthetic import moving_objects, small_targets

FORMATS = Path(__file__).with_name("formats")


def test_a_file_from_before_coverage_opens():
    network = load(FORMATS / "1.safetensors")
    assert network.values()["loop.iteration.1.shrink.cutoff"] == pytest.approx(2.5)
    assert (network.loop.iterations, network.caution, network.coverage) == (2, 0.5, 1)


@pytest.mark.parametrize("name", ["cur-prox", "cur-scalars", "ring-prox", "ring-scalars"])
def test_released_weights_open_whole(name):
    network = load(path := FORMATS / f"1/{name}.safetensors")
    with safetensors.safe_open(path, "pt") as file:
        description = json.loads(file.metadata()[saving.KEY])
    for key, stored in safetensors.torch.load_file(path).items():
        assert torch.equal(network.get_parameter(key), stored)
    if not description["config"]["prox"]:
        description["config"].pop("restraint", None)  # it acted on nothing
    assert description["config"].items() <= network.config.items()
    assert list(network.trained_on) == description["trained_on"]


@pytest.mark.parametrize("name", ["cur-prox", "ring-prox"])
def test_a_released_prox_still_finds_things_and_can_be_saved_again(name, tmp_path):
    network = load(FORMATS / f"1/{name}.safetensors")
    spots = small_targets(24, (48, 64), widths=(1.5,), snr=12, speed=2)
    scene = spots if name == "cur-prox" else moving_objects(24, (48, 64), speed=3)
    score = network(scene.video).score
    assert f_measure(score > 0, scene.mask) > 0.6
    save(network, tmp_path / "again.safetensors")
    assert torch.equal(load(tmp_path / "again.safetensors")(scene.video).score, score)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_released_config_with_a_prox_trains_the_network_that_it_meant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = yaml.safe_load((FORMATS / "1/run.yaml").read_text())
    config["model"]["network"]["init_args"] |= {"stages": 3, "prox": True, "restraint": 0.25}
    config["model"]["weights"] = str(FORMATS / "1/ring-prox.safetensors")
    Path("run.yaml").write_text(yaml.safe_dump(config))
    assert lrmod("train", "--config", "run.yaml", "--trainer.max_steps", 1) == 0
    (saved,) = tmp_path.rglob("weights.safetensors")
    assert load(saved).restraint == 0.25


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_released_checkpoint_resumes_with_its_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    checkpoint = FORMATS / "1/run.ckpt"
    assert lrmod("train", "--config", FORMATS / "1/run.yaml", "--resume", checkpoint) == 0
    (last,) = tmp_path.rglob("*.ckpt")
    assert last.name == "epoch=1-step=4.ckpt"  # it had two steps, of four
    before, after = (load(path).values() for path in (checkpoint, last))
    assert before != after == pytest.approx(before, rel=0.05)
