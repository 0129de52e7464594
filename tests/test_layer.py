"""The layer, and every model inside it, under all that users switch on."""

import copy
from contextlib import contextmanager, nullcontext

import pytest
import torch
from scenes import busy_clip
from torch import nn
from torch_lrmod.unrolled import LowRankLayer, RobustCURNet, TensorRingTVNet

from torch_lrmod import RobustCUR, TensorRingTV
from torch_lrmod.motion import affine
from torch_lrmod.motion.warp import read, read_nearest, sampling_grid
from torch_lrmod.synthetic import small_targets

LEARNERS = {
    "cur": lambda **options: RobustCUR(**options).requires_grad_(),
    "ring": lambda **options: TensorRingTV(**options).requires_grad_(),
    "cur-net": lambda **options: RobustCURNet(2, prox=True, **options),
    "ring-net": lambda **options: TensorRingTVNet(2, prox=True, gate_width=0.1, **options),
    "cur-trained": lambda **options: RobustCURNet.pretrained(**options).requires_grad_(),
    "ring-trained": lambda **options: TensorRingTVNet.pretrained(**options).requires_grad_(),
    "cur-paper": lambda **_: RobustCURNet.paper(2, threshold=0.1),
    "ring-paper": lambda **_: TensorRingTVNet.paper(3, gate_width=0.1, weights=(0.2, 2, 0.05)),
}


@pytest.fixture(params=LEARNERS)
def make_learner(request):
    return LEARNERS[request.param]


def step(layer, video):
    """The output, and the gradients of the input and of each value."""
    video = video.clone().requires_grad_()
    out = layer(video)
    return out, torch.autograd.grad(out.float().sin().mean(), [video, *layer.parameters()])


def assert_mostly_close(actual, expected, tolerance=0.02):
    close = torch.isclose(actual.cpu().float(), expected.cpu().float(), tolerance, tolerance)
    assert close.float().mean() > 0.99


def test_the_parts_are_the_solvers_in_order(make_solver):
    video, parts = busy_clip(channels=3), ("score", "input", "background", "foreground")
    layer, result = LowRankLayer(make_solver(), 3, parts), make_solver()(video)
    expected = torch.cat([result.score, video, result.background, result.foreground], 1)
    assert layer.out_channels == 10
    torch.testing.assert_close(layer(video), expected)


@pytest.mark.parametrize("frames", [0, 7, -1, slice(-5, None)])
@pytest.mark.parametrize("window", [100, 16])
def test_chosen_frames_are_those_of_the_whole_clip(make_practical, frames, window):
    video, solver = busy_clip(30, pan=(1, 0)), make_practical(window=window)
    expected = LowRankLayer(solver, 1)(video)[:, :, frames]
    torch.testing.assert_close(
        LowRankLayer(solver, 1, frames=frames)(video), expected, atol=1e-3, rtol=0
    )


@pytest.mark.parametrize(("channels", "length"), [(2, 5), (3, 9), (16, 40)])
def test_it_fits_between_convolutions(make_practical, channels, length):
    layer = LowRankLayer(make_practical(features=True), channels)
    model = nn.Sequential(nn.Conv3d(1, channels, 1), layer, nn.Conv3d(layer.out_channels, 1, 1))
    model(busy_clip(length, (21, 30))).square().mean().backward()
    assert model[0].weight.grad.isfinite().all()
    assert model[0].weight.grad.all()


@pytest.mark.parametrize(("gain", "offset"), [(1e-3, 0), (200, 9000)])
def test_the_default_parts_are_of_unit_size_in_any_units(make_default, gain, offset):
    layer, video = LowRankLayer(make_default(), 3), busy_clip(channels=3)
    out = layer(gain * video + offset)
    assert_mostly_close(out, layer(video))
    assert all(0.1 < part.square().mean().sqrt() < 3 for part in out.unbind(1))


