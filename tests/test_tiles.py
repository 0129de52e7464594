"""The spot prox on the tiles that promise a target."""

import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import assert_same_scores
from torch_lrmod.unrolled import LowRankLayer, RobustCURNet, export_onnx
from torch_lrmod.unrolled.prox import trim
from torch_lrmod.unrolled.tiles import CONTEXT, TILE, Tiles, tile_count

from torch_lrmod import RobustCUR
from torch_lrmod.synthetic import small_targets

SIZE = 181, 186  # about the smallest frame that is not shown whole


def tiled(**options):
    return RobustCURNet.pretrained(coverage=1 / 32, **options)


def scene(seed=0, length=12, size=SIZE):
    return small_targets(length, size, widths=(1.0, 2.0), snr=8, speed=2, seed=seed)


@given(st.integers(17, 100), st.integers(33, 100))
def test_a_change_lands_once_on_each_pixel_of_a_chosen_tile(height, width):
    rows, columns = -(-height // TILE), -(-width // TILE)
    promise = torch.stack([torch.randperm(rows * columns) for _ in range(6)]).float()
    promise, image = promise.view(2, 1, 3, rows, columns), torch.rand(2, 1, 3, height, width)
    tiles = Tiles.choose(promise, 5, (height, width))
    chosen = (promise >= rows * columns - 5).repeat_interleave(TILE, 3).repeat_interleave(TILE, 4)
    expected = image + image * chosen[..., :height, :width]
    torch.testing.assert_close(tiles.add(image, trim(tiles.cut(image, 1), CONTEXT)), expected)
    cells = image[..., ::2, ::2]
    spread = cells.repeat_interleave(2, 3).repeat_interleave(2, 4)[..., :height, :width]
    assert torch.equal(tiles.cut(cells, 2), tiles.cut(spread, 1)[..., ::2, ::2])


def test_tiles_that_tie_for_the_last_place_are_left_alone():
    promise, image = torch.zeros(1, 1, 1, 4, 4), torch.zeros(1, 1, 1, 64, 64)
    promise[..., 1, 2] = 1
    tiles = Tiles.choose(promise, 5, (64, 64))
    assert tiles.add(image, torch.ones(1, 1, 5, TILE, TILE)).sum() == TILE**2


def test_a_margin_changes_nothing_within_it():
    prox = RobustCURNet.pretrained().prox
    cues, score = torch.randn(1, prox.cues, 2, 32, 32), torch.randn(1, 1, 2, 64, 64)
    expected = trim(prox(cues, score), 24)
    torch.testing.assert_close(prox(cues, score, margin=12), expected, atol=1e-3, rtol=1e-4)


def test_tiles_find_what_whole_frames_do():
    assert tile_count(SIZE, tiled().coverage) is not None
    video = scene(length=24).video
    some, whole = tiled()(video).mask, RobustCURNet.pretrained(coverage=1)(video).mask
    assert (some & whole).sum() > 0.85 * (some | whole).sum() > 200


def test_more_targets_than_tiles_are_all_found():
    video = 0.01 * torch.randn(12, *SIZE)
    for t in range(12):
        video[t, 10:130:24, 5 + 2 * t : 125 : 24][:, :4] += 1
    assert (tiled()(video).mask[0, 0] | (video < 0.5)).all()


def test_tiles_depend_on_neither_units_nor_company():
    video, network = scene().video, tiled()
    both = network(torch.cat([scene(1).video, 300 * video - 40]))
    assert_same_scores(both._replace(score=both.score[1:], mask=both.mask[1:]), network(video))


def test_a_prox_in_training_sees_whole_frames():
    video, network = scene().video, tiled().requires_grad_()
    whole = RobustCURNet.pretrained(coverage=1)(video)
    assert_same_scores(network.train()(video), whole)
    assert (network.eval()(video).score - whole.score).abs().mean() > 1


def test_an_untrained_prox_changes_nothing_on_tiles():
    network = RobustCURNet(prox=True, coverage=0.01).eval()
    assert torch.equal(network(scene().video).score, RobustCUR()(scene().video).score)


@pytest.mark.parametrize("coverage", [0, 1.5, torch.nan])
def test_a_coverage_that_is_no_share_is_refused(coverage):
    with pytest.raises(ValueError, match="coverage"):
        RobustCURNet.pretrained(coverage=coverage)


def test_tiles_never_wait_for_the_host():
    video = torch.empty(2, 1, 12, *SIZE, device="meta")
    assert tiled(align=True)(video).score.shape == video.shape


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
@pytest.mark.slow
def test_tiles_export(tmp_path):
    layer = LowRankLayer(tiled(align=False), 1, ("score",))
    export_onnx(layer, scene().video, tmp_path / "net.onnx")
    video = scene(1).video
    (out,) = onnxruntime.InferenceSession(tmp_path / "net.onnx").run(None, {"clips": video.numpy()})
    assert torch.isclose(torch.tensor(out), layer(video), 0.02, 0.02).float().mean() > 0.998
