from typing import NamedTuple

import pytest
import torch
from torch.func import functional_call
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

import torch_lrmod as lrmod
from torch_lrmod import functional as ops
from torch_lrmod.steps import Factors, Ring


def randn(*shape):
    return torch.randn(shape, dtype=torch.float64)


def ring():
    return Ring((randn(1, 2, 3, 1), randn(1, 1, 4, 2), randn(1, 2, 3, 2)))


def factors(rows, columns):
    return Factors(randn(rows, 2), randn(2, columns))


STEPS = {
    "projected": lambda: (lrmod.ProjectionUpdate(0.6), factors(6, 5), randn(6, 5)),
    "factorised": lambda: (
        lrmod.ProjectionUpdate(0.6, projected=False),
        factors(6, 5),
        randn(6, 5),
    ),
    "merge": lambda: (lrmod.CURMerge(), factors(8, 3), factors(4, 6), torch.arange(0, 8, 2)),
    "reweighted": lambda: (lrmod.ReweightedShrink(0.5), randn(12)),
    "l1": lambda: (lrmod.ReweightedShrink(0.5, reweighted=False), randn(12)),
    "cores": lambda: (lrmod.TRCoreUpdate(0.3), ring(), randn(1, 3, 4, 3)),
    "nuclear cores": lambda: (lrmod.TRCoreUpdate(0.8, nuclear=0.9), ring(), randn(1, 3, 4, 3)),
    "tv": lambda: (lrmod.TTVShrink(0.3, 0.5, steps=3), randn(3, 3, 4)),
    "half": lambda: (lrmod.HalfShrink(0.3), randn(12)),
    "gated half": lambda: (lrmod.HalfShrink(0.3, gate_width=0.1), randn(12)),
}


@pytest.mark.parametrize("name", STEPS)
def test_gradcheck_in_inputs_and_values(name):
    step, *inputs = STEPS[name]()
    leaves, form = tree_flatten((dict(step.double().named_parameters()), tuple(inputs)))

    def call(*leaves):
        return tuple(tree_leaves(functional_call(step, *tree_unflatten(leaves, form))))

    assert torch.autograd.gradcheck(
        call, [x.detach().requires_grad_(x.is_floating_point()) for x in leaves]
    )


def test_projection_updates_reach_the_truncated_svd():
    matrix = randn(30, 2) @ randn(2, 10) + 0.1 * randn(30, 10)
    left, singular, right = torch.linalg.svd(matrix, full_matrices=False)
    current = factors(30, 10)
    for _ in range(20):
        current = lrmod.ProjectionUpdate()(current, matrix)
    torch.testing.assert_close(
        current.basis @ current.coefficients, left[:, :2] * singular[:2] @ right[:2]
    )


def test_the_core_update_minimises_its_objective():
    tensor, current, weight = randn(1, 3, 4, 3), ring(), 0.2

    def objective(cores):
        unfoldings = (core[0].movedim(mode, 0).flatten(1) for core in cores for mode in range(3))
        nuclear = sum(torch.linalg.matrix_norm(unfolding, "nuc") for unfolding in unfoldings)
        return (ops.ring_contract(cores) - tensor).square().sum() / 2 + weight * nuclear

    update = lrmod.TRCoreUpdate(1.0, nuclear=weight)
    for _ in range(400):
        current = update(current, tensor)
    for _ in range(50):
        nudged = [core + 0.003 * torch.randn_like(core) for core in current.cores]
        assert objective(nudged) > objective(current.cores)


def test_half_shrink_module_takes_its_penalty_as_half_beta():
    x, grid = randn(20), torch.linspace(-5, 5, 100_001, dtype=torch.float64)[:, None]
    best = grid[(0.7 * grid.abs().sqrt() + 3 / 2 * (grid - x) ** 2).argmin(0), 0]
    torch.testing.assert_close(lrmod.HalfShrink(0.7)(x, penalty=3.0), best, atol=1e-3, rtol=0)


class Number(NamedTuple):
    estimate: torch.Tensor


class Approach(torch.nn.Module):
    def forward(self, state, rates):
        return Number(state.estimate + rates * (1 - state.estimate))


def test_each_clip_stops_at_its_own_tolerance():
    rates = torch.tensor([[0.9], [0.5], [0.01]])
    final, ending = lrmod.Loop(Approach(), 12, tolerance=0.02)(Number(torch.zeros(3, 1)), rates)
    assert ending.iterations.tolist() == [3, 6, 12]
    assert ending.converged.tolist() == [True, True, False]
    torch.testing.assert_close(final.estimate, 1 - (1 - rates) ** ending.iterations[:, None])
    torch.testing.assert_close(
        ending.history[0, :4], torch.tensor([1, 0.09 / 0.99, 0.009 / 0.999, 0])
    )


def test_a_users_module_can_stand_in_for_a_step():
    class EverythingIsSparse(torch.nn.Module):
        def forward(self, residual):
            return residual

    video, solver = torch.rand(16, 20, 20), lrmod.RobustCUR()
    assert solver(video).history.min() > 1e-3
    solver.loop.iteration.shrink = EverythingIsSparse()
    assert solver(video).history.max() < 1e-5  # nothing is left to fit