def test_the_residual_form_starts_as_the_identity_and_learns():
    layer, video = LowRankLayer(TensorRingTV(), 3, residual=True), busy_clip(channels=3)
    assert layer.out_channels == 3
    assert torch.equal(layer(video), video)
    layer(video).square().mean().backward()
    assert layer.mix.grad.all()


def test_a_slow_target_shows_with_context_or_with_carried_frames():
    scene = small_targets(60, (40, 48), widths=(1.2,), speed=0.15, snr=8)
    x, y = scene.centres[-1, 0].round().long().tolist()

    def found(layer, *clips):
        return bool([layer(clip) for clip in clips][-1][0, 0, y, x] > 0)

    def layer(**options):
        return LowRankLayer(RobustCUR(), 1, "score", frames=-1, **options)

    clips, carrying = scene.video.split(5, 2), layer(carry=True)
    assert not found(layer(), *clips)
    assert found(layer(), scene.video)
    assert found(carrying, *clips)
    carrying.reset()
    assert not found(carrying, clips[-1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parts": ("mask",)}, "parts: expected some of"),
        ({"parts": ("dynamic",)}, "no dynamic"),
        ({"frames": 16}, "picks none of a clip of 16"),
        ({"in_channels": 3}, "expected 3 channels, got 1"),
    ],
)
def test_a_fault_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        LowRankLayer(RobustCUR(), **{"in_channels": 1} | options)(busy_clip())


AWKWARD = {
    "zero": lambda: torch.zeros(6, 26, 28),
    "constant": lambda: torch.full((6, 26, 28), 7000.0),
    "static": lambda: torch.rand(1, 26, 28).repeat(6, 1, 1),
    "rank one": lambda: torch.rand(1, 26, 28) * torch.linspace(0.5, 1, 6)[:, None, None],
    "saturated": lambda: (3 * busy_clip(6, (26, 28))[0, 0]).clamp(0, 1),
    "duplicated": lambda: busy_clip(3, (26, 28))[0, 0].repeat_interleave(2, 0),
    "odd": lambda: torch.rand(5, 25, 31),
    "dead": lambda: torch.rand(6, 26, 28).masked_fill(torch.rand(26, 28) < 0.1, torch.nan),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_clips_give_finite_outputs_and_gradients(make_learner, name, device):
    layer = LowRankLayer(make_learner(), 1, ("input", "background", "foreground", "score"))
    out, gradients = step(layer.to(device), AWKWARD[name]()[None, None].to(device))
    assert all(x.isfinite().all() for x in (out, *gradients))


def test_every_value_has_a_gradient_by_the_second_step(make_learner):
    video, solver = busy_clip(24, (64, 64), channels=3, pan=(1, 0)), make_learner()
    video[..., range(24), 5, range(8, 56, 2)] += 3  # only a strong target has an echo
    optimiser = torch.optim.Adam(solver.parameters(), 1e-3)
    for _ in range(2):
        optimiser.zero_grad()
        out = solver(video)
        parts = out.score / 8, out.background, out.foreground, out.dynamic
        sum(part.sin().mean() for part in parts if part is not None).backward()
        optimiser.step()
    assert [name for name, value in solver.named_parameters() if not value.grad.any()] == []


def test_gradients_match_finite_differences(make_learner):
    layer = LowRankLayer(make_learner(align=False), 3, ("background", "foreground", "evidence"))
    for module in layer.modules():
        if hasattr(module, "gate_width"):
            module.gate_width = 0.1
    values = dict(layer.double().named_parameters())
    for name, value in values.items():
        if "leave.bias" in name:  # a prox that does nothing yet stands on a kink
            value.detach().add_(0.05)
    video = busy_clip(8, (24, 28), channels=3).double().requires_grad_()
    weights = torch.randn_like(layer(video))

    def loss(video, *tensors):
        out = torch.func.functional_call(layer, dict(zip(values, tensors, strict=True)), video)
        return (out * weights).sum()

    inputs = video, *values.values()
    gradients = torch.autograd.grad(loss(*inputs), inputs)
    for moved in ({0}, set(range(1, len(inputs)))):
        # The median's own sample lies very near a kink, which a longer step would cross.
        way = [1e-10 * torch.randn_like(x) * (k in moved) for k, x in enumerate(inputs)]
        ahead, behind = (
            loss(*(x + s * d for x, d in zip(inputs, way, strict=True))) for s in (1, -1)
        )
        predicted = sum((gradient * d).sum() for gradient, d in zip(gradients, way, strict=True))
        torch.testing.assert_close(predicted, (ahead - behind) / 2, rtol=1e-3, atol=0)


@contextmanager
def switched(set_to, on, off):
    set_to(on)
    try:
        yield
    finally:
        set_to(off)


MODES = {
    "bfloat16": lambda device: torch.autocast(device.type, torch.bfloat16),
    "float16": lambda device: torch.autocast(device.type, torch.float16),
    # TF32 on a GPU, and bfloat16, which is coarser still, on a CPU that has it.
    "tf32": lambda _: switched(torch.set_float32_matmul_precision, "medium", "highest"),
    "deterministic": lambda _: switched(torch.use_deterministic_algorithms, True, False),
    "double": lambda _: nullcontext(),
}


@pytest.mark.parametrize("mode", MODES)
def test_a_mode_changes_nothing_but_rounding_and_nor_does_the_device(make_learner, mode, device):
    layer, video = LowRankLayer(make_learner(), 1), busy_clip(12, (40, 48), pan=(1, 0))
    expected = layer(video)
    dtype = torch.double if mode == "double" else torch.float
    with MODES[mode](device):
        out, gradients = step(layer.to(device, dtype), video.to(device, dtype))
    assert out.dtype == dtype
    assert_mostly_close(out, expected)
    assert all(x.isfinite().all() for x in gradients)


@pytest.mark.parametrize("reader", [read, read_nearest])
def test_a_deterministic_read_is_torchs(reader):
    images = torch.rand(2, 3, 4, 9, 11, requires_grad=True)
    maps = affine.identity(images, 2, 4) + torch.randn(2, 4, 2, 3) * torch.tensor([0.1, 0.1, 3])
    grid = sampling_grid(maps, (8, 12), (9, 11))
    expected = reader(images, grid)
    with MODES["deterministic"](None):
        views = reader(images, grid)
    torch.testing.assert_close(views, expected)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), images) for x in (views, expected)))


