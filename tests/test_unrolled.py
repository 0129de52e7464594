"""The networks: what they share with the classic solvers, and their files."""

import gc
import json
import pickle

import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import busy_clip
from torch_lrmod.training import Learner
from torch_lrmod.training.data import DAUB, UCSD, CDnet, Drone
from torch_lrmod.unrolled import RobustCURNet, TensorRingTVNet, load, save, saving
from torch_lrmod.unrolled.trails import Trails, shake

from torch_lrmod import HalfShrink, RobustCUR, TensorRingTV, TTVShrink
from torch_lrmod.synthetic import landscape
from torch_lrmod.trees import leaves

PAIRS = {
    "cur": (RobustCUR, RobustCURNet),
    "ring": (TensorRingTV, TensorRingTVNet),
    "cur-paper": (RobustCUR.paper, RobustCURNet.paper),
    "ring-paper": (TensorRingTV.paper, TensorRingTVNet.paper),
}


@pytest.fixture(params=PAIRS)
def pair(request):
    return PAIRS[request.param]


def disturbed(network):
    with torch.no_grad():
        for value in network.parameters():
            value += 0.05 * torch.randn_like(value)
    return network


@pytest.mark.parametrize("tied", [False, True])
def test_untrained_it_is_the_classic_solver(pair, tied):
    video = busy_clip(channels=3, pan=(1, 0))
    out, expected = pair[1](2, tied=tied)(video), pair[0](iterations=2)(video)
    assert torch.equal(out.score, expected.score)
    assert torch.equal(out.background, expected.background)


@pytest.mark.parametrize("name", ["cur", "ring"])
def test_a_new_prox_is_small_and_changes_nothing(name):
    classic, make = PAIRS[name]
    network, video = make(prox=True), busy_clip(size=(49, 63))
    assert torch.equal(network(video).score, classic()(video).score)
    assert sum(value.numel() for value in network.prox.parameters()) < 300_000


def test_tied_values_load_into_the_classic_solver(pair):
    network, classic, video = disturbed(pair[1](2, tied=True)), pair[0](iterations=2), busy_clip()
    untrained = classic(video).score
    classic.load_state_dict(network.state_dict())
    assert torch.equal(classic(video).score, network(video).score)
    assert not torch.equal(classic(video).score, untrained)


def test_each_value_can_be_frozen():
    network = TensorRingTVNet(2).freeze("loop.iteration.0", "*.smooth.weight")
    learning = {name for name, value in network.named_parameters() if value.requires_grad}
    assert "loop.iteration.1.threshold.log" in learning
    assert not any(".0." in name or "smooth.weight" in name for name in learning)
    with pytest.raises(ValueError, match="nothing is named 'lambda'"):
        network.freeze("lambda")


def test_a_network_cut_short_is_its_first_stages():
    network, shorter, video = disturbed(TensorRingTVNet(3)), TensorRingTVNet(2), busy_clip()
    shorter.load_state_dict(network.state_dict(), strict=False)
    with network.cut_to(2):
        assert torch.equal(network(video).score, shorter(video).score)
    assert network(video).iterations == 3


def test_checkpointing_keeps_less_and_gives_the_same_gradients():
    def run(checkpointing):
        network, kept = TensorRingTVNet(4, gate_width=0.1), []
        network.loop.checkpointing = checkpointing
        with torch.autograd.graph.saved_tensors_hooks(
            lambda x: kept.append(x.numel()) or x, lambda x: x
        ):
            loss = network(busy_clip()).score.tanh().mean()
        return sum(kept), torch.stack(torch.autograd.grad(loss, list(network.parameters())))

    (plain, expected), (lean, gradients) = run(False), run(True)
    assert lean < plain / 3
    torch.testing.assert_close(gradients, expected)


def test_with_checkpointing_a_stage_adds_no_more_than_its_state():
    def alive():
        gc.collect()
        storages = (x.untyped_storage() for x in gc.get_objects() if type(x) is torch.Tensor)
        return sum({x.data_ptr(): x.nbytes() for x in storages}.values())

    def held(stages):
        network, states = TensorRingTVNet(stages, gate_width=0.1), []
        network.loop.checkpointing = True
        for part in (network.stage(0), network.stage(0).smooth):
            part.register_forward_hook(
                lambda *call: states.append(sum(x.nbytes for x in leaves(call[2])))
            )
        before = alive()
        # The hooks give each saved tensor a Python object, by which to find it.
        with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda x: x):
            score = network(video).score
        return alive() - before - score.nbytes, sum(states[1:])  # on the samples, then the frames

    video = busy_clip()
    (shallow, state), (deep, _) = held(2), held(6)
    assert 0.5 * state < (deep - shallow) / 4 <= 1.01 * state


