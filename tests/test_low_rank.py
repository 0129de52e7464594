import numpy as np
import pytest
import tensorly
import tensorly.tenalg.proximal
import torch
from hypothesis import given
from hypothesis import strategies as st

from torch_lrmod import functional as ops
from torch_lrmod.functional.subspace import weighted_project


def randn(*shape):
    return torch.randn(shape, dtype=torch.float64)


def random_cores(modes):
    ranks = [rank for rank, _ in modes]
    return [
        randn(2, rank, size, ranks[(k + 1) % len(modes)]) for k, (rank, size) in enumerate(modes)
    ]


rings = st.lists(st.tuples(st.integers(1, 3), st.integers(1, 4)), min_size=2, max_size=5)


def test_projection_is_least_squares():
    basis, matrix = randn(20, 3), randn(20, 7)
    np.testing.assert_allclose(
        ops.project(basis, matrix), np.linalg.lstsq(basis.numpy(), matrix.numpy())[0], atol=1e-8
    )


def test_scaled_gradient_step_goes_that_share_of_the_way_to_least_squares():
    basis, start, matrix = randn(20, 3), randn(3, 7), randn(20, 7)
    expected = 0.7 * start.numpy() + 0.3 * np.linalg.lstsq(basis.numpy(), matrix.numpy())[0]
    np.testing.assert_allclose(
        ops.scaled_gradient_step(basis, start, matrix, 0.3), expected, atol=1e-8
    )


def test_projection_onto_a_deficient_basis_is_right(device):
    column = torch.randn(50, 1, device=device)
    basis = column.expand(50, 3)
    torch.testing.assert_close(
        basis @ ops.project(basis, 2 * column), 2 * column, atol=0.1, rtol=0.05
    )


@pytest.mark.parametrize("sample", [ops.sample_evenly, ops.sample_scattered])
@given(size=st.integers(1, 5000), count=st.integers(1, 300))
def test_samples_are_distinct_and_in_range(sample, size, count):
    indices = sample(size, count)
    assert len(indices.unique()) == min(size, count)
    assert 0 <= indices.min() <= indices.max() < size


def test_cur_merge_is_the_pseudo_inverse_formula():
    column_basis, column_coefficients = randn(30, 3), randn(3, 6)
    rows, row_basis, row_coefficients = ops.sample_scattered(30, 9), randn(9, 3), randn(3, 12)
    columns = column_basis @ column_coefficients
    expected = columns @ torch.linalg.pinv(columns[rows], rtol=1e-10) @ row_basis @ row_coefficients
    merged = column_basis @ ops.cur_merge(column_basis, rows, row_basis, row_coefficients)
    torch.testing.assert_close(merged, expected)


@given(rings)
def test_contraction_matches_tensorly(modes):
    cores = random_cores(modes)
    for clip, found in enumerate(ops.ring_contract(cores)):
        expected = tensorly.tr_to_tensor([core[clip].numpy() for core in cores])
        np.testing.assert_allclose(found, expected, atol=1e-9)


@given(rings)
def test_a_sweep_solves_each_cores_ridge_problem_in_turn(modes):
    cores, anchors, pull = random_cores(modes), random_cores(modes), 0.5
    tensor = randn(2, *(size for _, size in modes))
    found = ops.ring_sweep(tensor, cores, anchors, pull)

    expected = [core[1].numpy() for core in cores]
    for k, core in enumerate(expected):
        units = np.eye(core.size).reshape(-1, *core.shape)
        design = np.stack(
            [tensorly.tr_to_tensor([*expected[:k], u, *expected[k + 1 :]]).ravel() for u in units]
        )
        rhs = design @ tensor[1].numpy().ravel() + pull * anchors[k][1].numpy().ravel()
        expected[k] = np.linalg.solve(design @ design.T + pull * np.eye(core.size), rhs).reshape(
            core.shape
        )
        np.testing.assert_allclose(found[k][1], expected[k], atol=1e-6)


def test_sweeps_from_the_standard_start_recover_a_planted_ring():
    tensor = ops.ring_contract(random_cores([(1, 12), (3, 14), (2, 10)]))
    cores = ops.ring_start(tensor, (1, 3, 2))
    for _ in range(10):
        cores = ops.ring_sweep(tensor, cores, cores, 1e-6)
    torch.testing.assert_close(ops.ring_contract(cores), tensor, atol=1e-4, rtol=0)


@pytest.mark.parametrize("mode", range(3))
def test_shrinking_an_unfolding_matches_tensorly(mode):
    core = randn(1, 3, 5, 4)
    shrunk = tensorly.tenalg.proximal.svd_thresholding(tensorly.unfold(core[0].numpy(), mode), 2.5)
    expected = tensorly.fold(shrunk, mode, core.shape[1:])
    np.testing.assert_allclose(ops.shrink_unfolding(core, mode, 2.5)[0], expected, atol=1e-9)


@given(
    st.tuples(*[st.integers(1, 13)] * 3), st.integers(1, 5), st.integers(1, 3), st.integers(1, 6)
)
def test_nct_inverts(shape, patch, side, depth):
    video = randn(2, 2, *shape)
    groups = ops.match_patches(video, patch, side, depth, search=4)
    torch.testing.assert_close(ops.nct_inverse(ops.nct(video, groups), groups), video)


def test_nct_groups_a_patch_with_its_twin():
    video = randn(1, 1, 4, 16, 16)
    video[..., 6:10, 2:6] = video[..., :4, :4] + 0.01
    mosaic = ops.nct(video, ops.match_patches(video, patch=4, side=2, depth=4, search=6))[0, 0, 0]
    torch.testing.assert_close(mosaic[:4, :4, :, 0], video[0, 0, :, :4, :4].movedim(0, -1))
    torch.testing.assert_close(mosaic[:4, 4:, :, 0], video[0, 0, :, 6:10, 2:6].movedim(0, -1))


@given(st.integers(0, 999), st.integers(1, 4))
def test_a_weighted_projection_matches_least_squares(seed, rank):
    torch.manual_seed(seed)
    basis, rows, weight = (torch.rand(*s).double() for s in ((20, rank), (5, 20), (5, 20)))
    root = weight.sqrt()[..., None]
    expected = torch.linalg.lstsq(root * basis, root * rows[..., None]).solution[..., 0]
    torch.testing.assert_close(weighted_project(basis, rows, weight, 0), expected)
