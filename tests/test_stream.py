import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import busy_clip, f_measure

from torch_lrmod import RobustCUR, Stream, TensorRingTV
from torch_lrmod.synthetic import landscape, moving_objects, small_targets


def streamed(stream, video, cuts=()):
    results = [stream.push(piece) for piece in video.tensor_split(sorted(cuts), 2)]
    return torch.cat([result.score for result in (*results, stream.flush())], 2)


@settings(max_examples=6)
@given(cuts=st.lists(st.integers(0, 41), max_size=5), delay=st.sampled_from([None, 9]))
def test_how_frames_are_cut_does_not_matter(make_default, cuts, delay):
    video, stream = busy_clip(41, (32, 40), pan=(0.3, 0)), Stream(make_default(window=16), delay)
    assert torch.equal(streamed(stream, video, cuts), streamed(stream, video))


def test_a_stream_gives_what_a_call_gives(make_solver):
    video, solver = (
        torch.cat([busy_clip(41, (32, 40), seed=seed) for seed in (0, 1)]),
        make_solver(window=16),
    )
    torch.testing.assert_close(streamed(Stream(solver), video, (7, 30)), solver(video).score)


@pytest.mark.parametrize("pan", [0, 1])
def test_without_parts_the_scores_are_the_same(make_solver, pan):
    video, solver = busy_clip(20, (40, 52), channels=3, pan=(pan, 0)), make_solver(window=12)
    valid = torch.rand(1, 1, 20, 40, 52) > 0.05 if pan else None
    full, bare = (Stream(solver, parts=parts).push(video, valid) for parts in (True, False))
    assert torch.equal(bare.score, full.score)
    assert bare.background.shape == bare.foreground.shape == (1, 0, *full.score.shape[2:])
    assert bare.dynamic is None


@pytest.mark.parametrize("delay", [0, 1, 5, 11])
def test_no_result_is_later_than_the_delay(make_solver, delay):
    stream, done = Stream(make_solver(window=12), delay), 0
    for pushed, frame in enumerate(busy_clip(20, (24, 28)).split(1, 2), 1):
        done += stream.push(frame).mask.shape[2]
        assert pushed - done <= stream.delay == delay
    assert done + stream.flush().mask.shape[2] == 20


def test_a_causal_stream_still_finds_objects():
    scene = moving_objects(50, (48, 64), channels=1, speed=4)
    score = streamed(Stream(TensorRingTV(window=30), delay=0), scene.video)
    assert f_measure(score[:, :, 30:] > 0, scene.mask[:, :, 30:]) > 0.85


def test_a_callers_buffer_may_be_reused_and_masks_are_kept():
    video, solver = busy_clip(20), RobustCUR()
    stream, buffer = Stream(solver), torch.empty_like(video[:, :, :1])
    valid = torch.ones_like(video, dtype=torch.bool)
    valid[:, :, 7, :20] = False
    for index, frame in enumerate(video.split(1, 2)):
        stream.push(buffer.copy_(frame), valid[:, :, 7:8] if index == 7 else None)
    torch.testing.assert_close(stream.flush().score, solver(video, valid=valid).score)


def test_a_change_of_size_is_refused_until_reset():
    stream = Stream(RobustCUR())
    stream.push(torch.zeros(2, 8, 8))
    with pytest.raises(ValueError, match=r"reset\(\)"):
        stream.push(torch.zeros(2, 8, 9))
    with pytest.raises(ValueError, match="at least 3 frames"):
        stream.flush()
    stream.reset()
    stream.push(torch.zeros(4, 8, 9))
    assert stream.flush().background.shape == (4, 8, 9)


