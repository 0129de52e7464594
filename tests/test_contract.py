"""What every solver promises, whatever it is given."""

import copy
import subprocess
import sys

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import assert_same_scores, busy_clip, f_measure
from skimage.measure import label, regionprops
from torch_lrmod.unrolled import Network, RobustCURNet

from torch_lrmod import RobustCUR, TensorRingTV, detections
from torch_lrmod.synthetic import moving_objects, small_targets


def test_shapes_and_types(make_solver, device):
    video = (200 * busy_clip(channels=3).clamp(0, 1)).byte().to(device)
    out = make_solver().to(device)(video)
    assert out.background.shape == out.foreground.shape == video.shape
    assert out.background.dtype == out.score.dtype == torch.float32
    assert out.score.shape == (1, 1, 16, 48, 64)
    assert torch.equal(out.mask, out.score > 0)
    assert out.mask.any()
    assert out.motion.shape == (1, 16, 2, 3)
    assert out.iterations.shape == out.converged.shape == (1,)
    assert (out.background - video).abs().median() < 6


def test_a_grey_clip_needs_no_batch(make_solver):
    video = busy_clip()
    out, expected = make_solver()(video[0, 0]), make_solver()(video)
    assert torch.equal(out.background, expected.background[0, 0])
    assert torch.equal(out.score, expected.score)


@settings(max_examples=4)
@given(gain=st.floats(1e-3, 1e4), offset=st.floats(-30, 30))
def test_units_do_not_matter(make_solver, gain, offset):
    video, solver = busy_clip(), make_solver()
    out, expected = solver(gain * (video + offset)), solver(video)
    assert_same_scores(out, expected)
    assert (out.background / gain - offset - expected.background).abs().mean() < 1e-3


@pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.uint16, torch.int32, torch.half, torch.double]
)
def test_types_do_not_matter(make_practical, dtype):
    video = (200 * busy_clip(pan=(1, 0)).clamp(0, 1)).round()
    out = make_practical()(video.to(dtype))
    assert_same_scores(out._replace(score=out.score.float()), make_practical()(video))


@settings(max_examples=2)
@given(seed=st.integers(0, 100))
def test_grey_equals_grey_repeated(make_solver, seed):
    video = busy_clip(seed=seed)
    assert_same_scores(make_solver()(video.expand(-1, 3, -1, -1, -1)), make_solver()(video))


@pytest.mark.parametrize("channels", [2, 3, 5])
def test_any_feature_channel_can_show_the_target(make_default, channels):
    if make_default is RobustCUR:
        scene = small_targets(30, (64, 96), widths=(1.2, 1.2), speed=3, snr=20)
    else:
        scene = moving_objects(30, (64, 96), channels=1, speed=6)
    features = scene.background + 0.01 * torch.randn(1, channels, 30, 64, 96)
    features[:, -1:] = scene.video
    assert f_measure(make_default(features=True)(features).mask, scene.mask) > 0.8


@settings(max_examples=3)
@given(seed=st.integers(0, 100), snr=st.floats(12, 40))
@pytest.mark.parametrize("make", [RobustCUR, RobustCURNet.pretrained])
def test_polarity_picks_bright_or_dark_and_the_default_finds_both(make, seed, snr):
    scene = small_targets(24, (64, 80), widths=(1.2, 1.2), speed=2, snr=snr, seed=seed)
    x, y = scene.centres.round().long().unbind(2)  # the first is bright, and the second dark
    for polarity, expected in (("both", [1, 1]), ("bright", [1, 0]), ("dark", [0, 1])):
        mask = make(polarity=polarity)(scene.video).mask[0, 0]
        found = mask[torch.arange(24)[:, None], y, x].float().mean(0)
        assert found.tolist() == pytest.approx(expected, abs=0.1)


@settings(max_examples=2)
@given(seed=st.integers(0, 100))
def test_clips_in_a_batch_are_independent(make_solver, seed):
    clips = [
        busy_clip(seed=seed),
        50 * busy_clip(seed=1, pan=(1.5, 0.5)),
        busy_clip(seed=2, pan=(0, -0.4)),
    ]
    solver = make_solver(tolerance=0.2)
    together = solver(torch.cat(clips))
    for index, clip in enumerate(clips):
        alone, one = solver(clip), slice(index, index + 1)
        assert_same_scores(
            together._replace(score=together.score[one], mask=together.mask[one]), alone
        )
        assert together.iterations[index] == alone.iterations[0]


