"""Exported graphs, run on other clips than those they were traced with."""

import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import busy_clip
from torch_lrmod.unrolled import (
    LowRankLayer,
    RobustCURNet,
    TensorRingTVNet,
    export_onnx,
    export_step,
)

from torch_lrmod import RobustCUR
from torch_lrmod.functional.filters import running_max
from torch_lrmod.functional.linalg import eliminate
from torch_lrmod.synthetic import small_targets

SIZE = 40, 52


@given(st.integers(1, 12))
def test_the_stand_ins_for_what_onnx_lacks(size):
    x = torch.randn(2, size, size, dtype=torch.float64)
    matrix = x @ x.mT + 0.1 * torch.eye(size)
    torch.testing.assert_close(eliminate(matrix), matrix.inverse())
    assert torch.equal(running_max(x, 1), x.cummax(1).values)


@pytest.mark.parametrize(
    ("kind", "channels", "pan"),
    [
        (RobustCURNet, 1, 0),
        pytest.param(RobustCURNet, 1, 1, marks=pytest.mark.slow),
        pytest.param(TensorRingTVNet, 3, 0, marks=pytest.mark.slow),
    ],
)
def test_a_pretrained_network_runs_in_onnxruntime(kind, channels, pan, tmp_path):
    layer = LowRankLayer(kind.pretrained(align=bool(pan)), channels, ("score", "background"))
    export_onnx(layer, busy_clip(10, SIZE, channels), tmp_path / "net.onnx")
    if kind is RobustCURNet:
        video = small_targets(10, SIZE, widths=(1, 1.5), snr=25, speed=3, pan=(pan, 0)).video
    else:
        video = busy_clip(10, SIZE, channels, seed=1)
    video[..., 3, 7, 9] = torch.nan
    video = torch.cat([video, video.flip(2)])  # the batch is free
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    out, expected = torch.tensor(session.run(["output"], {"clips": video.numpy()})[0]), layer(video)
    assert torch.isclose(out, expected, rtol=0.02, atol=0.02).float().mean() > 0.998
    mask, expected_mask = out[:, 0] > 0, expected[:, 0] > 0
    assert expected_mask.sum() >= 50
    assert (mask != expected_mask).sum() <= 0.005 * expected_mask.sum()


@pytest.mark.parametrize(("make", "pan"), [(RobustCUR, 0), (TensorRingTVNet.pretrained, 0.5)])
def test_the_live_step_runs_in_onnxruntime_with_its_state(make, pan, tmp_path):
    solver, video = make(), busy_clip(68, SIZE, pan=(pan, 0))
    if make is RobustCUR:
        video = small_targets(68, SIZE, widths=(1, 1.5), snr=25, speed=3).video
    arrays = export_step(solver, video[:, :, :64], tmp_path / "step.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "step.onnx")
    names, state = [x.name for x in session.get_outputs()], solver(video[:, :, :64]).state
    for frame in video[:, :, 64:].split(1, 2):
        out = dict(zip(names, session.run(None, {"frame": frame.numpy(), **arrays}), strict=True))
        arrays |= {name[5:]: x for name, x in out.items() if name.startswith("next_")}
        state = (expected := solver(frame, state=state)).state
        assert expected.mask.any()
        close = torch.isclose(torch.tensor(out["score"]), expected.score, rtol=0.02, atol=0.02)
        assert close.float().mean() > 0.995