def test_windows_leave_no_seam():
    scene = small_targets(130, (96, 128), widths=(1.2, 1.2), snr=15, speed=0.7)
    strength = RobustCUR(window=40)(scene.video).score.amax((0, 1, 3, 4))
    assert strength.min() > 0.6 * strength.median()
    scene = moving_objects(130, (64, 96), channels=1, speed=4)
    wrong = (TensorRingTV(window=40)(scene.video).mask != scene.mask).sum((0, 1, 3, 4))
    assert wrong.max() < 0.2 * scene.mask[0, 0, 0].sum()


def square_at(positions, side):
    """A dark square on a landscape, out of view at negative positions."""
    video = landscape((64, 96)).repeat(1, 1, len(positions), 1, 1) + 0.3
    truth = torch.zeros_like(video, dtype=torch.bool)
    for t, x in enumerate(positions):
        truth[0, 0, t, 20 : 20 + side, max(x, 0) : max(x + side, 0)] = True
    return torch.where(truth, 0, video) + 0.005 * torch.randn_like(video), truth


@pytest.mark.parametrize(("make", "side"), [(TensorRingTV, 20), (RobustCUR, 3)])
def test_what_stops_is_held_for_the_stated_time(make, side):
    video, truth = square_at([min(3 * t - 140, 40) for t in range(330)], side)  # stops at frame 60
    mask = make(hold=150, window=40)(video).mask
    assert f_measure(mask[:, :, 60:200], truth[:, :, 60:200]) > 0.8
    assert not mask[:, :, 270:].any()


@pytest.mark.parametrize(("make", "side"), [(TensorRingTV, 20), (RobustCUR, 3)])
def test_what_was_there_at_the_start_leaves_no_lasting_ghost(make, side):
    video, _ = square_at([min(40, 40 - 3 * (t - 90)) for t in range(200)], side)  # leaves at 90
    out = make(window=40)(video)
    assert not out.mask[:, :, 130:].any()
    assert (out.background - video)[:, :, 150:].abs().max() < 0.05


def cut(video, background):
    return video + landscape(video.shape[-2:], seed=9) - background


DISTURBANCES = {
    "cut": cut,
    "gain": lambda video, background: 1.8 * video,
    "offset": lambda video, background: video + 30,
    "shutter": lambda video, background: torch.cat(
        [video[:, :, :3] * 0 + 0.5, 0.7 * video[:, :, 3:]], 2
    ),
}


@pytest.mark.parametrize("name", DISTURBANCES)
@pytest.mark.parametrize("frame", [20, 32, 51])
@pytest.mark.parametrize("make", [RobustCUR, TensorRingTV])
def test_a_disturbance_does_not_flood_the_mask(make, frame, name):
    size, small = (96, 128), make is RobustCUR
    scene = (
        small_targets(90, size, speed=3) if small else moving_objects(90, size, channels=1, speed=5)
    )
    video = scene.video.clone()
    video[:, :, frame:] = DISTURBANCES[name](video[:, :, frame:], scene.background[:, :, frame:])
    mask = make(window=40)(video).mask
    assert (mask & ~scene.mask).float().mean((3, 4)).max() < (0.005 if small else 0.05)
    assert f_measure(mask[:, :, frame + 5 :], scene.mask[:, :, frame + 5 :]) > 0.7


@pytest.mark.parametrize(("blank", "columns"), [(0.0, 128), (torch.nan, 128), (torch.nan, 50)])
def test_a_blank_start_is_not_remembered_as_the_scene(blank, columns):
    scene = moving_objects(170, (96, 128), channels=1, speed=5)
    scene.video[:, :, :65, :, :columns] = blank
    mask = TensorRingTV(window=40)(scene.video).mask
    assert f_measure(mask[:, :, 90:], scene.mask[:, :, 90:]) > 0.85


def test_repeated_frames_are_not_cuts():
    scene = small_targets(30, (96, 128), widths=(1.2,), speed=3, snr=20)
    video = (scene.video - scene.background).repeat_interleave(2, 2)
    assert f_measure(RobustCUR()(video).mask, scene.mask.repeat_interleave(2, 2)) > 0.7