def test_copies_state_dicts_and_inference_mode_give_the_same(make_learner):
    layer, video = LowRankLayer(make_learner(), 1, residual=True, carry=True), busy_clip()
    with torch.no_grad():
        for value in layer.parameters():
            value += 0.02 * torch.randn_like(value)
    expected, rebuilt = layer(video), LowRankLayer(make_learner(), 1, residual=True)
    rebuilt.load_state_dict(layer.state_dict())
    assert torch.equal(rebuilt(video), expected)
    twin = copy.deepcopy(layer)
    with torch.inference_mode():
        assert torch.equal(twin(video), layer(video))
    step(layer, video)  # what was carried in inference mode does not break training


def test_ddp_finds_no_unused_value(make_learner, tmp_path):
    torch.distributed.init_process_group("gloo", (tmp_path / "group").as_uri(), None, 1, 0)
    try:
        model = nn.parallel.DistributedDataParallel(LowRankLayer(make_learner(), 1, "background"))
        for _ in range(2):  # the second call raises if the first left a value without a gradient
            model(busy_clip(6)).mean().backward()
    finally:
        torch.distributed.destroy_process_group()
    assert all(value.grad is not None for value in model.parameters())


@pytest.mark.parametrize("options", [{}, {"frames": -1, "carry": True}])
def test_the_solvers_hooks_run(options):
    solver = RobustCUR()
    solver.register_forward_hook(lambda _, given, out: out._replace(score=0 * out.score + 7))
    assert (LowRankLayer(solver, 1, ("score",), **options)(busy_clip()) == 7).all()
