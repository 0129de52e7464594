"""Files that a released version wrote. They are never made anew."""

import json
from pathlib import Path

import pytest
import safetensors
import torch
from footage import lrmod
from torch_lrmod.unrolled import load, saving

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
    assert description["config"].items() <= network.config.items()
    assert list(network.trained_on) == description["trained_on"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_released_checkpoint_resumes_with_its_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    checkpoint = FORMATS / "1/run.ckpt"
    assert lrmod("train", "--config", FORMATS / "1/run.yaml", "--resume", checkpoint) == 0
    (last,) = tmp_path.rglob("*.ckpt")
    assert last.name == "epoch=1-step=4.ckpt"  # it had two steps, of four
    before, after = (load(path).values() for path in (checkpoint, last))
    assert before != after == pytest.approx(before, rel=0.05)
