"""Plain matrices and tensors, against what was planted in them."""

import numpy as np
import pytest
import tensorly
import torch
from footage import lrmod
from hypothesis import given
from hypothesis import strategies as st
from torch_lrmod.unrolled import RobustPCANet, RobustTensorRingNet, load, save

from torch_lrmod import RobustCUR, RobustPCA, RobustTensorRing
from torch_lrmod.synthetic import planted_matrix, planted_ring


def error(found, truth):
    return float((torch.as_tensor(found) - truth).norm() / truth.norm())


@given(
    st.sampled_from([(60, 60), (50, 300), (900, 120)]),
    st.integers(1, 4),
    st.sampled_from([(0.25, 0), (0.1, 0.3)]),
    st.sampled_from([1, 50]),
    st.sampled_from([(torch.float32, 1e-5), (torch.float64, 1e-9)]),
    st.integers(0, 999),
)
def test_a_matrix_and_its_rank_are_recovered(shape, rank, shares, condition, precision, seed):
    outliers, missing = shares
    observed, truth = planted_matrix(
        shape, rank, outliers, condition=condition, missing=missing, seed=seed
    )
    out = RobustPCA()(observed.to(precision[0]))
    assert out.converged
    assert error(out.low_rank, truth) < precision[1]
    assert error(out.sparse, (observed - truth).nan_to_num()) < 1e-4
    assert out.factors[0].shape == (shape[0], rank)
    torch.testing.assert_close(out.factors[0] @ out.factors[1], out.low_rank, atol=1e-4, rtol=0)


@pytest.mark.parametrize("unit", [1e-20, 1e20])
@pytest.mark.parametrize("gross", [1, 1e6])
def test_neither_units_nor_the_size_of_outliers_matter(unit, gross):
    observed, truth = planted_matrix((80, 70), 3)
    one_sided = truth + gross * (observed - truth).abs()
    assert error(RobustPCA(3)((unit * one_sided).float()).low_rank.double() / unit, truth) < 1e-5


def test_a_part_that_the_samples_miss_is_found_in_the_whole():
    observed, truth = planted_matrix((400, 400), 2, 0.05)
    block = torch.zeros(400, 400)
    block[:300, :300] = 1
    assert error(RobustPCA(3)(observed + block).low_rank, truth + block) < 1e-9


def test_it_stops_at_dense_noise_and_measures_that():
    observed, truth = planted_matrix((200, 150), 4, 0.2, noise=0.01)
    left, values, right = np.linalg.svd(planted_matrix((200, 150), 4, 0, noise=0.01)[0].numpy())
    out = RobustPCA()(observed)
    assert error(out.low_rank, truth) < 1.5 * error(left[:, :4] * values[:4] @ right[:4], truth)
    assert out.converged
    assert out.iterations < 40
    assert 0.007 < out.noise < 0.025


def test_numpy_batches_are_split_each_as_it_would_be_alone():
    problems = [planted_matrix((50, 60), rank, seed=rank) for rank in (1, 2, 3, 4)]
    observed, truth = (torch.stack(x).view(2, 2, 50, 60) for x in zip(*problems, strict=True))
    valid = np.random.default_rng(0).random((50, 60)) > 0.1
    out = RobustPCA()(np.where(valid, observed, 1e9), valid=valid)
    assert isinstance(out.low_rank, np.ndarray)
    assert error(out.low_rank, truth) < 1e-9
    assert out.factors[1].any(-1).sum(-1).tolist() == [[1, 2], [3, 4]]
    assert not out.sparse[..., ~valid].any()


@pytest.mark.parametrize(
    "solver", [RobustPCA(2), RobustPCA(5, iterations=2), RobustTensorRing(1, starts=2)]
)
def test_a_failure_is_reported(solver):
    assert not solver(planted_matrix((1, 60, 60), 5).observed).converged


@pytest.mark.parametrize("solver", [RobustPCA(), RobustPCA(2), RobustTensorRing((1, 2))])
def test_what_is_unknown_is_zero_and_never_nan(solver):
    observed, truth = planted_matrix((4, 40, 50), 2, 0.05)
    observed[0, 7], truth[0, 7], observed[1], observed[2] = torch.nan, 0, 0, torch.nan
    observed[3], truth[1:3], truth[3] = 5, 0, 5
    out = solver(observed)
    torch.testing.assert_close(out.low_rank, truth)
    assert out.sparse.isfinite().all()


