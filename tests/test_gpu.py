"""What a GPU needs of the code. Most of it can be seen without one."""

import copy

import pytest
import torch
from scenes import busy_clip
from torch.utils._python_dispatch import TorchDispatchMode
from torch_lrmod.unrolled import RobustCURNet, TensorRingTVNet

from torch_lrmod import ApplyStep, RobustCUR, Stream, TensorRingTV, detections

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


class Operators(TorchDispatchMode):
    """Gathers each operator that would launch a kernel, with its arguments."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if (
            not operator.is_view
            and "empty" not in operator.name()
            and "view" not in operator.name()
        ):
            self.calls.append((operator, args))
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize(
    ("make", "channels", "clip", "frame"),
    [
        (RobustCUR, 1, 2750, 1020),
        (RobustCURNet.pretrained, 1, 3850, 2200),
        (TensorRingTV, 3, 5100, 580),
        (TensorRingTVNet.pretrained, 3, 6200, 770),
    ],
)
def test_the_operators_do_not_grow_in_number(make, channels, clip, frame):
    solver = make(align=False).to("meta")
    video = torch.empty(1, channels, 100, 240, 320, device="meta")
    with Operators() as for_clip:
        state = solver(video).state
    with Operators() as for_frame:
        solver(video[:, :, :1], state=state)
    assert len(for_clip.calls) <= clip
    assert len(for_frame.calls) <= frame


def test_no_product_has_an_inner_size_of_one(make_practical):
    with Operators() as seen:
        make_practical(align=False)(torch.empty(1, 3, 20, 48, 64, device="meta"))
    inner = [args[0].shape[-1] for op, args in seen.calls if op is torch.ops.aten.bmm.default]
    assert min(inner) > 1


def test_detections_go_to_the_device_in_a_few_transfers(monkeypatch):
    result = RobustCUR()(busy_clip(30))
    expected = detections(result)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    monkeypatch.setattr(torch.Tensor, "to", lambda x, device: transfers.append(x) or x)
    transfers = []
    found = detections(result)
    monkeypatch.undo()
    torch.testing.assert_close(found, expected)
    assert len(transfers) == len(expected[0][0])


def test_a_stream_copies_its_solver_to_the_device_once(monkeypatch):
    copies, deepcopy, stream = [], copy.deepcopy, Stream(RobustCUR(align=False), delay=3)
    monkeypatch.setattr(copy, "deepcopy", lambda x, *memo: copies.append(x) or deepcopy(x, *memo))
    stream.push(torch.empty(8, 32, 32, device="meta"))
    assert sum(x is stream.solver for x in copies) == 1


@pytest.mark.parametrize("pan", [0, 0.5])
def test_the_apply_step_gives_what_a_call_does_and_replays_as_a_graph(make_practical, pan, device):
    solver, video = make_practical().to(device), busy_clip(68, (40, 52), pan=(pan, 0)).to(device)
    state = solver(video[:, :, :64]).state
    step, (fit, past) = ApplyStep(solver, state), ApplyStep.tensors(state)
    frame, past = video[:, :, 64:65].clone(), [x.clone() for x in past]
    score, _, *following = step(frame, *fit, *past)
    if frame.is_cuda:
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            score, _, *following = step(frame, *fit, *past)
    for given in video[:, :, 64:].split(1, 2):
        frame.copy_(given)
        if frame.is_cuda:
            graph.replay()
        else:
            score, _, *following = step(frame, *fit, *past)
        for old, new in zip(past, [x.clone() for x in following], strict=True):
            old.copy_(new)
        state = (expected := solver(given, state=state)).state
        assert torch.isclose(score, expected.score, rtol=0.01, atol=0.01).float().mean() > 0.995


@needs_gpu
@pytest.mark.parametrize("align", [False, True])
def test_a_whole_call_replays_as_a_graph(make_practical, align):
    solver = make_practical(align=align).cuda()
    video, other = (busy_clip(20, (64, 80), pan=(align, 0), seed=k).cuda() for k in (0, 1))
    expected = solver(other)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = solver(video)
    video.copy_(other)
    graph.replay()
    assert torch.isclose(result.score, expected.score, rtol=0.01, atol=0.01).float().mean() > 0.995
