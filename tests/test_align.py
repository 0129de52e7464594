import numpy as np
import pytest
import torch
from scenes import assert_same_scores, busy_clip
from scipy import ndimage

from torch_lrmod import RobustCUR, TensorRingTV, read_video
from torch_lrmod.synthetic import landscape, moving_objects, small_targets

SIZE, LENGTH = (160, 176), 60
SHAKE = np.random.default_rng(0).normal(size=(LENGTH, 3))
MOTIONS = {  # shift across and down, zoom, roll
    "creep": lambda t: (0.04 * t, 0, 1, 0),
    "pan": lambda t: (0.9 * t - 27, 0.23 * t - 7, 1, 0),
    "zoom": lambda t: (0, 0, 1.003**-t, 0),
    "roll": lambda t: (0, 0, 1, 0.004 * t),
    "shake": lambda t: (4 * SHAKE[t, 0], 4 * SHAKE[t, 1], 1, 0.01 * SHAKE[t, 2]),
}


def film(image, motion):
    """Frames made by SciPy, and the true maps from each to the first."""
    frames, poses = [], []
    for t in range(LENGTH):
        dx, dy, zoom, roll = motion(t)
        linear = zoom * np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
        shift = (
            (np.array(image.shape[::-1]) - 1) / 2
            + [dx, dy]
            - linear @ (np.array(SIZE[::-1]) - 1) / 2
        )
        frames.append(ndimage.affine_transform(image, linear[::-1, ::-1], shift[::-1], SIZE))
        poses.append(np.vstack([np.c_[linear, shift], [0, 0, 1]]))
    truth = torch.tensor(np.linalg.inv(poses[0]) @ np.stack(poses))[:, :2].float()
    return torch.tensor(np.stack(frames)) + 0.004 * torch.randn(LENGTH, *SIZE), truth


def mean_error(motion, truth):
    y, x = torch.meshgrid(*(torch.linspace(0, n - 1, 9) for n in SIZE), indexing="ij")
    points = torch.stack([x, y, torch.ones_like(x)]).flatten(1)
    return ((motion[0] - truth) @ points).norm(dim=1).mean()


@pytest.mark.parametrize("name", MOTIONS)
def test_known_motion_is_recovered(name):
    video, truth = film(landscape((240, 260))[0, 0, 0].numpy(), MOTIONS[name])
    assert mean_error(RobustCUR()(video).motion, truth) < 0.1


@pytest.mark.parametrize("name", MOTIONS)
def test_known_motion_over_a_real_frame_is_recovered(data, name):
    frame = read_video(data / "cdnet/baseline/highway/input/in000001.jpg", grey=True)
    video, truth = film(frame[0, 0, 0].numpy() / np.float32(255), MOTIONS[name])
    # A zoom of a fifth changes the band-passed texture itself, which costs a little.
    assert mean_error(RobustCUR()(video).motion, truth) < (0.15 if name == "zoom" else 0.1)


def test_objects_and_lost_frames_do_not_mislead():
    scene = moving_objects(LENGTH, SIZE, channels=1, pan=(2.5, -0.7), speed=1.5)
    scene.video[:, :, 20:22] = torch.nan
    shifts = RobustCUR()(scene.video).motion[0, :, :, 2]
    errors = shifts - torch.arange(LENGTH)[:, None] * torch.tensor([2.5, -0.7])
    assert errors[scene.video[0, 0, :, 0, 0].isfinite()].norm(dim=1).mean() < 0.5


@pytest.mark.parametrize("pan", [(-6, 1), (6, 1), (8, -2)])
def test_strong_objects_do_not_outvote_a_faint_scene(pan):
    scene = moving_objects(LENGTH, (120, 160), pan=pan, speed=4)
    steps = TensorRingTV()(scene.video).motion[0, :, :, 2].diff(dim=0)
    assert (steps - torch.tensor(pan)).norm(dim=1).max() < 1


@pytest.mark.parametrize("make", [small_targets, moving_objects])
@pytest.mark.parametrize("pan", [(0, 0), (2, -1)])
def test_a_pan_in_whole_numbers_moves_a_real_scene(make, pan):
    background = make(4, (40, 48), pan=pan).background[0, 0]
    assert torch.equal(background, make(4, (40, 48), pan=tuple(map(float, pan))).background[0, 0])
    moved = background[0].roll((-pan[1], -pan[0]), (0, 1))
    assert background.std() > 0.05
    torch.testing.assert_close(background[1, 3:-3, 3:-3], moved[3:-3, 3:-3], atol=0.01, rtol=0)


def test_the_pose_carries_across_windows_and_calls():
    video, truth = film(landscape((240, 260))[0, 0, 0].numpy(), MOTIONS["pan"])
    solver = RobustCUR(window=24)
    first = solver(video[:40])
    motion = torch.cat([first.motion, solver(video[40:], state=first.state).motion], 1)
    assert mean_error(motion, truth) < 0.2


def drifting_cloud():
    video = small_targets(LENGTH, SIZE, pan=(0.5, 0)).video
    video[..., 110:, :] = landscape((50, SIZE[1]), seed=3)
    return video


def lone_target(noise):
    scene = small_targets(LENGTH, SIZE, widths=(3,), snr=1e5, noise=1e-5)
    return scene.video - scene.background + noise * torch.randn_like(scene.video)


STILL = {
    "objects": lambda: moving_objects(LENGTH, SIZE).video,
    "drifting cloud": drifting_cloud,
    "noisy sky": lambda: lone_target(0.02),
    "clean sky": lambda: lone_target(0),
}


@pytest.mark.parametrize("name", STILL)
def test_a_still_camera_is_left_untouched(make_default, name):
    video = STILL[name]()
    out = make_default()(video)
    assert torch.equal(out.score, make_default(align=False)(video).score)
    assert torch.equal(out.motion[0], torch.eye(2, 3).expand(LENGTH, 2, 3))


def test_fixed_shapes_give_what_auto_gives(make_default):
    video = busy_clip(30, (128, 144), pan=(2, 0.2))
    auto = make_default()(video)
    assert auto.motion[0, -1, 0, 2] > 50
    assert_same_scores(make_default(align=True)(video), auto)
