"""Clips and measures that several test files share."""

import torch

from torch_lrmod.synthetic import moving_objects, small_targets


def busy_clip(length=16, size=(48, 64), channels=1, seed=0, **options):
    """Objects and a small target, so that every solver finds something."""
    scene = moving_objects(length, size, channels=channels, speed=4, seed=seed, **options)
    spot = small_targets(length, size, widths=(1.0,), snr=40, noise=0.01, speed=3, seed=seed)
    return scene.video + (spot.video - spot.background)


def f_measure(mask, truth):
    return float(2 * (mask & truth).sum() / (mask.sum() + truth.sum()))


def assert_same_scores(actual, expected, tolerance=0.02):
    """Equal but for the few pixels at which rounding tips a hard decision."""
    close = torch.isclose(actual.score, expected.score, rtol=tolerance, atol=tolerance)
    assert close.float().mean() > 0.998
    assert (actual.mask != expected.mask).sum() <= 0.005 * expected.mask.sum()
