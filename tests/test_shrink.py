import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from torch_lrmod import functional as ops

values = st.floats(-4, 4)
weights = st.floats(0.05, 3)
GRID = torch.linspace(-5, 5, 100_001, dtype=torch.float64)


def assert_minimises(objective, found):
    assert objective(found) <= objective(GRID).min() + 1e-9


@given(values, weights)
def test_soft_shrink_minimises_l1(x, weight):
    found = ops.soft_shrink(torch.tensor(x, dtype=torch.float64), weight)
    assert_minimises(lambda y: (y - x) ** 2 / 2 + weight * y.abs(), found)


@given(values, weights)
def test_reweighted_shrink_minimises_l1_at_fixed_weights(x, cutoff):
    found = ops.reweighted_shrink(torch.tensor(x, dtype=torch.float64), cutoff, epsilon=1e-3)
    weight = cutoff**2 / (abs(x) + 1e-3 * cutoff)
    assert_minimises(lambda y: (y - x) ** 2 / 2 + weight * y.abs(), found)


@given(values, weights)
def test_half_shrink_minimises_the_half_norm(x, weight):
    found = ops.half_shrink(torch.tensor(x, dtype=torch.float64), weight)
    assert_minimises(lambda y: (y - x) ** 2 + weight * y.abs().sqrt(), found)


@pytest.mark.parametrize("width", [0.0, 0.1])
def test_half_shrink_has_finite_gradients_at_zero_and_at_its_jump(width):
    x = torch.tensor([0.0, 1e-20, 54 ** (1 / 3) / 4, 1e6], requires_grad=True)
    weight = torch.tensor(1.0, requires_grad=True)
    ops.half_shrink(x, weight, width).sum().backward()
    assert x.grad.isfinite().all()
    assert weight.grad.isfinite()


def test_only_a_gate_gives_the_weight_a_gradient_from_below_the_jump():
    weight = torch.tensor(1.0, requires_grad=True)
    hard, soft = (ops.half_shrink(torch.tensor(0.9), weight, width) for width in (0.0, 0.1))
    assert torch.autograd.grad(hard, weight)[0] == 0
    assert torch.autograd.grad(soft, weight)[0] < -0.1


def tv_by_bounded_least_squares(x, axis_weights):
    """The dual problem, handed to SciPy."""
    basis = np.eye(x.size).reshape(-1, *x.shape)
    blocks = [np.diff(basis, axis=axis + 1).reshape(x.size, -1) for axis in range(3)]
    bounds = np.concatenate(
        [np.full(b.shape[1], w) for b, w in zip(blocks, axis_weights, strict=True)]
    )
    adjoint = np.hstack(blocks)
    dual = lsq_linear(adjoint, x.ravel(), (-bounds, bounds), tol=1e-13).x
    return x - (adjoint @ dual).reshape(x.shape)


@given(
    st.tuples(st.integers(1, 3), st.integers(2, 4), st.integers(1, 4)),
    st.tuples(*[st.floats(0.05, 1)] * 3),
    st.integers(1, 3),
)
def test_tv_prox_matches_an_independent_solver(shape, axis_weights, sweeps):
    x = torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(1))
    halves = axis_weights[0], axis_weights[1] / 2, axis_weights[2] / 2
    found, _ = ops.tv_prox(x, halves, steps=400, sweeps=sweeps, guide=(2.0, 2.0))
    np.testing.assert_allclose(
        found, tv_by_bounded_least_squares(x.numpy(), axis_weights), atol=1e-4
    )


def test_tv_prox_resumes_from_its_dual(device):
    x, axis_weights = torch.randn(2, 4, 5, 6, device=device), (0.1, 0.3, 0.2)
    _, dual = ops.tv_prox(x, axis_weights, steps=3)
    resumed, _ = ops.tv_prox(x, axis_weights, 4, dual)
    torch.testing.assert_close(resumed, ops.tv_prox(x, axis_weights, 7)[0])


@given(st.integers(1, 6), st.integers(1, 6), weights)
def test_singular_value_shrink_matches_numpy(rows, columns, threshold):
    matrix = np.random.default_rng(0).normal(size=(rows, columns))
    left, singular, right = np.linalg.svd(matrix, full_matrices=False)
    found = ops.singular_value_shrink(torch.from_numpy(matrix), threshold)
    np.testing.assert_allclose(found, left * (singular - threshold).clip(0) @ right, atol=1e-9)


@pytest.mark.parametrize("matrix", [torch.zeros(3, 4), torch.ones(3, 4), 2 * torch.eye(3, 4)])
def test_singular_value_shrink_has_true_gradients_at_repeated_singular_values(matrix):
    inputs = matrix.double().requires_grad_(), torch.tensor(0.7).double().requires_grad_()
    assert torch.autograd.gradcheck(ops.singular_value_shrink, inputs)
