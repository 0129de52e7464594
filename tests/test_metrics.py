import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from torch_lrmod.training import Label
from torch_lrmod.training.labels import boxes_around
from torch_lrmod.training.losses import ObjectLoss, TargetLoss
from torch_lrmod.training.metrics import ROC3D, CDnetScores, IoU, RingPaperScores, TargetDetection
from torchmetrics.functional import classification as reference


def spots(seed):
    """Scores, and one centroid a frame, some on the border."""
    random = np.random.default_rng(seed)
    score, centres = random.normal(-2, 1, (12, 30, 36)), np.zeros((12, 30, 36), bool)
    centres[range(12), random.integers(30, size=12), random.integers(36, size=12)] = True
    score += np.roll(centres, 1, 2) * random.uniform(0, 5, (12, 1, 1))
    points = torch.tensor(np.argwhere(centres)[:, [0, 2, 1]]).float()
    return torch.tensor(score).float(), centres, boxes_around(points, 1)


def by_the_protocol(detected, centres):
    found = ndimage.maximum_filter(detected, (1, 3, 3), mode="constant")[centres]
    near = ndimage.maximum_filter(centres, (1, 9, 9), mode="constant")
    return found.mean(), (detected & ~near).mean()


@given(st.integers(0, 999))
def test_pixel_figures_match_torchmetrics_and_skip_ignored_pixels(seed):
    torch.manual_seed(seed)
    mask, labels = torch.rand(2, 500) > 0.6, torch.randint(3, (2, 500))
    metrics = CDnetScores(), IoU(), RingPaperScores()
    for metric in metrics:
        for row in range(2):
            metric.update(mask[row], labels[row])
    seven, iou, ring = (metric.compute() for metric in metrics)

    found, truth = (x[labels != Label.IGNORED].long() for x in (mask, labels))
    recall = reference.binary_recall(found, truth)
    specificity = reference.binary_specificity(found, truth)
    f1, f2 = (
        reference.binary_f1_score(1 - found, 1 - truth),
        reference.binary_f1_score(found, truth),
    )
    expected = [recall, specificity, 1 - specificity, 1 - recall]
    expected += [100 - 100 * reference.binary_accuracy(found, truth)]
    expected += [reference.binary_precision(found, truth), f2]
    expected += [reference.binary_jaccard_index(found, truth), f1, f2, 2 / (1 / f1 + 1 / f2)]
    actual = [*seven.values(), iou, *ring.values()]
    torch.testing.assert_close(torch.stack(actual).float(), torch.stack(expected))


def test_a_score_is_not_taken_for_a_mask():
    with pytest.raises(TypeError, match="boolean"):
        IoU().update(torch.randn(4), torch.ones(4))


@given(st.integers(0, 999))
def test_pd_and_fa_follow_nudt_mirsdts_protocol(seed):
    score, centres, boxes = spots(seed)
    metric = TargetDetection(false_alarms=1e-3)
    metric.update(score[:5], boxes[:5])
    metric.update(score[5:], boxes[5:] - torch.tensor([5, 0, 0, 0, 0]))
    figures = {name: value.item() for name, value in metric.compute().items()}

    assert (figures["pd"], figures["fa"]) == pytest.approx(
        by_the_protocol(score.numpy() > 0, centres)
    )
    levels = np.sort(score.numpy().ravel())[::-1][:60]
    sweep = [by_the_protocol(score.numpy() > level, centres) for level in levels]
    assert figures["pd@1e-3"] == pytest.approx(max(pd for pd, fa in sweep if fa <= 1e-3))
    peaks = ndimage.maximum_filter(score, (1, 3, 3), mode="nearest")[centres]
    clutter = score.numpy()[~ndimage.maximum_filter(centres, (1, 9, 9), mode="constant")]
    outscored = np.mean([(clutter > peak).sum() / score.numel() for peak in peaks])
    assert figures["auc"] == pytest.approx(1 - outscored, abs=1e-3)


