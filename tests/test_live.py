"""Frames that are split as they come, between one fit and the next."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import assert_same_scores, busy_clip, f_measure
from torch.utils._python_dispatch import TorchDispatchMode

from torch_lrmod import RobustCUR, Stream, TensorRingTV
from torch_lrmod.result import join
from torch_lrmod.schedule import Progress, Schedule
from torch_lrmod.synthetic import landscape, moving_objects, small_targets
from torch_lrmod.trees import leaves


def live(solver, video, delay=0):
    return join(Stream(solver, delay).run([(video, None)]), video.shape[2])


def scene_for(make, length, size=(96, 128), **options):
    if make is RobustCUR:
        return small_targets(length, size, speed=2, snr=15, **options)
    return moving_objects(length, size, channels=1, speed=5, **options)


@given(st.integers(3, 120), st.integers(0, 119), st.integers(0, 8), st.integers(1, 400))
def test_the_schedule_reports_each_frame_once_and_in_time(window, delay, reach, length):
    schedule, progress = Schedule(window, min(delay, window - 1), reach), Progress()
    done, seen_by_fits = 0, [0]
    for received in range(1, length + 1):
        while step := schedule.step(progress, received - done, final=received == length):
            assert 0 == step.reported.start < step.reported.stop <= step.length <= received - done
            seen_by_fits += [done + step.length] * step.refit
            progress, done = progress.after(step, window), done + step.reported.stop
            assert done - seen_by_fits[-1] < min(window, seen_by_fits[-1])
        assert received - done <= schedule.delay
    assert done == length


def test_fits_come_often_at_first_and_then_once_a_window():
    solver, fits = TensorRingTV(window=40, iterations=1), []
    solver.loop.register_forward_hook(lambda *_: fits.append(number))
    stream = Stream(solver, 0)
    for number, frame in enumerate(torch.rand(150, 8, 8).split(1)):  # noqa: B007
        stream.push(frame)
    assert fits == [0, 1, 3, 7, 15, 31, 63, 103, 143]


def test_passing_the_state_frame_by_frame_is_a_stream_without_delay(make_solver):
    video, solver = busy_clip(22, (32, 40), pan=(0.5, 0)), make_solver(window=12)
    first = Stream(solver, 0).push(video[:, :, :3])
    results = [first]
    for frame in video[:, :, 3:].split(1, 2):
        results.append(solver(frame, state=results[-1].state))
    assert torch.equal(join(results, 22).score, live(solver, video).score)


def test_a_state_is_not_changed_by_use_nor_by_its_callers_buffer(make_solver):
    video, solver = busy_clip(20), make_solver()
    buffer = video[:, :, :12].clone()
    state = solver(buffer[:, :, 10:], state=solver(buffer[:, :, :10]).state).state
    expected = solver(video[:, :, 12:], state=state).score
    buffer.zero_()
    assert torch.equal(solver(video[:, :, 12:], state=state).score, expected)


@pytest.mark.parametrize("delay", [0, 5, 20])
@pytest.mark.parametrize("pan", [(0, 0), (1.5, -0.5)])
def test_a_short_delay_finds_things_and_follows_the_camera(make_default, pan, delay):
    scene = scene_for(make_default, 126, (128, 160), pan=pan)
    out = live(make_default(), scene.video, delay)
    assert f_measure(out.mask[:, :, 64:], scene.mask[:, :, 64:]) > 0.7
    travelled = out.motion[0, -1, :, 2] - out.motion[0, 64, :, 2]
    assert travelled.tolist() == pytest.approx([61 * speed for speed in pan], abs=2.5)


def test_a_camera_that_starts_to_shake_is_followed_at_once(make_default):
    scene, shifts = scene_for(make_default, 90, (104, 136)), torch.randint(9, (90, 2))
    shifts[:70] = 4
    video, truth = (
        torch.stack([x[:, :, t, i : i + 96, j : j + 128] for t, (j, i) in enumerate(shifts)], 2)
        for x in (scene.video, scene.mask)
    )
    out = live(make_default(), video)
    assert (out.motion[0, :, :, 2] - (shifts - 4)).abs().max() < 0.5
    assert f_measure(out.mask[:, :, 70:], truth[:, :, 70:]) > 0.7


def test_a_cut_leaves_no_lasting_flood(make_default):
    scene = scene_for(make_default, 110)
    scene.video[:, :, 70:] += 1.5 * landscape((96, 128), seed=9) - scene.background[:, :, 70:]
    out = live(make_default(), scene.video)
    assert (out.background - scene.video)[:, :, 80:].abs().median() < 0.03
    assert f_measure(out.mask[:, :, 80:], scene.mask[:, :, 80:]) > 0.55


def test_taking_off_the_lens_cap_leaves_no_lasting_flood(make_default):
    scene = scene_for(make_default, 110)
    scene.video[:, :, :70] = 0
    assert (
        f_measure(live(make_default(), 255 * scene.video).mask[:, :, 80:], scene.mask[:, :, 80:])
        > 0.55
    )


def test_a_rank_above_the_number_of_samples_still_serves():
    scene = scene_for(RobustCUR, 40)
    assert live(RobustCUR(4), scene.video).factors.basis.shape[-1] == 4
    assert RobustCUR(30)(scene.video).factors.basis.shape[-1] == 27


@settings(max_examples=2)
@given(seed=st.integers(0, 100))
def test_clips_in_a_live_batch_are_independent_and_fixed_shapes_agree(make_default, seed):
    clips = [busy_clip(28, seed=seed), 50 * busy_clip(28, seed=1, pan=(1.5, 0.5))]
    for align in ("auto", True):
        together = live(make_default(align=align), torch.cat(clips))
        for index, clip in enumerate(clips):
            own = {name: getattr(together, name)[index, None] for name in ("score", "mask")}
            assert_same_scores(together._replace(**own), live(make_default(), clip))


@pytest.mark.parametrize("align", [False, True])
def test_a_live_frame_waits_for_nothing(make_practical, align):
    video = torch.empty(2, 3, 12, 32, 40, device="meta")
    solver = make_practical(align=align)
    state = solver(video).state
    for frame in video[:, :, :9].split(1, 2):
        state = solver(frame, state=state).state
    assert state.progress.since_fit == 9


def test_what_a_stream_keeps_does_not_grow(make_practical):
    stream, sizes = Stream(make_practical(window=12), 0), []
    for frame in busy_clip(100, (32, 40), pan=(0.3, 0)).split(1, 2):
        kept = (x.untyped_storage() for x in leaves(stream.push(frame).state))
        sizes.append(sum({x.data_ptr(): x.nbytes() for x in kept}.values()))
    assert max(sizes[76:]) <= max(sizes[40:76])


class Pixels(TorchDispatchMode):
    """Counts the elements that operators write."""

    written = 0

    def __torch_dispatch__(self, operator, _, args=(), kwargs=None):
        out = operator(*args, **kwargs or {})
        self.written += 0 if operator.is_view else sum(x.numel() for x in leaves(out))
        return out


def test_16_bit_frames_are_not_indexed_on_a_gpu(make_practical):
    class Indexed(TorchDispatchMode):
        def __torch_dispatch__(self, operator, _, args=(), kwargs=None):
            types.update([args[0].dtype] if "aten.index" in str(operator) else [])
            return operator(*args, **kwargs or {})

    types, video = set(), torch.empty(2, 1, 30, 32, 40, dtype=torch.uint16, device="meta")
    with Indexed():
        make_practical(align=False, window=20)(video)
    assert torch.int16 in types
    assert torch.uint16 not in types


def test_a_live_frame_is_no_more_work_than_a_frame_of_a_clip(make_default):
    video, solver = busy_clip(41, (96, 128)), make_default()
    with Pixels() as clip:
        state = solver(video[:, :, :40]).state
    with Pixels() as frame:
        solver(video[:, :, 40:], state=state)
    assert frame.written < clip.written / 40