@settings(max_examples=2)
@given(order=st.permutations([1, 2, 3, 4]))
def test_a_call_repeats_and_changes_nothing_whatever_the_layout(make_solver, order):
    video = torch.empty_permuted((1, 3, 16, 48, 64), [0, *order]).copy_(busy_clip(channels=3))
    solver, before, random_state = make_solver(), video.clone(), torch.get_rng_state()
    first = solver(video)
    assert torch.equal(first.score, copy.deepcopy(solver)(video).score)
    assert torch.equal(video, before)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert_same_scores(solver(video.contiguous()), first)


@pytest.mark.parametrize("pan", [(0, 0), (1.2, 0.3)])
def test_missing_pixels(make_solver, pan):
    clean = busy_clip(pan=pan)
    valid = torch.rand(clean.shape) > 0.02
    valid[..., 5, :, :] = valid[..., 3:6, 10:13] = False
    video = torch.where(
        valid, clean, torch.tensor([torch.nan, torch.inf]).repeat(32)
    ).requires_grad_()
    out = make_solver()(video)
    (out.score.sum() + out.background.sum() + out.foreground.square().sum()).backward()

    assert (out.background - clean)[~valid].abs().median() < 0.05
    assert not out.foreground[~valid].any()
    assert (out.score[~valid] < 0).all()
    assert out.score.isfinite().all()
    assert video.grad.isfinite().all()
    assert not video.grad[~valid].any()
    assert video.grad[valid].any()
    assert torch.equal(make_solver()(torch.where(valid, clean, 1e6), valid=valid).score, out.score)


DEGENERATE = {
    "zero": lambda: torch.zeros(8, 30, 33),
    "constant": lambda: torch.full((8, 30, 33), 7000.0),
    "static": lambda: torch.rand(1, 30, 33).repeat(8, 1, 1),
    "all missing": lambda: torch.full((8, 30, 33), torch.nan),
    "one pixel": lambda: torch.ones(3, 1, 1),
    "one row": lambda: torch.ones(4, 1, 9),
}


@pytest.mark.parametrize("name", DEGENERATE)
def test_a_clip_where_nothing_moves_gives_no_mask_and_finite_gradients(make_solver, name):
    video, solver = DEGENERATE[name]().requires_grad_(), make_solver().requires_grad_()
    out = solver(video)
    (out.score.mean() + out.background.mean() + out.foreground.mean()).backward()
    assert not out.mask.any()
    gradients = [x.grad for x in (video, *solver.parameters()) if x.grad is not None]
    assert all(x.isfinite().all() for x in (out.score, out.background, *gradients))


@given(st.integers(3, 30), st.integers(1, 45), st.integers(1, 45), st.sampled_from([True, "auto"]))
def test_any_size_works(make_practical, length, height, width, align):
    out = make_practical(align=align, window=12)(torch.rand(length, height, width))
    assert out.background.shape == out.score.shape[2:] == (length, height, width)
    assert out.score.isfinite().all()


@pytest.mark.parametrize("noise", [0.003, 0.05, 0.1, 1.0])
def test_noise_alone_raises_few_alarms(make_practical, noise):
    video = busy_clip(3, (192, 192))[:, :, :1] + noise * torch.randn(1, 1, 60, 192, 192)
    assert make_practical()(video).mask.float().mean() <= 1e-5


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("make", [RobustCUR, RobustCUR.paper, RobustCURNet.pretrained])
def test_a_faint_target_on_a_high_level_survives_autocast(make, dtype, device):
    video = 7000 + 0.3 * torch.randn(20, 40, 40, device=device)
    video[range(20), 20, range(10, 30)] += 5
    with torch.autocast(device.type, dtype):
        out = make().to(device)(video)
    assert out.mask[0, 0, range(20), 20, range(10, 30)].all()


