"""The solvers on scenes whose answer is known."""

import pytest
import torch
from scenes import f_measure

from torch_lrmod import RobustCUR, TensorRingTV, detections
from torch_lrmod.synthetic import landscape, moving_objects, small_targets


def low_rank(length, size, patterns):
    time = torch.arange(length)[:, None, None]
    changes = (0.04 * p * torch.sin(time / (5 + 4 * k) + k) for k, p in enumerate(patterns))
    return landscape(size) + sum(changes)


def relative_error(found, planted):
    """Relative to how the background changes, which is all that a median would miss."""
    return float((found - planted).norm() / (planted - planted.mean(2, keepdim=True)).norm())


def planted_spikes():
    background = low_rank(100, (64, 64), torch.randn(2, 64, 64))
    sparse = (torch.rand(background.shape) < 0.002) * torch.randn(background.shape).sign()
    return background, sparse


@pytest.mark.parametrize(
    "solver",
    [RobustCUR(4, iterations=10), RobustCUR.paper(3, cutoff=0.05, iterations=20, step=1.0)],
    ids=["default", "paper"],
)
def test_robust_cur_recovers_low_rank_plus_sparse(solver):
    background, sparse = planted_spikes()
    out = solver(background + sparse)
    assert (out.background - background).abs().median() < 1e-3
    assert f_measure(out.foreground.abs() > 0.5, sparse != 0) > 0.98


def test_the_papers_ablations_each_cost_accuracy():
    background, sparse = planted_spikes()

    def error(**switches):
        solver = RobustCUR.paper(3, cutoff=0.05, step=0.3, iterations=6, **switches)
        return (solver(background + sparse).background - background).abs().median()

    assert error() < error(projected=False)
    assert error() < error(reweighted=False)


def test_the_ring_recovers_low_rank_plus_objects():
    y, x = torch.linspace(-1, 1, 64)[:, None], torch.linspace(-1, 1, 96)
    background = low_rank(60, (64, 96), [x * y, torch.cos(3 * x).expand(64, -1)])
    objects = moving_objects(60, (64, 96), channels=1, speed=4).mask
    out = TensorRingTV(iterations=6)(torch.where(objects, 1.0, background))
    assert relative_error(out.background, background) < 0.25
    assert f_measure(out.mask, objects) > 0.93


@pytest.mark.parametrize(
    ("solver", "least_f"),
    [(TensorRingTV(), 0.9), (TensorRingTV.paper(), 0.6)],
    ids=["default", "paper"],
)
def test_flicker_is_dynamic_background_and_not_an_object(solver, least_f):
    scene = moving_objects(40, (90, 160), speed=6, noise=0.002)
    flicker = (torch.rand(scene.mask.shape) < 0.003) & ~scene.mask
    out = solver(scene.video + 0.2 * flicker)
    assert f_measure(out.mask, scene.mask) > least_f
    assert out.mask[flicker].float().mean() < 0.2
    assert out.dynamic[:, :1][flicker].median() > 0.1
    assert (out.background - scene.background).abs().median() < 0.01


@pytest.mark.parametrize(("width", "snr"), [(0.3, 30), (1, 5), (2, 5), (3.5, 5), (1, 50), (5, 30)])
def test_fast_targets_of_any_size_are_outlined_and_located(width, snr):
    scene = small_targets(40, (160, 192), widths=(width, width), snr=snr, speed=9, noise=0.02)
    out = RobustCUR()(scene.video)
    found = [frame["centroids"] for frame in detections(out)[0]]
    errors = [
        torch.cdist(true, c).amin(1) for true, c in zip(scene.centres, found, strict=True) if len(c)
    ]
    errors = torch.cat(errors)
    assert (errors < 2).sum() >= 0.9 * 80
    assert errors[errors < 2].mean() < 0.5
    if width >= 1:  # a narrower spot between two pixels has no pixel above half its peak
        assert (out.mask & scene.mask).sum() / (out.mask | scene.mask).sum() >= 0.6


def test_a_path_reveals_targets_that_single_frames_do_not():
    scene = small_targets(60, (128, 192), widths=(1, 1), snr=2.8, speed=1, noise=0.03)
    lone = RobustCUR()
    lone.head.path_weight.log.fill_(-20)
    frames_found = [
        (s(scene.video).mask & scene.mask).flatten(3).any(3).sum() for s in (RobustCUR(), lone)
    ]
    assert frames_found[0] > 40
    assert frames_found[1] < 20


@pytest.mark.parametrize(
    ("polarity", "lanes"), [("bright", [1, 0]), ("dark", [0, 1]), ("both", [1, 1])]
)
def test_polarity(polarity, lanes):
    scene = small_targets(30, (64, 96), widths=(1.2, 1.2), snr=20, speed=2)
    mask = RobustCUR(polarity=polarity)(scene.video).mask
    assert [half.flatten(3).any(3).float().mean().round() for half in mask.chunk(2, 3)] == lanes


@pytest.mark.parametrize("pan", [(0.4, 0.1), (3, -1), (11, 2)])
def test_small_targets_from_a_panning_camera(pan):
    scene = small_targets(60, (160, 192), pan=pan, speed=2, snr=15)
    assert f_measure(RobustCUR()(scene.video).mask, scene.mask) > 0.75


@pytest.mark.parametrize("pan", [(0, 0), (1, 0.5), (-3, 1), (-6, 1), (6, 1), (8, -2)])
def test_objects_from_a_panning_camera(pan):
    scene = moving_objects(60, (120, 160), pan=pan, speed=4)
    assert f_measure(TensorRingTV()(scene.video).mask, scene.mask) > 0.88
