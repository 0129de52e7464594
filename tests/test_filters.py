import numpy as np
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from torch_lrmod.background.clip import Clip
from torch_lrmod.frames import Frames
from torch_lrmod.functional import filters, robust
from torch_lrmod.functional.extremes import larger, smaller

sizes = st.tuples(st.integers(1, 13), st.integers(1, 13))


@given(sizes)
def test_filters_match_scipy(size):
    image = torch.randn(size, dtype=torch.float64)
    taps = np.array([1, 0, 3, 0, 1]) / 5
    ring = np.pad(np.zeros((3, 3)), 1, constant_values=1)
    pairs = [
        (filters.blur(image, 2, 3), ndimage.convolve(image, np.outer(taps, taps), mode="nearest")),
        (filters.dilate(image, 2), ndimage.maximum_filter(image, 5, mode="nearest")),
        (filters.erode(image), ndimage.minimum_filter(image, 3, mode="nearest")),
        (filters.ring_max(image), ndimage.maximum_filter(image, footprint=ring, mode="nearest")),
    ]
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, atol=1e-12)


@given(sizes, st.integers(1, 4))
def test_resampling_matches_torch(size, factor):
    small = torch.randn(1, 1, *size)
    large = F.interpolate(small, scale_factor=factor, mode="bilinear")
    torch.testing.assert_close(filters.smooth_up(small, factor, large), large)
    torch.testing.assert_close(
        filters.repeat_up(small, factor, large), F.interpolate(small, scale_factor=factor)
    )
    torch.testing.assert_close(filters.mean_pool(large, factor), F.avg_pool2d(large, factor))
    torch.testing.assert_close(
        filters.max_pool(small, factor), F.max_pool2d(small, factor, ceil_mode=True)
    )


@given(st.tuples(st.integers(2, 9), st.integers(2, 9)))
def test_doubling_and_sharpening_match_torch_and_scipy(size):
    image = torch.randn(1, 1, *size, dtype=torch.float64)
    cubic = F.interpolate(image, [2 * n - 1 for n in size], mode="bicubic", align_corners=True)
    torch.testing.assert_close(filters.double(image), cubic)
    taps = np.outer([-0.3, 1.6, -0.3], [-0.1, 1.2, -0.1])
    sharp = filters.sharpen(image, *image.new_tensor([0.1, 0.3]))
    np.testing.assert_allclose(sharp[0, 0], ndimage.convolve(image[0, 0], taps, mode="nearest"))


def test_a_hole_is_filled_from_its_surroundings():
    ramp, weight = torch.linspace(0, 1, 64).expand(64, 64), torch.ones(64, 64)
    weight[20:36, 24:40] = 0
    filled = filters.fill_holes(ramp + 100 * (1 - weight), weight)
    assert (filled - ramp).abs().max() < 0.1
    assert torch.equal(filled * weight, ramp * weight)


@given(st.integers(0, 26), st.integers(0, 13), st.sampled_from([-50.0, 50.0]))
def test_remedian_ignores_a_run_of_outliers_shorter_than_half(start, count, outlier):
    values = torch.rand(27)
    values[start : start + count] = outlier
    assert 0 <= robust.remedian(values, torch.ones(27), 0)[0] <= 1


@given(st.lists(st.booleans(), min_size=9, max_size=9))
def test_remedian_returns_a_value_that_is_present(present):
    values, weight = torch.arange(1.0, 10), torch.tensor(present).float()
    estimate, known = robust.remedian(values, weight, 0)
    assert known == any(present)
    assert estimate in (values[weight > 0] if any(present) else [0])


def test_gain_is_found_despite_a_large_object():
    reference = torch.rand(500)
    frame = 1.4 * reference - 0.2 + 0.005 * torch.randn(500)
    frame[:125] = 0.9
    gain, offset = robust.fit_gain(frame, reference, torch.ones(500))
    torch.testing.assert_close(
        torch.cat([gain, offset]), torch.tensor([1.4, -0.2]), atol=0.01, rtol=0
    )


@given(st.sampled_from([(larger, torch.maximum), (smaller, torch.minimum)]), st.booleans())
def test_extremes_are_torchs_with_ties_and_broadcasting(pair, scalar):
    a = (torch.randn(6, 7) * 2).round().div(3).requires_grad_()
    b = (torch.randn(() if scalar else (7,)) * 2).round().div(3).requires_grad_()
    (ours, theirs), weights = (function(a, b) for function in pair), torch.randn(6, 7)
    assert torch.equal(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(x, (a, b), weights) for x in (ours, theirs)))


@given(sizes, st.integers(1, 5), st.booleans(), st.booleans())
def test_bytes_are_pooled_as_floats_are(size, factor, luma, gaps):
    video = torch.randint(256, (2, 3, 3, *size), dtype=torch.uint8)
    valid = torch.rand(2, 1, 3, *size) > 0.3 if gaps else None
    clips = (Clip.robust(Frames(x, valid), rgb=True, ask=True) for x in (video, video.float()))
    torch.testing.assert_close(*(clip.pooled(factor, luma) for clip in clips), atol=0, rtol=0)