@pytest.mark.parametrize(("side", "snr"), [(1, 12), (1, 30), (2, 10), (3, 30)])
@pytest.mark.parametrize("make", [RobustCUR, RobustCURNet.pretrained])
def test_a_hard_edged_target_is_found(make, side, snr):
    video = torch.randn(40, 64, 96)
    for t, frame in enumerate(video):
        frame[20 : 20 + side, 5 + 2 * t : 5 + 2 * t + side] += snr
    middles = make()(video).mask[0, 0, range(40), 20 + side // 2, range(5 + side // 2, 85, 2)]
    assert middles.float().mean() > 0.9


def test_every_value_of_a_default_solver_can_learn(make_default):
    solver = make_default().requires_grad_()
    out = solver(busy_clip(24, (128, 128), channels=3, pan=(1, 0)))
    extra = 0 if out.dynamic is None else out.dynamic.square().mean()
    (out.score.tanh().mean() + out.background.square().mean() + extra).backward()
    assert [name for name, value in solver.named_parameters() if not value.grad] == []


@pytest.mark.parametrize(
    ("video", "options", "error", "message"),
    [
        (torch.zeros(3, 8, 9, 9), {}, ValueError, r"video\[None\].*video\[:, None\]"),
        (torch.zeros(9, 9), {}, ValueError, r"expected \(B, C, T, H, W\).*got \(9, 9\)"),
        (torch.zeros(2, 9, 9), {}, ValueError, "at least 3 frames.*got 2"),
        (torch.zeros(5, 0, 9), {}, ValueError, "empty"),
        (torch.zeros(5, 9, 9).tolist(), {}, TypeError, "got list"),
        (torch.zeros(5, 9, 9), {"valid": torch.ones(9, 9)}, TypeError, "boolean"),
        (torch.zeros(5, 9, 9), {"valid": torch.ones(8, 9).bool()}, ValueError, r"got \(8, 9\)"),
    ],
)
def test_bad_input_names_its_cause(make_solver, video, options, error, message):
    with pytest.raises(error, match=message):
        make_solver()(video, **options)


@pytest.mark.parametrize("make", [RobustCUR, RobustCUR.paper, TensorRingTV, TensorRingTV.paper])
def test_a_rank_above_what_the_clip_allows_is_refused(make):
    with pytest.raises(ValueError, match=r"ranks?: expected at most \d+ .*got 500"):
        make(500)(torch.rand(6, 32, 32))


@pytest.mark.parametrize(
    "options", [{"iterations": 0}, {"threshold": -1.0}, {"align": "yes"}, {"window": 2}]
)
def test_bad_options_are_named(make_default, options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}: expected"):
        make_default(**options)


def test_a_state_from_another_video_is_refused(make_default):
    state = make_default()(torch.rand(5, 8, 8)).state
    with pytest.raises(ValueError, match=r"\(1, 1, 8, 8\).*\(1, 1, 8, 9\)"):
        make_default()(torch.rand(5, 8, 9), state=state)


@given(st.integers(1, 12), st.integers(1, 12), st.floats(0, 2))
def test_detections_match_scikit_image(height, width, bar):
    out = RobustCUR()(torch.zeros(3, height, width))
    score = torch.randn_like(out.score) - bar
    found = detections(out._replace(score=score, mask=score > 0))[0][0]
    image = score[0, 0, 0].numpy()
    parts = sorted(regionprops(label(image > 0), image), key=lambda part: -part.intensity_max)
    boxes = [[left, top, right, bottom] for top, left, bottom, right in (x.bbox for x in parts)]
    assert found["boxes"].tolist() == boxes
    assert found["centroids"].flatten().tolist() == pytest.approx(
        [place for part in parts for place in reversed(part.centroid)]
    )


def test_detections_are_the_masks_parts_strongest_first():
    out = RobustCUR()(torch.zeros(3, 10, 12))
    score = -torch.ones_like(out.score)
    score[0, 0, 1, 2:4, 3:6], score[0, 0, 1, 7, 8], score[0, 0, 1, 8, 9] = 1, 2, 3
    empty, found, _ = detections(out._replace(score=score, mask=score > 0))[0]
    assert empty["boxes"].shape == (0, 4)
    assert found["boxes"].tolist() == [[8, 7, 10, 9], [3, 2, 6, 4]]
    assert found["centroids"].tolist() == [[8.5, 7.5], [4, 2.5]]
    assert found["areas"].tolist() == [2, 6]
    torch.testing.assert_close(found["scores"], torch.tensor([5 / 7, 3 / 5]))


def test_solvers_need_only_torch():
    program = """
import sys
sys.modules.update(dict.fromkeys(["av", "PIL", "scipy", "lightning", "torchvision", "natsort"]))
import torch, torch_lrmod
for solver in (torch_lrmod.RobustCUR(), torch_lrmod.TensorRingTV()):
    solver(torch.rand(5, 30, 30))
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_stages_are_the_results_of_shorter_loops(make_solver):
    video, solver = busy_clip(), make_solver()
    results = solver.stages(video)
    assert [int(x.iterations) for x in results] == list(range(1, solver.loop.iterations + 1))
    assert torch.equal(results[-1].score, solver(video).score)
    assert not torch.equal(results[0].background, results[-1].background)
    if not isinstance(solver, Network):
        assert torch.equal(results[1].score, make_solver(iterations=2)(video).score)


@pytest.mark.parametrize("window", [12, 100])
def test_a_call_can_give_only_some_frames(make_solver, window):
    video, solver = busy_clip(), make_solver(window=window)
    some, whole = solver(video, frames=slice(-5, -2)), solver(video)
    for name in ("background", "score"):
        torch.testing.assert_close(getattr(some, name), getattr(whole, name)[:, :, -5:-2])
    assert torch.equal(some.motion, whole.motion[:, -5:-2])