@given(st.integers(-1, 1), st.integers(-1, 1), st.sampled_from([1, -1]))
def test_a_trail_adds_up_a_straight_path(down, across, sign):
    video, time = torch.zeros(1, 1, 20, 21, 21), torch.arange(20)
    video[0, 0, time, 10 + down * (time // 4 - 2), 10 + across * (time // 4 - 2)] = sign
    highest, lowest = Trails.of(video, slice(0, 20)).sums[0][0, :, 2, 10, 10]
    assert (highest if sign > 0 else -lowest) + 2 == pytest.approx(20**0.5)


def test_a_fast_trail_is_followed_within_each_group():
    video, time = torch.zeros(1, 1, 20, 21, 21), torch.arange(20)
    video[0, 0, time, 10, (10 + 0.75 * (time - 9.5)).round().long()] = 1
    assert Trails.of(video, slice(0, 20)).sums[0][0, 0, 2, 10, 10] + 2 == pytest.approx(20**0.5)


@pytest.mark.parametrize("kind", [RobustCURNet, TensorRingTVNet])
def test_the_proxs_mask_weights_the_refit(kind):
    network, video = kind(2, prox=True), busy_clip(24, (48, 64))
    before = network(video).background
    with torch.no_grad():
        getattr(network.prox, "samples", network.prox).leave.weight.normal_()
    assert (network(video).background - before).abs().max() > 1e-3


@pytest.mark.parametrize("sign", [1, -1])
def test_no_prox_overrules_a_sure_score_for_a_spot(sign):
    prox = RobustCURNet(prox=True).prox
    with torch.no_grad():
        prox.leave.bias.copy_(torch.tensor([-100.0, 100 * sign]).repeat_interleave(4))
    score = torch.tensor([-300.0, 0, 30, 0]).view(1, 1, 1, 2, 2)
    rejected, _, sure, _ = prox(torch.zeros(1, prox.cues, 1, 1, 1), score).flatten()
    assert sure > 20
    assert rejected < -20


def test_no_prox_takes_a_held_thing_into_the_background():
    scene = landscape((48, 64))[:, :, 0]
    video = scene[:, :, None] + 0.005 * torch.randn(1, 1, 48, 48, 64)
    video[:, :, 16:, 10:36, 20:40] = 1.5
    network = TensorRingTVNet(prox=True, window=16, align=False)
    with torch.no_grad():
        network.prox.leave.bias[4:] = -10  # it clears everything
    assert (network(video).background[:, :, -1] - scene)[..., 14:32, 24:36].abs().mean() < 0.1


def test_shake_is_what_a_steady_pan_leaves():
    jitter = torch.tensor([1.0, -1.0]).repeat(30)[:59, None] * torch.tensor([1.0, 0.5])
    path = jitter + 3 * torch.arange(59)[:, None]
    torch.testing.assert_close(shake(path[None])[0], jitter, atol=0.1, rtol=0)


def test_a_saved_network_opens_whole(pair, tmp_path):
    network, video = disturbed(pair[1](2, window=12)), busy_clip()
    network.trained_on = ("mine/first",)
    save(network, tmp_path / "net.safetensors")
    random_state, loaded = torch.get_rng_state(), load(tmp_path / "net.safetensors")
    assert torch.equal(loaded(video).score, network(video).score)
    assert (loaded.window, loaded.trained_on) == (12, ("mine/first",))
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize("name", ["cur-prox", "cur-scalars", "ring-prox", "ring-scalars"])
def test_shipped_weights_name_their_data_and_saw_no_validation_scene(name):
    trained_on = {video.rpartition("/")[2] for video in load(name).trained_on}
    assert trained_on & {"highway", "data6"}
    assert not trained_on & {x for kind in (CDnet, UCSD, Drone, DAUB) for x in kind.default_val}


def test_caution_is_taken_off_the_score():
    video = busy_clip()
    for kind in (RobustCURNet, TensorRingTVNet):
        expected = kind.pretrained()(video).score - 2
        torch.testing.assert_close(kind.pretrained(caution=2)(video).score, expected)
    with pytest.raises(ValueError, match="stages: the weights fix this"):
        RobustCURNet.pretrained(stages=9)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_loading_never_runs_pickled_code(tmp_path):
    trap = Trap(tmp_path / "sprung")
    torch.save({"state_dict": trap}, tmp_path / "zipped.ckpt")
    (tmp_path / "plain.ckpt").write_bytes(pickle.dumps(trap))
    for name, message in (("zipped.ckpt", "pickled code"), ("plain.ckpt", "not a network")):
        with pytest.raises(ValueError, match=message):
            load(tmp_path / name)
    assert not trap.path.exists()


def test_foreign_cut_and_future_files_are_named(tmp_path):
    path = tmp_path / "net.safetensors"
    safetensors.torch.save_file({"x": torch.ones(1)}, path)
    with pytest.raises(ValueError, match=r"net\.safetensors: .*not a network"):
        load(path)
    path.write_bytes(saving.SHIPPED["cur-prox"].read_bytes()[:-100])
    with pytest.raises(ValueError, match="damaged"):
        load(path)
    safetensors.torch.save_file({}, path, {saving.KEY: json.dumps({"format": 99})})
    with pytest.raises(ValueError, match=r"format 99.*upgrade"):
        load(path)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("cur-prox", {"caution": 3.0, "coverage": 1, "head.finder.polarity": "dark", "rank": 1}),
        ("ring-prox", {"align": False, "hold": 5, "window": 12}),
        ("ring-prox", {"prox": None, "loop.iterations": 1, "ranks": [2, 2, 2, 2]}),
    ],
)
def test_a_network_is_saved_as_it_now_is(tmp_path, name, changes):
    network, video = load(name), busy_clip()
    before = network(video).score
    for place, value in changes.items():
        owner, _, attribute = place.rpartition(".")
        setattr(network.get_submodule(owner), attribute, value)
    save(network, tmp_path / "net.safetensors")
    assert torch.equal(load(tmp_path / "net.safetensors")(video).score, network(video).score)
    assert not torch.equal(network(video).score, before)


