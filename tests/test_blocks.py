"""The ways of saving time change no result."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import assert_same_scores, busy_clip

from torch_lrmod import blocks
from torch_lrmod.functional.filters import double
from torch_lrmod.motion import affine
from torch_lrmod.motion.mosaic import Mosaic, Placement
from torch_lrmod.motion.warp import read, read_nearest, sampling_grid, warp
from torch_lrmod.pages import allocate


@given(st.integers(1, 300), st.integers(1, 2000), st.integers(1, 8))
def test_blocks_cover_each_frame_once(length, side, weight):
    runs = blocks.blocks(length, torch.empty(()).expand(1, 1, length, side, side), weight)
    assert [t for run in runs for t in range(run.start, run.stop)] == list(range(length))
    assert all(run.stop > run.start for run in runs)


@pytest.mark.parametrize(("pan", "holes"), [(0, False), (0, True), (2, False), (2, True)])
def test_the_size_of_a_block_changes_nothing(make_practical, pan, holes, monkeypatch):
    video, solver = busy_clip(27, (49, 66), channels=3, pan=(pan, 0)), make_practical(window=21)
    if holes:
        video[..., 4, 10:20, :9] = torch.nan
    expected = solver(video)
    monkeypatch.setattr(blocks, "_CPU_PIXELS", 30_000)
    out = solver(video)
    assert_same_scores(out, expected)
    torch.testing.assert_close(out.background, expected.background, atol=5e-3, rtol=0)


def test_gradients_pass_through_blocks(make_default, monkeypatch):
    def gradient():
        video = busy_clip().double().requires_grad_()
        return torch.autograd.grad(make_default()(video).score.tanh().sum(), video)

    expected = gradient()
    monkeypatch.setattr(blocks, "_CPU_PIXELS", 30_000)
    torch.testing.assert_close(gradient(), expected)


@pytest.mark.parametrize("pan", [0, 2])
def test_a_whole_clip_gives_what_a_mask_of_ones_does(make_solver, pan):
    video = busy_clip(channels=3, pan=(pan, 0))
    valid, original = torch.ones(48, 64, dtype=torch.bool), video.clone()
    assert_same_scores(make_solver()(video), make_solver()(video, valid=valid), 1e-3)
    assert torch.equal(video, original)


def test_a_large_tensor_outlives_the_call_that_made_it():
    first, second = (allocate(torch.empty(0), (3, 4_000_001)).fill_(value) for value in (1, 2))
    assert (first.shape, first.mean(), second.mean()) == ((3, 4_000_001), 1, 2)


def waves(x, y):
    return torch.sin(0.7 * x + 0.2 * y) + torch.cos(0.5 * y)


@given(st.floats(-3, 3), st.floats(-3, 3), st.floats(-0.1, 0.1))
def test_a_warp_reads_a_smooth_image_to_within_a_few_percent(across, down, roll):
    y, x = torch.arange(41.0)[:, None] - 20, torch.arange(36.0) - 17.5
    maps = torch.tensor([[[[1, -roll, across], [roll, 1, down]]]])
    view = warp(waves(x, y)[None, None, None], maps, (21, 20))[0, 0, 0]
    y, x = y[10:-10], x[8:-8]
    assert (view - waves(x - roll * y + across, roll * x + y + down)).abs().max() < 0.04


@given(st.integers(1, 4), st.sampled_from([1, 3]))
def test_a_mosaic_shows_each_frame_its_own_canvas_alone(count, stride):
    images, known = torch.rand(2, 3, count, 12, 15), torch.rand(2, 1, count, 12, 15).round()
    owner, maps = torch.randint(count, (2, 6)), affine.translation(6 * torch.randn(2, 6, 2))
    placement = Placement(maps, owner[..., None, None])
    view, seen = Mosaic.warpable(images, known).view(placement, (9, 10), stride)
    images, known = (torch.stack([x[b, :, owner[b]] for b in (0, 1)]) for x in (images, known))
    grid = sampling_grid(maps, (9, 10), (12, 15), stride)
    assert torch.equal(seen, read_nearest(known, grid))
    # In the first pixel beyond the border, the two continue the image a little differently.
    beyond = (grid.abs() - 1) * torch.tensor([14 / 2, 11 / 2])
    compared = ((beyond <= 0) | (beyond >= 1)).all(-1)[:, None]
    assert ((view - read(double(images), grid)) * compared).abs().max() < 1e-4