def test_pd_fa_and_iou_match_pyirstdmetrics():
    peer = pytest.importorskip("py_irstd_metrics")
    score, centres, boxes = spots(0)
    shooting = peer.ShootingRuleBasedProbabilityDetectionAndFalseAlarmRate()
    overlap = peer.CMMetrics(1, metric_handlers={"iou": peer.IoUHandler(sample_based=False)})
    for frame, truth in zip(score.sigmoid().numpy(), centres, strict=True):
        shooting.update(frame, truth)
        overlap.update(frame, truth)
    ours = TargetDetection()(score, boxes)
    assert ours["pd"] == pytest.approx(shooting.get()["probability_detection"][0])
    assert ours["fa"] == pytest.approx(shooting.get()["false_alarm"][0])
    assert IoU()(score > 0, torch.tensor(centres)) == pytest.approx(overlap.get()["iou"]["binary"])


def test_the_eight_areas_of_the_3d_roc():
    score, centres, boxes = spots(1)
    areas = {name: x.item() for name, x in ROC3D(steps=50)(score.sigmoid(), boxes).items()}
    taus = np.linspace(0, 1, 51)
    pd, fa = np.array([by_the_protocol(score.sigmoid().numpy() >= t, centres) for t in taus]).T
    df = np.trapezoid([0, *pd[::-1], 1], [0, *fa[::-1], 1])
    dt, ft = np.trapezoid(pd, taus), np.trapezoid(fa, taus)
    expected = [df, dt, ft, df + dt, df - ft, dt / ft, dt - ft, df + dt - ft]
    assert list(areas.values()) == pytest.approx(expected, rel=1e-4)
    with pytest.raises(ValueError, match="sigmoid"):
        ROC3D().update(score, boxes)


@pytest.mark.parametrize("loss", [ObjectLoss(), TargetLoss()])
def test_a_loss_pushes_each_pixel_the_right_way_and_leaves_ignored_ones(loss):
    labels = torch.randint(3, (2, 1, 3, 9, 9), dtype=torch.uint8)
    score = torch.randn(labels.shape, requires_grad=True)
    loss(score, labels).backward()
    expected = (labels == Label.BACKGROUND).float() - (labels == Label.OBJECT).float()
    assert torch.equal(score.grad.sign(), expected)
    assert loss(score, torch.full_like(labels, Label.IGNORED)) == 0


def test_a_box_asks_for_its_best_pixel_alone():
    labels = torch.full((1, 1, 2, 8, 8), Label.IGNORED, dtype=torch.uint8)
    labels[..., 2:6, 2:6] = Label.BOX
    score = torch.randn(labels.shape, requires_grad=True)
    TargetLoss()(score, labels).backward()
    best = score == score[..., 2:6, 2:6].amax((3, 4), keepdim=True)
    assert torch.equal(score.grad < 0, best)
    assert not score.grad[~best].any()


@pytest.mark.parametrize("level", [255, 0.5, -1, torch.nan])
def test_labels_that_are_no_label_are_refused(level):
    labels = torch.tensor([0, level]).view(1, 1, 1, 1, 2)
    for judge in (CDnetScores(), IoU(), RingPaperScores()):
        with pytest.raises(ValueError, match="pass mask > 0"):
            judge.update(labels > 300, labels)
    for loss in (ObjectLoss(), TargetLoss()):
        with pytest.raises(ValueError, match="pass mask > 0"):
            loss(torch.zeros(labels.shape), labels)


def test_finding_nothing_is_not_precise_and_counting_nothing_is_no_figure():
    nothing = torch.zeros(4, dtype=torch.bool)
    figures = CDnetScores()(nothing, torch.tensor([0, 0, 1, 1]))
    assert (figures["precision"], figures["recall"], figures["f"]) == (0, 0, 0)
    assert all(x.isnan() for x in CDnetScores()(nothing, torch.full((4,), Label.IGNORED)).values())