@pytest.mark.parametrize(
    ("solver", "given", "message"),
    [
        (RobustPCA(), torch.ones(5), r"expected matrices"),
        (RobustPCA(), torch.ones(0, 5), "no empty dimension"),
        (RobustPCA(6), torch.ones(5, 9), r"rank: expected at most 5"),
        (RobustTensorRing((2, 2, 2)), torch.ones(4, 5, 6), r"tensor\[None\]"),
        (RobustTensorRing(9), torch.ones(1, 2, 3, 4), "ranks: expected at most"),
    ],
)
def test_bad_input_is_named(solver, given, message):
    with pytest.raises(ValueError, match=message):
        solver(given)


@pytest.mark.parametrize(("shape", "ranks"), [((20, 24, 18), (2, 3, 4)), ((10, 11, 12, 13), 2)])
def test_a_ring_is_recovered_though_some_starts_stick(shape, ranks):
    observed, truth = planted_ring((6, *shape), ranks, missing=0.1, seed=3)
    out = RobustTensorRing(ranks)(observed.float())
    assert out.converged.all()
    assert max(map(error, out.low_rank, truth, strict=True)) < 1e-5
    assert error(tensorly.tr_to_tensor([core[0].numpy() for core in out.factors]), truth[0]) < 1e-5
    assert not RobustTensorRing(ranks, starts=1)(observed.float()).converged.all()


@pytest.mark.parametrize("solver", [RobustPCA(2), RobustTensorRing((1, 2))])
def test_the_gradient_along_the_low_rank_part_is_that_of_scaling_it(solver):
    observed, truth = planted_matrix((1, 40, 30), 2)
    weights = torch.randn_like(truth)
    (solver(observed.requires_grad_()).low_rank * weights).sum().backward()
    assert (observed.grad * truth).sum() == pytest.approx((weights * truth).sum().item(), rel=1e-3)


@pytest.mark.parametrize(
    ("classic", "kind"), [(RobustPCA, RobustPCANet), (RobustTensorRing, RobustTensorRingNet)]
)
def test_an_untrained_network_is_its_solver_and_saves(classic, kind, tmp_path):
    observed = planted_matrix((2, 30, 40), 2).observed
    expected, network = classic(2, iterations=4, tolerance=None)(observed).low_rank, kind(2, 4)
    stages = network.stages(observed)
    assert torch.equal(stages[3].low_rank, expected)
    with network.cut_to(2):
        assert torch.equal(stages[1].low_rank, network(observed).low_rank)
    save(network, tmp_path / "net.safetensors")
    assert torch.equal(load(tmp_path / "net.safetensors")(observed).low_rank, expected)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_network_learns_from_a_users_pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, arrays in planted_matrix((20, 40, 40), 2, 0.2)._asdict().items():
        np.save(name, arrays.float().numpy())
    data = "{class_path: torch_lrmod.training.data.OwnPairs, init_args: {observed: observed.npy, "
    data += "low_rank: low_rank.npy, steps: 60, batch_size: 4}}"
    options = "--model.network.rank", 2, "--model.network.stages", 6, "--trainer.max_epochs", 1
    assert lrmod("train", "--config", "planted", "--data", data, *options) == 0
    observed, truth = planted_matrix((8, 80, 80), 2, 0.2, seed=1)
    learned, fixed = (
        load(next(tmp_path.rglob("weights.*"))),
        RobustPCANet(2, 6).requires_grad_(False),
    )
    assert error(learned(observed).low_rank, truth) < error(fixed(observed).low_rank, truth) / 3


@pytest.mark.parametrize("rank", [None, 3])
def test_the_published_cur_returns_a_clean_low_rank_clip(rank):
    clip = (torch.randn(40, 3) @ torch.randn(3, 1024)).view(40, 32, 32)
    assert error(RobustCUR.paper(rank)(clip).background, clip) < 1e-3
