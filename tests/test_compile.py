import copy
import os

import pytest
import torch
import torch._inductor.metrics
from scenes import assert_same_scores, busy_clip
from torch_lrmod.unrolled import LowRankLayer, RobustCURNet, TensorRingTVNet

from torch_lrmod import Stream
from torch_lrmod.functional import filters, tv_prox
from torch_lrmod.fusing import Compiler

# Generating code for a whole solver takes minutes on two cores, so by default it is only traced.
BACKEND = os.environ.get("LRMOD_TEST_BACKEND", "aot_eager")


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


@pytest.mark.parametrize(
    ("align", "pan"), [(False, (0, 0)), pytest.param("auto", (1, 0.3), marks=pytest.mark.slow)]
)
def test_a_solver_compiles_as_one_graph(make_default, align, pan, device):
    video = busy_clip(12, (128, 128), channels=3, pan=pan).to(device)
    video[..., 3, 7, 9] = torch.nan
    solver = make_default(align=align).to(device)
    assert_same_scores(torch.compile(solver, fullgraph=True, backend=BACKEND)(video), solver(video))


@pytest.mark.parametrize(
    "kind", [pytest.param(RobustCURNet, marks=pytest.mark.slow), TensorRingTVNet]
)
def test_a_learning_layer_compiles_as_one_graph(kind, device):
    layer = LowRankLayer(kind(2, prox=True, align=False), 1, frames=-1).to(device)
    video, values = busy_clip(8, (32, 32)).to(device), list(layer.parameters())
    outs = torch.compile(layer, fullgraph=True, backend=BACKEND)(video), layer(video)
    torch.testing.assert_close(*outs, atol=1e-3, rtol=1e-3)
    gradients = (torch.autograd.grad(out.mean(), values) for out in outs)
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-2)


def test_the_compile_method_compiles_and_changes_no_result(make_practical):
    video, solver, graphs = busy_clip(), make_practical(), []
    expected = solver(video)
    solver.compile(backend=lambda graph, inputs: graphs.append(graph) or graph, fullgraph=True)
    assert_same_scores(solver(video), expected)
    assert_same_scores(copy.deepcopy(solver)(video), expected)
    assert len(graphs) >= 3


def test_a_compiled_network_learns_with_checkpointing():
    def gradients():
        return torch.autograd.grad(network(busy_clip()).score.tanh().mean(), values)

    network = TensorRingTVNet(2, gate_width=0.1)
    network.loop.checkpointing, values = True, list(network.parameters())
    expected = gradients()
    network.compile(backend="aot_eager")
    torch.testing.assert_close(gradients(), expected, atol=1e-4, rtol=1e-2)


def test_later_windows_compile_nothing_new(make_default):
    video, solver, graphs = busy_clip(64), make_default(window=16, align=False), []
    solver.compile(backend=lambda graph, inputs: graphs.append(graph) or graph)
    stream = Stream(solver)
    stream.push(video[:, :, :32])
    early = len(graphs)
    assert stream.push(video[:, :, 32:]).mask.shape[2] > 16
    assert len(graphs) == early


def test_generated_code_matches_eager_for_the_filters_that_are_written_for_it():
    def work(x):
        smooth, _ = tv_prox(filters.ring_max(filters.blur(x, 2)), (0.1, 0.2, 0.3), steps=1)
        return filters.smooth_up(filters.mean_pool(smooth, 2), 2, x)

    x = torch.randn(3, 17, 21)
    torch.testing.assert_close(Compiler(None, "inductor").compile(work)(x), work(x))


def test_a_solver_gives_the_same_masks_from_generated_code(make_default):
    video, solver = busy_clip(9, (24, 32)), make_default(iterations=1, align=False)
    expected, kernels = solver(video), torch._inductor.metrics.generated_kernel_count
    solver.compile()
    with torch.compiler.config.patch(force_disable_caches=True):
        assert_same_scores(solver(video), expected)
    assert expected.mask.any()
    assert torch._inductor.metrics.generated_kernel_count > kernels


@pytest.mark.parametrize("align", [False, True])
def test_nothing_waits_for_the_host(make_practical, align):
    # Tensors on the meta device hold no values, so reading one, or sizing by one, would raise.
    solver, video = (
        make_practical(align=align, window=12),
        torch.empty(2, 3, 20, 32, 40, device="meta"),
    )
    out = solver(video, state=solver(video).state)
    assert out.score.shape == (2, 1, 20, 32, 40)