class Doubled(HalfShrink):
    def forward(self, x):
        return 2 * super().forward(x)


class Mine(TensorRingTVNet):
    pass


@pytest.mark.parametrize(
    ("alter", "name"),
    [
        (
            lambda net: setattr(net.stage(1), "sparse", Doubled(2.0)),
            "iteration.1.sparse = .*Doubled",
        ),
        (lambda net: setattr(net, "head", torch.nn.Identity()), "head = .*Identity"),
        (lambda net: setattr(net.stage(0).smooth, "steps", 5), "iteration.0.smooth.steps = 5"),
        (lambda net: setattr(net.head, "forward", torch.neg), "head.forward"),
        (lambda net: setattr(net, "__class__", Mine), "the class = .*Mine"),
    ],
)
def test_an_altered_network_never_comes_back_as_the_stock_one(tmp_path, alter, name):
    alter(network := TensorRingTVNet(2))
    with pytest.raises(ValueError, match=name):
        save(network, tmp_path / "net.safetensors")
    assert not list(tmp_path.iterdir())
    checkpoint = {"state_dict": (learner := Learner(network)).state_dict()}
    learner.on_save_checkpoint(checkpoint)
    torch.save(checkpoint, tmp_path / "net.ckpt")
    with pytest.raises(ValueError, match=name):
        load(tmp_path / "net.ckpt")


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_weights_that_are_not_finite_are_neither_saved_nor_loaded(tmp_path, value):
    network, path = load("ring-prox"), tmp_path / "net.safetensors"
    network.prox.leave.bias[0] = value
    with pytest.raises(ValueError, match=r"prox\.leave\.bias holds NaN"):
        save(network, path)
    safetensors.torch.save_file(network.state_dict(), path, {saving.KEY: saving.describe(network)})
    with pytest.raises(ValueError, match=r"net\.safetensors: prox\.leave\.bias holds NaN"):
        load(path)


@pytest.mark.parametrize("tied", [False, True])
def test_a_replaced_step_runs_in_every_stage(tied):
    video, solver, network = busy_clip(), TensorRingTV(), TensorRingTVNet(tied=tied)
    before = network(video).score
    solver.loop.iteration.smooth = TTVShrink(0.05, steps=2)
    network.loop.iteration.smooth = TTVShrink(0.05, steps=2)
    assert torch.equal(network(video).score, solver(video).score)
    assert not torch.equal(network(video).score, before)
    assert sum(name.endswith("smooth.weight") for name in network.values()) == (1 if tied else 3)
